"""From CI files to the lanes that init proposes, as the loader reads them back."""

import textwrap

import pytest

from testgen.adopt.agreement import check
from testgen.adopt.proposal import propose_lanes
from testgen.adopt.rendering import configuration
from testgen.adopt.survey import survey, untranslated
from testgen.config.settings import load_settings
from testgen.model import Device

WORKFLOW = ".github/workflows/ci.yml"
TESTS = {"pytest.ini": "", "tests/unit/test_a.py": "", "tests/slow/test_b.py": "", "data/x.csv": ""}


@pytest.fixture
def propose(repo):
    """Every proposal must load, and agree with the files that it came from."""

    def propose(files):
        repo.write({**TESTS, **files})
        found = survey(load_settings(repo.root))
        propose.listed = untranslated(found)
        (repo.root / "testgen.toml").write_text(
            configuration(propose_lanes(found, frozenset()), propose.listed), "utf-8"
        )
        settings = load_settings(repo.root)
        assert check(settings, found).faults == []
        return {lane.name: lane for lane in settings.lanes}

    return propose


def workflow(command, on="pull_request", job="runs-on: ubuntu-latest"):
    script = textwrap.indent(command, " " * 10)
    return {WORKFLOW: f"on: {on}\njobs:\n  test:\n    {job}\n    steps:\n      - run: |\n{script}\n"}


def summary(step):
    keys = {key: getattr(step, key) for key in ("paths", "ignore", "select", "keyword", "args", "env")}
    return {key: value for key, value in keys.items() if value}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest -n auto --cov tests -vvs --junitxml=a.xml -r a --splits 4 --group $N -o log_cli=1", {}),
        (
            "python -m pytest ./tests/ -m 'not  slow' -svk a",
            {"paths": ("tests",), "select": "not slow", "keyword": "a"},
        ),
        ("pytest --ignore tests/slow --ignore=gone tests", {"paths": ("tests",), "ignore": ("tests/slow",)}),
        ("pytest tests/slow/test_b.py --ignore tests/slow", {"paths": ("tests/slow/test_b.py",)}),
        ("cd tests && pytest --ignore slow", {"paths": ("tests",), "ignore": ("tests/slow",)}),
        (
            "pytest --runslow tests/slow --data data",
            {"paths": ("tests/slow",), "args": ("--runslow", "--data", "data")},
        ),
        ("pytest --deselect tests/unit/test_a.py::t", {"args": ("--deselect=tests/unit/test_a.py::t",)}),
        ("pytest --pyargs tests.unit", {"paths": ("tests/unit",)}),
        ("PYTEST_ADDOPTS='-m gpu' MODE='é \"q\"' API_TOKEN=x pytest", {"select": "gpu", "env": (("MODE", 'é "q"'),)}),
        ("pytest --version; pytest --collect-only tests; pytest tests/unit", {"paths": ("tests/unit",)}),
    ],
)
def test_a_call_is_translated(propose, command, expected):
    (step,) = propose(workflow(command))["ci"].steps
    assert (summary(step), propose.listed) == (expected, [])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest tests/${{ inputs.folder }} -m fast", {"paths": ("tests",), "select": "fast"}),
        ("pytest tests/unit $(python choose.py)", {"paths": ("tests/unit", ".")}),
        ('pytest tests -m "$MARKS" --ignore tests/$SKIP', {"paths": ("tests",)}),
        ("pytest tests/generated", {"paths": ("tests",)}),
        ("cd $SOMEWHERE; pytest unit", {"paths": (".",)}),
        ("pytest -c other.ini tests -m 'a b'", {"paths": ("tests",)}),
        ("make test", {"paths": (".",)}),
    ],
)
def test_what_is_unknown_widens_the_selection_and_is_listed(propose, command, expected):
    (step,) = propose(workflow(command))["ci"].steps
    assert summary(step) == expected
    (line,) = propose.listed
    assert line.startswith(f"{WORKFLOW}:7: ")


def test_an_unknown_expression_does_not_inherit_that_of_addopts(propose):
    lanes = propose({**workflow('pytest -m "$MARKS"'), "pytest.ini": "[pytest]\naddopts = -m fast"})
    assert summary(lanes["ci"].steps[0]) == {"args": ("-m", "")}


