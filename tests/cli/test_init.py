import json

import pytest
import yaml

from testgen.cli.main import main
from testgen.config.settings import load_settings

WORKFLOW = """
    on: pull_request
    jobs:
      test:
        runs-on: ubuntu-latest
        strategy: {matrix: {backend: [jax, torch]}}
        env: {BACKEND: "${{ matrix.backend }}"}
        steps:
          - run: pytest tests other -m "not slow" --ignore tests/big -n 2
"""
PASSES = "import os\ndef test_a(): assert os.getenv('BACKEND') != ''"
GPU_TESTS = """
    import pytest
    import torch

    @pytest.mark.needs_cuda
    @pytest.mark.slow
    def test_marked():
        torch.ones(1, device="cuda")

    def test_unmarked():
        torch.ones(1).cuda()

    def test_plain():
        torch.ones(1)
"""


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.chdir(repo.root)
    tests = dict.fromkeys(["tests/test_a.py", "tests/big/test_b.py", "other/test_c.py"], PASSES)
    return repo.write({"pytest.ini": "", ".github/workflows/ci.yml": WORKFLOW, **tests})


def test_init_writes_lanes_that_pass_its_check(project, capsys, monkeypatch):
    monkeypatch.chdir(project.root / "tests")
    project.git("init")
    assert main(["init"]) == 0
    text, out = (project.root / "testgen.toml").read_text(), capsys.readouterr().out
    assert 'matrix = { backend = ["jax", "torch"] }' in text
    assert out.startswith(text)
    (hooks,) = yaml.safe_load(out.partition(".pre-commit-config.yaml:")[2].partition("Add these")[0])
    assert hooks["hooks"][0]["id"] == "testgen-lint"
    assert main(["init", "--check"]) == 0


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [("testgen.toml", "# mine\n", "[lanes.ci]"), ("pyproject.toml", "[tool.testgen]\n", "[tool.testgen.lanes.ci]")],
)
def test_init_never_overwrites(project, capsys, name, text, title):
    before = sorted(project.write({name: text}).root.iterdir())
    assert main(["init"]) == 0
    assert title in capsys.readouterr().out
    assert ((project.root / name).read_text(), sorted(project.root.iterdir())) == (text, before)


def test_stdout_writes_nothing(project, capsys):
    assert main(["init", "--stdout"]) == 0
    assert not (project.root / "testgen.toml").exists()
    assert len(load_settings(project.write({"testgen.toml": capsys.readouterr().out}).root).lanes) == 2


def test_a_variable_of_the_service_is_kept_if_a_test_reads_it(project):
    project.write({"tests/test_ci.py": "import os\ndef test_ci(): assert os.getenv('CI')"})
    assert main(["init"]) == 0
    assert load_settings(project.root).lanes[0].steps[0].env == (("BACKEND", "jax"), ("CI", "true"))


def test_without_ci_the_tests_marks_make_the_lanes(repo, capsys, monkeypatch):
    monkeypatch.chdir(repo.write({"test_gpu.py": GPU_TESTS}).root)
    assert main(["init"]) == 0
    steps = [lane.steps[0] for lane in load_settings(repo.root).lanes]
    assert [(step.select, len(step.world.gpus)) for step in steps] == [("not needs_cuda", 0), ("needs_cuda", 1)]
    assert "Tests that need a GPU: 2. Without the mark needs_cuda: 1." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("not slow", "not slow and not flaky", "its select is 'not slow and not flaky', not 'not slow'"),
        ("--ignore tests/big", "", "its ignore is [], not ['tests/big']"),
        ("-n 2", "--runslow", "its args is ['--runslow'], not []"),
        ("tests other", "tests", "lane 'ci-jax' runs other with BACKEND=jax, but no call does"),
        ("[jax, torch]", "[jax]", "lane 'ci-torch' runs tests, other with BACKEND=torch, but no call does"),
        ("[jax, torch]", "[jax, torch, numpy]", "its BACKEND is 'numpy', not 'jax'"),
        ("-n 2", "--testgen-lane ci-${{ matrix.backend }}x", "there is no lane 'ci-jaxx'"),
        ("pytest tests other", "testgen run --lane gpu; echo", "there is no lane 'gpu'"),
        ("-n 2", "-x --maxfail 3", None),
        ('"not slow"', "'not (slow)'", None),
        ("tests other", "other -m 'not slow'; pytest ./tests/", None),
        ("-n 2", "--testgen-lane=ci-${{ matrix.backend }}", None),
        ("pytest tests other", "testgen run --lane ${{ needs.plan.outputs.lane }}; echo", None),
        ("tests other", "$(python choose.py)", "Nothing was compared"),
    ],
)
def test_check_after_a_change_to_ci(project, capsys, old, new, message):
    assert main(["init"]) == 0
    capsys.readouterr()
    project.write({".github/workflows/ci.yml": WORKFLOW.replace(old, new)})
    assert main(["init", "--check"]) == (1 if message else 0)
    assert (message or "Differences: 0") in capsys.readouterr().out


def test_check_needs_lanes(project, capsys):
    assert main(["init", "--check"]) == 2
    assert "no lane is configured" in capsys.readouterr().err


def test_what_only_a_guess_runs_is_undecided_until_the_guess_is_deleted(project, capsys):
    steps = "[{run: pytest other}, {run: nox -s tests}]"
    project.write({".github/workflows/ci.yml": f"on: push\njobs: {{test: {{steps: {steps}}}}}"})
    assert main(["init"]) == 0
    capsys.readouterr()
    lines = (project.root / "testgen.toml").read_text().splitlines()
    (line,) = (number for number, text in enumerate(lines, 1) if "guess =" in text)

    assert main(["lint", "--strict", "--format", "json"]) == 1
    out, err = capsys.readouterr()
    undecided = json.loads(out)["undecided"]
    assert [test["test"] for test in undecided] == ["tests/big/test_b.py::test_a", "tests/test_a.py::test_a"]
    assert f"testgen.toml:{line}" in undecided[0]["reason"]
    assert f"testgen.toml:{line}: lane 'ci/tests' is a guess (.github/workflows/ci.yml:2: " in err

    project.write({"testgen.toml": "lanes.ci.paths = ['other', 'tests/big']"})
    assert main(["lint", "--strict"]) == 0
    assert "test-never-runs" in capsys.readouterr().out


def test_a_plain_call_does_not_select_by_need(project, capsys):
    project.write(
        {"testgen.toml": "[lanes.a]\npaths = ['tests', 'other']\nignore = 'tests/big'\nselect = 'not slow'\n"}
    )
    assert main(["init", "--check"]) == 0
    project.write({"testgen.toml": (project.root / "testgen.toml").read_text() + "needs = ['none']"})
    assert main(["init", "--check"]) == 1
    assert "its needs is [], not ['none']" in capsys.readouterr().out
