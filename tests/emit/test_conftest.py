import re
import sys

import pytest

from generated_project import command, generate, outcomes, passed, run

TEST = {"tests/test_a.py": "import pytest\n@pytest.mark.requires_gpu\ndef test_gpu(): pass\ndef test_a(): pass"}
FULL = """
    [conftest]
    header = "Copyright Zoë\\n\\n# Licensed to all."
    import-first = ["json", "absent"]
    plugins = ["pytester"]
    backend.variable = "BACKEND"
"""


def contents(repo):
    return {path.name: path.read_bytes() for path in repo.root.iterdir() if path.is_file()}


def test_check_writes_nothing_and_notices_each_change(repo):
    repo.write({"pytest.ini": "", **TEST})
    status, out, _ = command(repo, "emit-conftest", "--check")
    assert (status, list(contents(repo))) == (1, ["pytest.ini"])
    assert "conftest.py is out of date" in out
    assert command(repo, "emit-conftest", cwd="tests")[:2] == (0, "wrote _testgen_runtime.py\nwrote conftest.py\n")
    assert command(repo, "emit-conftest", "--check")[0] == 0
    repo.write({"testgen.toml": "lanes.cpu.shards = 2"})
    assert command(repo, "emit-conftest", "--check")[:2] == (
        1,
        "_testgen_runtime.py is out of date; run `testgen emit-conftest`\n",
    )


def test_a_windows_checkout_is_up_to_date(repo):
    generate(repo, FULL)
    repo.write({name: text.replace(b"\n", b"\r\n") for name, text in contents(repo).items()})
    assert command(repo, "emit-conftest", "--check")[0] == 0


def test_new_files_start_with_the_header(repo):
    generate(repo, FULL)
    for name in ("conftest.py", "_testgen_runtime.py"):
        assert contents(repo)[name].decode().startswith("# Copyright Zoë\n#\n# Licensed to all.\n")


@pytest.mark.parametrize("configuration", ["", FULL], ids=["plain", "full"])
@pytest.mark.parametrize(
    "own", [None, "import os\n\n\ndef pytest_configure():\n    assert os.sep\n"], ids=["new", "old"]
)
def test_ruff_has_nothing_to_say(repo, configuration, own):
    generate(repo, configuration, {"conftest.py": own} if own else {})
    ruff = [sys.executable, "-m", "ruff"]
    for arguments in (
        ["check", "--extend-select", "E,W,F,I,B,UP,SIM,RUF", "--line-length", "79"],
        ["check", "--ignore-noqa", "--select", "E4,E7,E9,F", "_testgen_runtime.py"],
        ["format", "--diff"],
        ["format", "--diff", "--line-length", "200", "--config", "format.quote-style = 'single'"],
    ):
        done = repo.run(*ruff, *arguments, "--isolated", "--no-cache")
        assert done.returncode == 0, done.stdout + done.stderr


FEATURES = {
    "StepPlugin": "lanes.a.paths = ['.']",
    "DeviceCheck": "lanes.a.gpus = 1",
    "NeedsPlugin": "lanes.a.needs = ['none']",
    "SessionHooks": "conftest.ci-hooks = ['os:getpid']",
    "TargetHooks": "conftest.targets.default = ['llvm']",
    "BackendHooks": "conftest.marks.two = { devices = 2, reason = 'needs two' }",
    "skip_if_backend": "conftest.backend.variable = 'BACKEND'",
    "framework_count": "conftest.framework = 'jax'",
    "resolve_reference": "conftest.probe = 'builtins:len'",
}


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_is_there_only_when_it_is_on_and_then_whole(repo, name):
    runtime = repo.root / "_testgen_runtime.py"
    generate(repo, "")
    assert name not in runtime.read_text()
    generate(repo, FEATURES[name])
    assert re.search(f"^(def|class) {name}", runtime.read_text(), re.MULTILINE)
    done = repo.run(sys.executable, "-m", "ruff", "check", "--isolated", "--ignore-noqa", "--select=F", runtime)
    assert done.returncode == 0, done.stdout


def test_without_its_options_it_is_short_and_still_guards(repo):
    test = "import pytest\n@pytest.mark.requires_gpu\ndef test_a(): pass"
    generate(repo, "conftest.pytest-options = false", {"test_a.py": test})
    assert "ShardPlugin" not in (repo.root / "_testgen_runtime.py").read_text()
    assert outcomes(repo) == {"test_a": "skipped: needs a gpu device"}


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_it_loads_in_each_import_mode_and_under_xdist(repo, mode):
    generate(repo, "", {**TEST, "__init__.py": ""})
    assert passed(repo, f"--import-mode={mode}", "-p", "xdist.plugin", "-n", "1", cwd="tests") == {"test_a"}


@pytest.mark.parametrize("own", ["'theirs'", "('theirs',)"])
def test_the_projects_own_plugins_and_hooks_still_act(repo, own):
    files = {
        "conftest.py": f"pytest_plugins = {own}\ndef pytest_configure(config): config.was_configured = True",
        "theirs.py": "import pytest\n@pytest.fixture\ndef one(): return 1",
        "test_a.py": "def test_a(one, pytester, pytestconfig): assert pytestconfig.was_configured",
    }
    assert passed(generate(repo, FULL, files)) == {"test_a"}


def test_first_imports_precede_those_of_the_conftest(repo):
    files = {
        "conftest.py": "import late",
        "late.py": "import sys\nassert 'early' in sys.modules",
        "early.py": "",
        "test_a.py": "def test_a(): pass",
    }
    assert passed(generate(repo, 'conftest.import-first = ["absent", "early"]', files)) == {"test_a"}


def test_it_shards_alone_and_beside_the_installed_plugin(repo):
    generate(repo, "lanes.all.shards = 2", {"test_a.py": "".join(f"def test_{n}(): pass\n" for n in range(8))})
    installed = {"PYTHONPATH": "", "PYTEST_PLUGINS": "testgen.pytest_plugin"}
    first, second = passed(repo, "--testgen-shard=0"), passed(repo, "--testgen-shard=1", env=installed)
    assert first and second
    assert sorted([*first, *second]) == [f"test_{n}" for n in range(8)]


def test_the_gpu_check_sees_a_lane_that_the_installed_plugin_chose(repo):
    generate(repo, "lanes.gpu.gpus = 1", TEST)
    done = run(repo, "--testgen-lane=gpu", env={"PYTHONPATH": "", "PYTEST_PLUGINS": "testgen.pytest_plugin"})
    assert "lane 'gpu' should have 1 gpu device(s)" in done.stderr


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"conftest.py": "def broken(:"}, "conftest.py is not valid Python"),
        ({"_testgen_runtime.py": "MINE = 1"}, "_testgen_runtime.py was not written by testgen"),
        ({"testgen.toml": 'conftest.ci-hooks = "ci/gone.py:start"'}, "'ci/gone.py' does not exist"),
        (
            {
                "testgen.toml": 'conftest = { backend.variable = "B", backends.x.exclusions = "x.txt" }',
                "x.txt": "test_a".encode("utf-16"),
            },
            "x.txt: is not UTF-8 text",
        ),
    ],
)
def test_a_refusal_changes_no_file(repo, files, cause):
    before = contents(repo.write({"pytest.ini": "", **files}))
    status, _, error = command(repo, "emit-conftest")
    assert (status, contents(repo)) == (2, before)
    assert cause in error
