"""testgen as users get it: from a wheel, a git URL, pre-commit and the GitHub Action, away from this checkout."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from conftest import Repo

CHECKOUT = Path(__file__).parent.parent
QUICKSTART = CHECKOUT / "examples" / "quickstart"
PLANTED = {
    ("unmarked-gpu-test", "tests/test_layer.py::test_bias"),
    ("gpu-test-never-runs", "tests/test_layer.py::test_gradient"),
    ("wrong-gpu-requirement", "tests/test_layer.py::test_second_device"),
}
ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
QUICK_PIP = {"PIP_COMPILE": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A git repository that holds the product as it is on disk."""
    release = Repo(tmp_path_factory.mktemp("release"))
    for name in ("src", "rules"):
        shutil.copytree(CHECKOUT / name, release.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / name, release.root)
    release.git("init")
    release.git("add", ".")
    release.git("commit", "--message", "Release")
    return release


@pytest.fixture(scope="module")
def runner(release, tmp_path_factory):
    """The variables of a GitHub runner on which the action has installed testgen and its dependencies."""
    temp = tmp_path_factory.mktemp("runner")
    variables = {"RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(release.root), "PYTHON": sys.executable}
    done = run_step(Repo(temp), "Install testgen", {**variables, **QUICK_PIP})
    assert done.returncode == 0, done.stderr
    return variables


def run_step(repo, name, variables):
    [step] = [step for step in ACTION["runs"]["steps"] if step.get("name") == name]
    return repo.run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], env=variables)


def copy_example(repo, name):
    shutil.copytree(QUICKSTART / name, repo.root, dirs_exist_ok=True)
    return repo


def planted(done):
    assert done.returncode == 1, done.stderr
    return {(finding["rule"], finding["test"]) for finding in json.loads(done.stdout)["findings"]}


def test_the_quickstart_has_its_planted_mistakes_and_its_twin_has_none():
    checkout = Repo(CHECKOUT)
    assert planted(checkout.testgen("lint", "examples/quickstart/broken", "--format", "json")) == PLANTED
    done = checkout.testgen("lint", "examples/quickstart/fixed", "--select", "all", "--strict")
    assert (done.returncode, done.stdout) == (0, "No findings in 5 tests (1 file); 0 undecided\n")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_works(repo, release, runner, tmp_path, source):
    programs = Path(runner["RUNNER_TEMP"], "testgen", "bin")
    pip = [programs / "python", "-m", "pip", "--quiet"]
    requirement = f"git+{release.root.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, release.root], check=True)
        [requirement] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--force-reinstall", "--no-deps", "--no-compile", requirement], check=True)

    copy_example(repo, "broken")
    assert planted(repo.run(programs / "testgen", "lint", "--format", "json")) == PLANTED
    assert "+@requires_gpu" in repo.run(programs / "testgen", "lint", "--diff").stdout
    done = repo.run(programs / "testgen", "emit-manifest", "--shards", "2", "-o", "plan.json")
    assert done.returncode == 0, done.stderr
    assert set(json.loads((repo.root / "plan.json").read_text())["lanes"]) == {"cpu", "gpu"}


@pytest.mark.parametrize(("example", "status"), [("broken", 1), ("fixed", 0)])
def test_the_github_example_fails_on_an_unmarked_test(repo, runner, example, status):
    workflow = yaml.safe_load((CHECKOUT / "examples" / "ci" / "github-lint.yml").read_text())
    inputs = workflow["jobs"]["testgen"]["steps"][-1]["with"]
    assert set(inputs) <= set(ACTION["inputs"])
    variables = {**runner, "GPU_SELECT": f"{inputs['gpu-select']} and not slow", "ARGS": "tests\n--strict"}
    done = run_step(copy_example(repo, example), "Lint", variables)
    assert done.returncode == status, done.stderr
    assert ("::error file=tests/test_layer.py,line=16,col=1,title=unmarked-gpu-test::" in done.stdout) == bool(status)


@pytest.mark.parametrize(("example", "status"), [("broken", 1), ("fixed", 0)])
def test_the_gitlab_example_fails_on_an_unmarked_test(repo, example, status):
    job = yaml.safe_load((CHECKOUT / "examples" / "ci" / "gitlab-lint.yml").read_text())["testgen-lint"]
    assert copy_example(repo, example).run("bash", "-ec", "\n".join(job["script"])).returncode == status
    assert f'failures="{3 * status}"' in (repo.root / job["artifacts"]["reports"]["junit"]).read_text()


def test_the_hook_stops_commits_that_touch_no_test(repo, release, tmp_path):
    hook = {
        "repo": str(release.root),
        "rev": release.git("rev-parse", "HEAD").strip(),
        "hooks": [{"id": "testgen-lint"}],
    }
    fixture = "import pytest\n\n\n@pytest.fixture(autouse=True)\ndef device():\n    return {}\n"
    copy_example(repo, "fixed").write({".pre-commit-config.yaml": json.dumps({"repos": [hook]})})
    repo.write({"tests/conftest.py": fixture.format("None"), ".gitignore": "__pycache__\n"})
    variables = {"PRE_COMMIT_HOME": str(tmp_path / "hooks"), **QUICK_PIP}
    repo.git("init")
    assert repo.run(sys.executable, "-m", "pre_commit", "install", env=variables).returncode == 0

    def commit():
        repo.git("add", "--all")
        command = shlex.split("git -c user.name=test -c user.email=test@example.invalid commit --message Change")
        return repo.run(*command, env=variables)

    done = commit()
    assert done.returncode == 0, done.stderr
    support, settings = ((repo.root / name).read_text() for name in ("tests/support.py", "pyproject.toml"))
    for change in (
        {"tests/support.py": support.replace(".to(device)", ".cuda()")},
        {"tests/conftest.py": "import torch\n" + fixture.format("torch.ones(1).cuda()")},
        {"pyproject.toml": settings.replace('select = "gpu"', 'select = "gpu"\nkeyword = "x"').replace("not gpu", "")},
    ):
        repo.write(change)
        done = commit()
        assert done.returncode == 1, change
        assert "tests/test_layer.py:" in done.stderr
        assert "error[" in done.stderr
        repo.git("reset", "--hard")
