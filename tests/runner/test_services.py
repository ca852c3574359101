"""Set-up, services, reset and tear-down."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from testgen.plan.junit import read_junit

PASSING = {"test_a.py": "def test_a(): pass\ndef test_b(): pass"}


def test_order_exports_and_reset(run, repo, survivors):
    config = """
        [lanes.board]
        env = { SEARCH = "lane", GONE = "1" }
        isolate = "test"
        setup = ["echo setup >> order; export PLATFORM='r 1'", "source ./env.sh; unset GONE; sleep 600 &"]
        reset = "echo reset $PLATFORM >> order"
        teardown = "echo teardown >> order"
        services.tracker = { command = "sleep 0.2; echo up >> order; sleep 600", ready = "grep up order" }
    """
    source = """
        import os
        def test_crash(): os.abort()
        def test_fail(): assert not open("order", "a").write("test\\n")
    """
    files = {"test_a.py": source, "env.sh": 'export SEARCH="$SEARCH:\nmore"'}
    ran = run("--lane", "board", files=files, config=config)
    assert (repo.root / "order").read_text().splitlines() == ["setup", "up", "reset r 1", "test", "teardown"]
    assert ran.trace[0]["env"]["SEARCH"] == "lane:\nmore"
    assert "GONE" not in ran.trace[0]["env"]
    assert ran.xml[0].get("name") == "board-r 1"
    assert survivors() == []


def test_reset_waits_for_the_other_jobs(run, repo):
    files = {
        "test_a.py": "import os\ndef test_crash(): os.abort()",
        "test_b.py": "import os, time\ndef test_slow(): time.sleep(1); assert not os.path.exists('was-reset')",
    }
    ran = run("--jobs", 2, files=files, config="run.reset = 'touch was-reset'")
    assert ran.outcomes == {"test_crash": "crashed", "test_slow": "passed"}
    assert (repo.root / "was-reset").exists()


@pytest.mark.parametrize(
    ("keys", "name", "message"),
    [
        ("setup = ['echo no phone; exit 3', 'touch never']", "setup", "exited with status 3"),
        ("setup = 'sleep 600'\ncommand-timeout = 1", "setup", "was still running after 1 s"),
        ("services.rpc = { command = 'sleep 600', ready = 'sleep 600', ready-timeout = 0.3 }", "service rpc", "ready"),
        ("services.rpc = { command = 'echo port taken; exit 1', ready = 'false' }", "service rpc", "port taken"),
        ("services.rpc = { command = 'sleep 600 &' }", "service rpc", "must stay in the foreground"),
    ],
)
def test_a_lane_that_cannot_start_fails_once_and_is_torn_down(run, repo, survivors, keys, name, message):
    ran = run(files=PASSING, config=f"[run]\nteardown = 'touch down'\n{keys}")
    assert (ran.status, ran.outcomes) == (1, {name: "error"})
    assert message in ran.out
    assert (repo.root / "down").exists()
    assert not (repo.root / "never").exists()
    assert survivors() == []


def test_a_service_that_dies_fails_the_lane_once(run):
    source = """
        import os, signal, time
        def test_before(): pass
        def test_during():
            os.kill(int(open("pid").read()), signal.SIGKILL)
            time.sleep(0.2)
            assert 0
        def test_after(): assert 0
    """
    config = "run.services.rpc = { command = 'echo $$ > pid; exec sleep 600', ready = 'test -s pid' }"
    ran = run(files={"test_a.py": source}, config=config)
    assert (ran.status, ran.outcomes) == (1, {"test_before": "passed", "service rpc": "error"})
    assert "2 not run" in ran.out


def test_every_teardown_command_runs(run, repo):
    ran = run(files=PASSING, config="run.teardown = ['false', 'touch down']")
    assert (ran.status, ran.outcomes) == (1, {"test_a": "passed", "test_b": "passed", "teardown": "error"})
    assert (repo.root / "down").exists()


@pytest.mark.parametrize(("number", "option"), [(signal.SIGINT, "--no-fork-server"), (signal.SIGTERM, "--fork-server")])
def test_an_interrupted_run_tears_down_and_keeps_its_results(run, repo, survivors, number, option):
    source = """
        import subprocess, time
        def test_done(): pass
        def test_long():
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            open("started", "w")
            time.sleep(600)
    """
    config = "[run]\nteardown = 'touch down'\nservices.rpc.command = 'sleep 600'"
    repo.write({"test_a.py": source, "testgen.toml": config})
    command = [sys.executable, "-m", "testgen", "run", option, "--junit", "out.xml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as runner:
        while not (repo.root / "started").exists() and runner.poll() is None:
            time.sleep(0.02)
        runner.send_signal(number)
        out, _ = runner.communicate()
    assert runner.returncode == 128 + number
    assert "interrupted: 1 passed, 1 not run" in out
    assert [result.name for result in read_junit(repo.root / "out.xml")[0].results] == ["test_done"]
    assert (repo.root / "down").exists()
    assert survivors() == []


def test_the_device_example(run, repo, survivors):
    (repo.root / "pytest.ini").unlink()
    shutil.copytree(Path(__file__).parents[2] / "examples/device", repo.root, dirs_exist_ok=True)
    ran = run("--lane", "board")
    assert ran.status == 0
    assert sorted(ran.outcomes.values()) == ["flaky", "passed", "passed", "passed"]
    assert ran.xml[0].get("name") == "board-simulator"
    assert survivors() == []
