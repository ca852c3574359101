import pytest

from proposals import calls, summary, workflow

TOX_INI = """
    [tox]
    envlist = py{311,312}-{fast,full}, lint
    [base]
    flags = -v
    [testenv]
    setenv =
        full: MODE = {env:MODE:all}
    commands =
        !full: pytest {[base]flags} -m "not slow" \\
            {posargs:{toxinidir}/tests/unit}
        full: pytest {posargs}
    [testenv:lint]
    commands = ruff check
"""


def test_tox_on_its_own(propose):
    steps = [summary(lane.steps[0]) for lane in propose({"tox.ini": TOX_INI}).values()]
    assert steps == [{"paths": ("tests/unit",), "select": "not slow"}, {"env": (("MODE", "all"),)}]


def test_tox_as_a_workflow_calls_it(propose):
    (lane,) = propose({"tox.ini": TOX_INI, **workflow("tox -e py312-fast -- tests/slow")}).values()
    assert [summary(step) for step in lane.steps] == [{"paths": ("tests/slow",), "select": "not slow"}]


def test_tox_in_toml(propose):
    table = """
        [tool.tox]
        env_list = ["3.12"]
        env_run_base.commands = [["pytest", "-m", "a or b", { replace = "posargs", default = ["tests/unit"] }]]
    """
    (lane,) = propose({"pyproject.toml": table}).values()
    assert summary(lane.steps[0]) == {"paths": ("tests/unit",), "select": "a or b"}


def test_tox_passes_on_only_the_variables_that_it_is_told_to(propose):
    files = workflow("tox", job="env: {PYTEST_ADDOPTS: -m fast, MODE: a, BACKEND: b, DIR: slow}")
    lanes = propose({**files, "tox.ini": "[testenv]\npass_env = mo*, OTHER\ncommands_post = pytest tests/{env:DIR}"})
    assert summary(lanes["ci"].steps[0]) == {"paths": ("tests/slow",), "env": (("MODE", "a"),)}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-f py311", ["tests/slow", "tests/unit"]),
        ("-f py312 fast", ["tests/unit"]),
        ("-m heavy", ["tests/slow"]),
        ("--skip-env .*fast", ["tests/slow"]),
        ("-e other -- tests/unit", ["tests/unit"]),
    ],
)
def test_the_options_that_choose_environments(propose, options, expected):
    text = """
        [tox]
        envlist = py3{10-12}-{fast,full}
        [shared]
        changedir = tests
        commands = pytest []
        [testenv]
        labels = full: heavy
        commands =
            fast: pytest tests/unit
            full: pytest tests/slow
        [testenv:other]
        base = shared
    """
    assert calls(propose({**workflow(f"tox {options}"), "tox.ini": text})) == expected
