import pytest

from generated_project import machine
from testgen.model import Device
from testgen.records.runs import WITHHELD, content_digest
from testgen.records.storage import read_records

ENDINGS = """
    import os, pytest
    @pytest.fixture
    def broken():
        yield
        raise OSError
    def test_passes(): pass
    def test_skips(): pytest.skip("no GPU")
    @pytest.mark.xfail
    def test_xfails(): assert 0
    def test_in_teardown(broken): pass
    def test_last(): pass
"""


def outcomes(run):
    return {case.id.rpartition("::")[2]: (case.outcome.value, case.complete) for case in run.cases}


def test_only_a_case_that_passed_is_complete(record):
    run = record({"test_a.py": ENDINGS, "test_b.py": "import pytest\npytest.importorskip('absent')"}, "-x")
    assert outcomes(run) == {
        "test_b.py": ("skipped", False),
        "test_passes": ("passed", True),
        "test_skips": ("skipped", False),
        "test_xfails": ("xfailed", False),
        "test_in_teardown": ("failed", False),
        "test_last": ("not run", False),
    }
    assert run.cases[2].reason == "no GPU"


def test_a_worker_that_dies_takes_its_traces_with_it(record):
    tests = "import os\ndef test_before(): pass\ndef test_dies(): os._exit(1)\ndef test_after(): pass"
    assert outcomes(record({"test_a.py": tests}, "-p", "xdist", "-n", "1")) == {
        "test_before": ("passed", False),
        "test_dies": ("crashed", False),
        "test_after": ("passed", True),
    }


def test_it_holds_the_checkout_the_call_and_the_machine(record, repo):
    files = {"tests/test_a.py": "def test_a(): pass", "old.txt": "", "testgen.toml": "lanes.gpu.env.BACKEND = 'jax'"}
    record(files)
    (repo.root / "old.txt").unlink()
    repo.write({"new.txt": "new"})
    tools = {"PATH": machine(repo, cuda=2)["PATH"] + ":/usr/bin:/bin", "BACKEND": "jax", "GITHUB_JOB": "unit"}
    repo.pytest(repo.root / "tests", "-k", "test", "--testgen-lane=gpu", "--testgen-record=../run.record", env=tools)

    [run] = read_records([repo.root.parent / "run.record"])
    assert run.commit == repo.git("rev-parse", "HEAD").strip()
    assert run.edited == {"new.txt": content_digest(b"new"), "old.txt": None}
    assert (run.label, run.devices) == ("gpu", (Device("cuda", 2),))
    call = run.invocation
    assert (call.paths, call.keyword, call.job, call.env["BACKEND"]) == (("tests",), "test", "unit", "jax")
    assert "./tests" in call.args


def test_it_holds_no_secret(record, repo):
    env = {"MODE": "fast", "API_TOKEN": "hunter2hunter2", "MIRROR": "https://me:pw123@example.invalid", "UNREAD": "zzz"}
    tests = """
        import os, pytest
        os.environ.get("MODE"), os.getenv('MIRROR'), dict(os.environ)
        @pytest.mark.parametrize("token", [os.environ["API_TOKEN"]])
        def test_a(token): pytest.skip(f"{token} was refused")
    """
    conftest = "def pytest_addoption(parser): parser.addoption('--db-password')"
    run = record({"test_a.py": tests, "conftest.py": conftest}, "--db-password", "swordfish", env=env)
    stored = {name: value for name, value in run.invocation.env.items() if name in env}
    assert stored == {"MODE": "fast", "API_TOKEN": WITHHELD, "MIRROR": WITHHELD}
    text = (repo.root.parent / "run.record").read_text()
    assert [secret for secret in ("hunter2", "pw123", "zzz", "swordfish") if secret in text] == []


def test_a_folder_is_refused_before_any_test_runs(repo):
    done = repo.write({"test_a.py": "def test_a(): pass"}).pytest("--testgen-record=.")
    assert (done.returncode, "is a folder" in done.stderr) == (pytest.ExitCode.USAGE_ERROR, True)
