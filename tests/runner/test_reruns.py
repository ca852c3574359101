import pytest

FAILING = {"test_a.py": "def test_a(): assert 0"}
MARKED = {"test_a.py": "import pytest\n@pytest.mark.flaky(reruns=2)\ndef test_a(): assert 0"}
PLUGIN = ["--", "-p", "rerunfailures", "--strict-markers"]


@pytest.mark.parametrize(
    ("files", "config", "args", "tries"),
    [
        (FAILING, "run.reruns = 1", [], 2),
        (FAILING, "run.reruns = 2", ["--reruns", 0], 1),
        (FAILING, "run.reruns = 2\nlanes.a.reruns = 0", ["--lane", "a"], 1),
        (FAILING, "", [*PLUGIN, "--reruns=1"], 2),
        (MARKED, "run.reruns = 1", PLUGIN, 3),
        (MARKED, "", ["--reruns", 0, *PLUGIN, "--reruns=3"], 1),
    ],
)
def test_each_try_has_a_fresh_process(run, files, config, args, tries):
    ran = run(*args, files=files, config=config)
    assert ran.processes == [["test_a"]] * tries
    assert ran.outcomes == {"test_a": "failed"}
    assert len(ran.xml.findall(".//rerunFailure")) == tries - 1


def test_a_skip_on_the_rerun_does_not_clear_the_failure(run):
    source = """
        import os, pytest
        def test_a():
            if os.path.exists("tried"): pytest.skip("the device is gone")
            open("tried", "w")
            assert 0
    """
    ran = run("--reruns", 1, files={"test_a.py": source})
    assert (ran.status, ran.outcomes) == (1, {"test_a": "failed"})


def test_a_group_is_rerun_whole_and_a_flaky_run_passes(run):
    source = """
        import os
        state = []
        def test_chain_1(): state.append(1)
        def test_chain_2():
            if not os.path.exists("tried"):
                open("tried", "w")
                os.abort()
        def test_chain_3(): assert state == [1]
    """
    config = 'sharding.keep-together = ["test_a.py::test_chain"]'
    ran = run("--isolate", "test", "--reruns", 1, files={"test_a.py": source}, config=config)
    assert ran.processes == [["test_chain_1", "test_chain_2"], ["test_chain_1", "test_chain_2", "test_chain_3"]]
    assert ran.outcomes == {"test_chain_1": "passed", "test_chain_2": "flaky", "test_chain_3": "passed"}
    assert ran.status == 0
    assert "FLAKY test_a.py::test_chain_2" in ran.out


def test_maxfail_counts_across_processes(run):
    files = {"test_a.py": "def test_a(): assert 0\ndef test_b(): pass", "test_b.py": "def test_c(): pass"}
    ran = run("--", "-x", files=files)
    assert ran.started == ["test_a"]
    assert "1 failed, 2 not run" in ran.out
