"""Seeded random suites, collected by testgen and by real pytest."""

import random
import textwrap

import pytest

from specification import by_pytest, by_testgen, known_cases, needs_pytest_9, write

VALUES = [
    "0",
    "1",
    "'1'",
    "1.5",
    "None",
    "True",
    "''",
    "'a'",
    "'a0'",
    "'é'",
    "b'\\xff'",
    "[]",
    "(1, 2)",
    "int",
    "object()",
]
FIXTURES = ["f0", "f1", "f2", "f3"]
SCOPES = ["session", "module", "class", "function"]


def marks(rng):
    return [f"pytest.mark.{name}" for name in rng.sample(["gpu", "slow", "odd"], rng.choice([0, 0, 1, 2]))]


def cases(rng, width, keyword):
    rows = []
    for _ in range(rng.choice([0, 1, 2, 2, 2, 3])):
        values = ", ".join(rng.choices(VALUES, k=width))
        name = rng.choice([None, None, "a", "x1"])
        rows.append(
            rng.choice([f"({values})"] * 2 + [f"pytest.param({values}, id={name!r}, marks=[{', '.join(marks(rng))}])"])
        )
    ids = rng.choice(
        [
            "None",
            "None",
            "lambda v: 'text' if isinstance(v, str) else None",
            repr(rng.choices(["a", 1, None], k=len(rows))),
        ]
    )
    return f"{keyword}=[{', '.join(rows)}], ids={ids}"


def parametrize(rng, names):
    return f"@pytest.mark.parametrize({','.join(names)!r}, {cases(rng, len(names), 'argvalues')})"


def fixtures(rng, names, *receiver):
    """Each depends only on those before it, and perhaps on the one that it overrides."""
    for name in names:
        position = FIXTURES.index(name)
        needed = rng.sample(FIXTURES[: position + (names is not FIXTURES)], rng.randint(0, min(position, 2)))
        params = cases(rng, 1, "params") if rng.random() < 0.5 else ""
        yield f"@pytest.fixture(scope={rng.choice(SCOPES)!r}, autouse={rng.random() < 0.1}, {params})"
        yield f"def {name}({', '.join([*receiver, *needed])}): ..."


def functions(rng, *given):
    for name in rng.sample("abcd", 2):
        used = rng.sample(FIXTURES, rng.randint(0, 2))
        groups = rng.sample([["x"], ["y", "z"], *([each] for each in used)], rng.randint(0, 2))
        yield from (f"@{mark}" for mark in marks(rng))
        yield from (parametrize(rng, group) for group in groups)
        arguments = dict.fromkeys([*given, *used, *(each for group in groups for each in group)])
        yield f"def test_{name}({', '.join(arguments)}): ..."


def module(rng):
    yield f"import pytest\npytestmark = [{', '.join(marks(rng))}]"
    yield from fixtures(rng, rng.sample(FIXTURES, 1))
    yield from functions(rng)
    base = rng.choice(["Base", "TestBase"])
    for header in (f"class {base}:", f"class TestChild({base}):"):
        yield from (f"@{mark}" for mark in marks(rng))
        yield header
        body = [*fixtures(rng, rng.sample(FIXTURES, rng.randint(0, 1)), "self"), *functions(rng, "self")]
        yield textwrap.indent("\n".join(body), "    ")


@pytest.mark.parametrize("seed", range(4))
def test_ids_and_marks_are_those_of_pytest(seed, tmp_path):
    needs_pytest_9()
    rng = random.Random(seed)
    files = {f"test_{n}.py": "\n".join(module(rng)) for n in range(8)}
    write(tmp_path, {**files, "conftest.py": "\n".join(["import pytest", *fixtures(rng, FIXTURES)])})

    assert known_cases(by_testgen(tmp_path)) == by_pytest(tmp_path)