def test_a_github_matrix_with_include_exclude_and_conditions(propose):
    lanes = propose({WORKFLOW: """
        on: [push, pull_request]
        env: {SHARED: 1}
        jobs:
          test:
            runs-on: ${{ matrix.runner || 'ubuntu-latest' }}
            strategy:
              matrix:
                backend: [jax, torch, numpy]
                python: [3.10]
                exclude: [{backend: numpy}]
                include:
                  - {backend: torch, extra: true}
                  - {backend: cupy, python: "3.12", runner: linux-l4-2gpu}
            steps:
              - uses: actions/setup-python@v5
                with: {python-version: "${{ matrix.python }}"}
              - run: echo "BACKEND=${{ matrix.backend }}" >> "$GITHUB_ENV"
              - run: pytest unit
                working-directory: tests
              - if: matrix.extra == true && !contains(env.BACKEND, 'jax')
                run: pytest tests/slow
              - if: ${{ false }}
                run: pytest never
    """})  # fmt: skip
    found = {
        (dict(step.env)["BACKEND"], *step.paths, dict(step.world.facts)["python"], step.world.devices)
        for lane in lanes.values()
        for step in lane.steps
    }
    assert found == {
        ("jax", "tests/unit", "3.10", ()),
        ("torch", "tests/unit", "3.10", ()),
        ("torch", "tests/slow", "3.10", ()),
        ("cupy", "tests/unit", "3.12", (Device("cuda", 2),)),
    }
    assert lanes["ci-jax"].steps[0].env == (("BACKEND", "jax"), ("SHARED", "1"))


def test_reusable_workflows_and_composite_actions_are_followed(propose):
    lanes = propose({
        WORKFLOW: """
            on: {pull_request: {paths: ["src/**"]}}
            jobs:
              unit:
                uses: ./.github/workflows/shared.yml
                with: {systems: '["ubuntu-latest", "windows-latest"]'}
              remote:
                uses: someone/infra/.github/workflows/job.yml@main
                with: {runner: linux.nvidia.gpu, script: pytest -m gpu}
        """,
        ".github/workflows/shared.yml": """
            on: {workflow_call: {inputs: {systems: {}, folder: {default: unit}}}}
            jobs:
              run:
                runs-on: ${{ matrix.os }}
                strategy: {matrix: {os: "${{ fromJSON(inputs.systems) }}"}}
                steps: [{uses: ./.github/actions/test, with: {folder: "${{ inputs.folder }}"}}]
        """,
        ".github/actions/test/action.yml": "runs: {steps: [{run: 'pytest tests/${{ inputs.folder }}'}]}",
    })  # fmt: skip
    assert list(lanes) == ["unit-linux", "unit-win32", "remote"]
    assert (lanes["unit-win32"].steps[0].paths, lanes["unit-win32"].when_changed) == (("tests/unit",), ("src/**",))
    assert lanes["remote"].steps[0].world.devices == (Device("cuda"),)


@pytest.mark.parametrize(
    ("on", "condition", "gating"),
    [
        ("push", "true", True),
        ("{push: {branches: [main]}, schedule: []}", "true", False),
        ("{pull_request: {types: [labeled]}}", "true", False),
        ("[pull_request, schedule]", "github.event_name == 'schedule'", False),
        ("pull_request", "contains(github.event.pull_request.labels.*.name, 'gpu')", False),
        ("pull_request", "github.repository == 'a/b'", True),
    ],
)
def test_gating(propose, on, condition, gating):
    assert propose(workflow("pytest", on, f"if: {condition}"))["ci"].gating is gating


