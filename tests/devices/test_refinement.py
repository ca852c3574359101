"""Cases that answer a test's questions alike share an evaluation. Real pytest says which of them skip."""

import random
import re
import sys

import pytest

from testgen.analysis.suite import analyse
from testgen.config.settings import load_settings
from testgen.model import Outcome

HEADER = """import pytest

NAMES = ["ab", "c"]

def is_odd(value):
    return value % 2 == 1

def stop_if(condition):
    if condition:
        pytest.skip("stopped")
"""
MARKS = """
@pytest.mark.parametrize("n", [0, 1, 2, 5])
@pytest.mark.parametrize("name", ["ab", "abc", "c", ""])
@pytest.mark.parametrize("shape", [(1,), (2, 1), None])
"""
QUESTIONS = [
    "n", "name", "shape", "n == 1", "n > 1", "1 < n < 5", "n % 2", "is_odd(n)", "n + k == 3", "n in (0, 5)",
    "name == 'c'", "'b' in name", "name in NAMES", "name not in {'c': 1}", "name.startswith('ab')", "name[:1] == 'a'",
    "len(name) > n", "shape is None", "shape == (1,)", "shape and shape[0] == n", "isinstance(shape, tuple)",
    "any(part in name for part in NAMES)", "all([n, name])", "f'{n}' == '1'", "str(n) == '2'", "(n or 2) == 2",
    "k == 1", "k", "n is True",
]  # fmt: skip
CHANGES = [
    "n = n + 1", "n += k", "name = name.upper()", "name = name or 'c'", "k = n", "k = 2 if name else 0", "k = n > 1",
    "for _ in range(n):\n    k += 1", "for _ in name:\n    n = n + 1", "while n < 2:\n    n += 1", "NAMES.index('c')",
]  # fmt: skip


def condition(chance, depth=2):
    if not depth or chance.random() < 0.5:
        return chance.choice(QUESTIONS)
    left, right = (condition(chance, depth - 1) for _ in range(2))
    return chance.choice([f"({left}) and ({right})", f"({left}) or ({right})", f"not ({left})"])


def block(chance, depth):
    return "\n".join(statement(chance, depth) for _ in range(chance.randint(1, 3)))


def statement(chance, depth):
    def inner():
        return re.sub("(?m)^", "    ", block(chance, depth - 1))

    leaves = [
        lambda: chance.choice(CHANGES),
        lambda: f"stop_if({condition(chance)})",
        lambda: f"if {condition(chance)}:\n    {chance.choice(['pytest.skip()', 'pytest.skip()', 'return'])}",
    ]
    nested = [
        lambda: f"if {condition(chance)}:\n{inner()}\nelif {condition(chance)}:\n{inner()}\nelse:\n{inner()}",
        lambda: f"if {condition(chance)}:\n{inner()}",
        lambda: f"try:\n{inner()}\nexcept pytest.skip.Exception:\n    if {condition(chance)}:\n        raise",
    ]
    return chance.choice(leaves + nested * bool(depth))()


@pytest.mark.parametrize("seed", range(2))
def test_generated_conditions(repo, seed):
    chance = random.Random(seed)
    bodies = (re.sub("(?m)^", "    ", f"k = 1\n{block(chance, 2)}") for _ in range(25))
    tests = "".join(f"{MARKS}def test_{number}(n, name, shape):\n{body}\n" for number, body in enumerate(bodies))
    repo.write({"pytest.ini": "", "test_it.py": HEADER + tests})
    real = dict(
        re.findall(r"(?m)^(\S+) (PASSED|SKIPPED|FAILED)", repo.run(sys.executable, "-m", "pytest", "-v").stdout)
    )
    suite = analyse(load_settings(repo.root))
    words = {Outcome.SKIPS: "SKIPPED", Outcome.RUNS: "PASSED", Outcome.RETURNS: "PASSED"}
    ours = {case.id: words.get(case.behaviours[suite.base].outcome) for test in suite.tests for case in test.cases}
    decided = {case: word for case, word in ours.items() if word}
    assert decided == {case: real[case] for case in decided}
    assert len(decided) > 0.95 * len(real)


def test_a_skip_keeps_the_parameters_in_its_message(repo):
    body = "    if n > 0:\n        pytest.skip(f'{n} is too many')\n"
    source = f"import pytest\n@pytest.mark.parametrize('n', range(3))\ndef test_it(n):\n{body}"
    repo.write({"pytest.ini": "", "test_it.py": source})
    suite = analyse(load_settings(repo.root))
    reasons = [case.behaviours[suite.base].reason for case in suite.tests[0].cases]
    assert reasons == ["", "1 is too many", "2 is too many"]
