"""The lanes' verdicts, against what real pytest does when it is called as each step describes."""

import json
import shlex

import pytest

from testgen.analysis.lane_paths import repository_paths
from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import Selection
from testgen.cli.main import main
from testgen.config.settings import load_settings

SUITE = {
    "pytest.ini": """
        [pytest]
        testpaths = tests
        addopts = -m "not nightly" --ignore-glob=*_draft.py
        markers =
            slow
            nightly
            size
    """,
    "conftest.py": """
        import pytest

        def pytest_addoption(parser):
            parser.addoption("--network", action="store_true")

        @pytest.fixture
        def network(request):
            if not request.config.getoption("--network"):
                pytest.skip("needs --network")
    """,
    "tests/test_backends.py": """
        import os
        import pytest

        BACKEND = os.environ.get("BACKEND", "none")

        def work():
            print("WORKED")

        @pytest.mark.parametrize("name", ["jax", "torch", "mlx"])
        def test_own_backend(name):
            if name != BACKEND:
                pytest.skip(f"needs {name}")
            work()

        @pytest.mark.skipif(BACKEND != "torch", reason="torch only")
        class TestTorch:
            def test_fast(self):
                work()

            @pytest.mark.slow
            def test_slow(self):
                work()

        @pytest.mark.slow
        @pytest.mark.skipif(BACKEND != "jax", reason="jax only")
        def test_jax_slow():
            work()

        def test_returns():
            if BACKEND != "mlx":
                return
            work()

        def test_returns_on_jax():
            if BACKEND == "jax":
                return
            work()

        def test_network(network):
            work()

        @pytest.mark.slow
        def test_slow_network(network):
            work()

        @pytest.mark.skip(reason="broken")
        def test_broken():
            work()
    """,
    "tests/test_marks.py": """
        import pytest

        @pytest.mark.nightly
        def test_nightly():
            print("WORKED")

        @pytest.mark.parametrize("n", [1, pytest.param(2, marks=pytest.mark.size(gb=8)), 3])
        def test_size(n):
            print("WORKED")

        def test_size_limit():
            print("WORKED")
    """,
    **dict.fromkeys(
        [
            "tests/test_new_draft.py",
            "tests/models/test_small.py",
            "tests/models/test_large.py",
            "tests/build/test_built.py",
            "tests/check_odd.py",
            "integration/test_named.py",
            "integration/test_forgotten.py",
        ],
        "def test_one():\n    print('WORKED')\n\ndef test_one_more():\n    print('WORKED')\n",
    ),
}
LANES = """
    [lanes.unit]
    matrix = { backend = ["jax", "torch"] }
    env = { BACKEND = "{backend}" }
    ignore = ["tests/models"]

    [[lanes.unit.steps]]
    select = "not slow and not nightly and not size(gb=8)"
    args = ["--deselect", "tests/test_marks.py::test_size[3]"]

    [[lanes.unit.steps]]
    paths = ["tests/models/test_small.py", "integration/test_named.py::test_one", "tests/check_odd.py"]

    [lanes.slow]
    extends = "unit-jax"
    steps = []
    gating = false
    keyword = "slow"
    args = ["--network"]
"""
FAST = """
    --ignore tests/models -m 'not slow and not nightly and not size(gb=8)' --deselect tests/test_marks.py::test_size[3]
"""
NAMED = "--ignore tests/models tests/models/test_small.py integration/test_named.py::test_one tests/check_odd.py"
CALLS = {
    "unit-jax": [("jax", FAST), ("jax", NAMED)],
    "unit-torch": [("torch", FAST), ("torch", NAMED)],
    "slow": [("jax", "--ignore tests/models -k slow --network")],
}
RECORDER = """
    def pytest_runtest_logreport(report):
        if report.when == "call" and "WORKED" in report.capstdout:
            with open("worked", "a") as stream:
                print(report.nodeid, file=stream)
"""


def collected(repo, *args, **options):
    return {line for line in repo.pytest("--collect-only", "-q", *args, **options).stdout.splitlines() if "::" in line}


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.chdir(repo.root)
    return repo.write({**SUITE, "testgen.toml": LANES, "recorder.py": RECORDER})


def test_never_runs_reports_exactly_the_cases_that_no_call_runs(project, capsys):
    ran = {}
    for lane, calls in CALLS.items():
        project.write({"worked": ""})
        for backend, arguments in calls:
            assert project.pytest("-p", "recorder", *shlex.split(arguments), env={"BACKEND": backend}).returncode == 0
        ran[lane] = set((project.root / "worked").read_text().splitlines())
    nowhere = collected(project, ".", "-m", "").difference(*ran.values())
    nowhere.remove("tests/test_backends.py::test_broken")

    assert main(["lint", "--format", "json"]) == 0
    findings = json.loads(capsys.readouterr().out)["findings"]
    assert {
        case for finding in findings if finding["rule"] == "test-never-runs" for case in finding["cases"]
    } == nowhere
    assert len(nowhere) == 12

    assert main(["lanes", "--format", "json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert {lane["name"]: lane["run"] for lane in document["lanes"]} == {lane: len(ids) for lane, ids in ran.items()}
    assert document["summary"]["only_outside_gating"] == len(ran["slow"] - ran["unit-jax"] - ran["unit-torch"]) == 2
    assert document["summary"]["never_run"] == len(nowhere)


@pytest.mark.parametrize(
    ("paths", "arguments"),
    [
        ([], "-m ''"),
        (["."], "-k 'MODELS or (size and not 2) or testtorch'"),
        (["."], "-k 'test_marks.py and parametrize'"),
        (["."], "-qknightly -m 'slow' -m 'nightly or size'"),
        (["tests"], "--ignore tests --ignore=./tests/test_marks.py --ignore-glob 'tests/*/*large.py'"),
        (["tests/models", "integration"], "--ignore-glob '*/models' --deselect integration/test_named.py::test_one"),
        (["tests/test_backends.py::TestTorch", "tests/test_marks.py::test_size[1]", "tests/test_new_draft.py"], ""),
        (["tests/test_marks.py::test_size", "tests/build"], ""),
        (["."], "--ignore-glob '*/integration/*' --ignore-glob '*/models/*'"),
        (["tests/models"], "-x integration --tb short"),
    ],
)
def test_a_step_selects_what_pytest_does(project, paths, arguments):
    args = shlex.split(arguments)
    lanes = f"lanes.a = {{ paths = {paths}, args = {args} }}\nlanes.b.paths = ['tests/check_odd.py', 'tests/build']"
    settings = load_settings(project.write({"testgen.toml": lanes}).root)
    (step,) = settings.lanes[0].steps
    suite, selection = analyse(settings, repository_paths(settings), [step.world]), Selection(settings, step)
    selected = {case.id for test in suite.tests for case in test.cases if selection.selects(test, case)}
    assert selected == collected(project, *paths, *args, "--verbosity=-1")
    assert selected


def test_the_case_that_stands_for_an_empty_list_need_not_run(repo, monkeypatch, capsys):
    test = "import os, pytest\n@pytest.mark.parametrize('n', os.getenv('IDS', '').split())\ndef test_a(n): assert n"
    monkeypatch.chdir(repo.write({"test_a.py": test, "testgen.toml": "lanes = {a = {}, b.env.IDS = '1'}"}).root)
    assert main(["lint"]) == 0
    assert capsys.readouterr().out.startswith("No findings")
