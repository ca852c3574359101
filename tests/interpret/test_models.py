"""A model that is given what it cannot handle says so. Any other error in it would cost the whole file."""

import random

import pytest

from specification import by_testgen, write
from testgen.devices.machines import MODELS

VALUES = [
    *("0", "-1", "3", "2.5", "None", "True", "''", "'a b'", "'cuda:1'", "b'x'", "...", "range(3)", "slice(1)"),
    *("()", "(1, 'a')", "[]", "[1, 2]", "[[1], (2, 3)]", "[1, other.x]", "{}", "{'a': 1}", "{1, 2}", "iter([1])"),
    *("Thing", "Thing()", "Thing().method", "function", "(lambda *a, **k: a)", "int", "ValueError", "os"),
    *("other", "other.x()", "f'a{other.x}'", "(1 if other.x else 'a')", "pathlib.Path('a')", "torch.device('cuda')"),
    *("*other.x", "pytest.mark.slow", "functools.partial(function, 1)"),
]
KEYWORDS = ["key", "default", "start", "reason", "name", "new", "repeat", "sep", "match", "device"]
METHODS = sorted({name for kind in (str, list, dict, set, tuple, int) for name in dir(kind) if name[0] != "_"})
METHODS += ["joinpath", "with_suffix", "relative_to", "glob", "read_text", "with_args", "to"]
PROBES = ["torch.device", "torch.cuda.device_count", "torch.cuda.get_device_capability", "torch.set_default_device"]
PROBES += ["jax.devices", "tvm.target.Target", "tvm.device", "torch.multiprocessing.spawn", "torch.cuda.is_initialized"]
OPERATORS = ["+", "-", "*", "%", "|", "<", "==", "in", "/", "**"]
PRELUDE = """
class Thing:
    def method(self, *args): ...

def function(x=1):
    return x
"""


def expression(chance):
    arguments = chance.choices(VALUES, k=chance.choice([0, 1, 1, 2, 2, 3]))
    if chance.random() < 0.2:
        arguments.append(f"{chance.choice(KEYWORDS)}={chance.choice(VALUES).lstrip('*')}")
    left, right = (f"({chance.choice(VALUES).lstrip('*')})" for _ in range(2))
    call = f"{chance.choice([*MODELS, *PROBES])}({', '.join(arguments)})"
    return chance.choice(
        [
            *[call] * 3,
            f"{call}({right})",
            f"[*{call}]",
            *[f"{left}.{chance.choice(METHODS)}({', '.join(arguments)})"] * 2,
            f"{left} {chance.choice(OPERATORS)} {right}",
            f"{left}[{right}]",
        ]
    )


def module(seed, count):
    chance = random.Random(seed)
    packages = sorted({name.partition(".")[0] for name in (*MODELS, *PROBES)} | {"other", "pathlib"})
    tests = (f"def test_{number}():\n    if {expression(chance)}:\n        pass\n" for number in range(count))
    return f"import {', '.join(packages)}\n{PRELUDE}\n" + "\n".join(tests)


@pytest.mark.parametrize("seed", range(3))
def test_odd_arguments_cost_no_test(tmp_path, seed):
    tests = by_testgen(write(tmp_path, {"pytest.ini": "", "test_it.py": module(seed, 1000)}))
    assert len(tests) == 1000