def test_gitlab(propose):
    lanes = propose({
        ".gitlab-ci.yml": """
            include: [{local: /ci/base.yml}, {template: Other.yml}]
            variables: {FOLDER: unit}
            unit:
              extends: .base
              parallel: {matrix: [{BACKEND: [jax, torch]}]}
            nightly:
              tags: [gpu]
              rules: [{if: '$CI_PIPELINE_SOURCE == "schedule"'}]
              variables: {FOLDER: slow}
              script: [cd tests, !reference [.base, script]]
        """,
        "ci/base.yml": ".base: {image: 'python:3.12', before_script: [cd tests], script: [pytest $FOLDER]}",
    })  # fmt: skip
    assert list(lanes) == ["unit-jax", "unit-torch", "nightly"]
    unit, nightly = lanes["unit-torch"].steps[0], lanes["nightly"].steps[0]
    assert (unit.paths, dict(unit.env)["BACKEND"], unit.world.facts) == (
        ("tests/unit",),
        "torch",
        (("python", "3.12"),),
    )
    assert (nightly.paths, nightly.world.devices, lanes["nightly"].gating) == (("tests/slow",), (Device(),), False)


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


def test_the_test_command_of_cibuildwheel(propose):
    job = "on: release\njobs: {wheels: {steps: [{uses: pypa/cibuildwheel@v3}]}}"
    lanes = propose({WORKFLOW: job, "pyproject.toml": "tool.cibuildwheel.test-command = 'pytest {project}/tests/unit'"})
    assert lanes["ci"].steps[0].paths == ("tests/unit",)


def test_scripts_gate_if_another_service_names_them(propose):
    lanes = propose({
        "Jenkinsfile": 'sh "./ci/gpu.sh"\nsh "pytest somewhere"',
        "ci/gpu.sh": "source ci/common.sh; run -m gpu",
        "ci/common.sh": 'run() { pytest "$@"; }',
        "ci/local.sh": "pytest tests/unit",
        "ci/build.sh": "make check",
    })  # fmt: skip
    assert {name: lane.gating for name, lane in lanes.items()} == {"Jenkinsfile": True, "gpu": True, "local": False}
    assert propose.listed == [
        'Jenkinsfile:2: this CI service\'s files are not read: sh "pytest somewhere"',
        "ci/build.sh:1: what make runs is not followed: make check",
    ]


def test_a_call_that_no_job_reaches_is_listed(propose):
    lanes = propose(workflow('[ -n "${KEY:-}" ] || exit 1\npytest tests/unit\n[ "${ALL:-}" = 1 ] && pytest tests'))
    assert [step.paths for step in lanes["ci"].steps] == [("tests/unit",)]
    assert propose.listed == [f"{WORKFLOW}:9: no job was seen to reach it, so it has no step: pytest tests"]


def test_a_variable_that_is_set_under_an_unknown_condition_is_unknown(propose):
    steps = (
        """[{run: 'if probe; then echo M=a >> $GITHUB_ENV; else echo M=b >> $GITHUB_ENV; fi'}, {run: pytest -m $M}]"""
    )
    assert propose({WORKFLOW: f"on: push\njobs:\n  a:\n    steps: {steps}"})["ci"].steps[0].select == ""


def test_files_as_windows_saves_them(propose):
    text = workflow("pytest `\n  tests\\unit", job="runs-on: windows-latest")[WORKFLOW]
    lanes = propose({WORKFLOW: text.replace("\n", "\r\n").encode("utf-8-sig")})
    assert lanes["ci"].steps[0].paths == ("tests/unit",)


@pytest.mark.parametrize("path", [WORKFLOW, ".gitlab-ci.yml"])
@pytest.mark.parametrize(
    "text", ["jobs: [", "a: \0", "a: !!python/object:os.system x", "- " * 2000, "#" * 1_000_001], ids=len
)
def test_a_file_that_cannot_be_read_is_listed_and_may_run_anything(propose, path, text):
    (lane,) = propose({path: text}).values()
    assert lane.steps[0].paths == (".",)
    assert propose.listed[0].startswith(f"{path}:1: the file is ")


@pytest.mark.parametrize("setting", ["JAX_NUM_CPU_DEVICES=4", "XLA_FLAGS=--xla_force_host_platform_device_count=4"])
def test_virtual_cpus_are_devices(propose, setting):
    [lane] = propose(workflow(f"{setting} pytest")).values()
    assert lane.steps[0].world.devices == (Device("cpu", 4),)
