import os

from testgen.runner.plugin.fork_server import open_files

HEAVY = "import os\nopen('imports', 'a').write(os.environ['BACKEND'] + ' ')\nstate = []"
SOURCE = """
    import heavy, pytest

    @pytest.mark.parametrize("n", range(3))
    def test_a(n):
        assert heavy.state == []
        heavy.state.append(n)
"""


def test_modules_are_preloaded_once_with_the_lanes_variables(run, repo, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")  # plugins that were loaded early must not cause warnings
    files = {
        "pytest.ini": "[pytest]\npythonpath = src\nfilterwarnings = error",
        "src/heavy.py": HEAVY,
        "test_a.py": SOURCE,
    }
    config = "lanes.a = { env = { BACKEND = 'jax' }, isolate = 'test', fork-server = true, preload = ['heavy'] }"
    ran = run("--lane", "a", files=files, config=config)
    assert (ran.status, len(ran.processes)) == (0, 3)
    assert (repo.root / "imports").read_text() == "jax jax "  # the server, and the child that lists


def test_a_module_that_cannot_be_preloaded_fails_the_step_once(run, survivors):
    ran = run("--preload", "absent", files={"test_a.py": "def test_a(): pass"})
    assert (ran.status, ran.outcomes) == (1, {"fork server": "error"})
    assert "No module named 'absent'" in ran.out
    assert survivors() == []


def test_open_device_files_are_noticed(tmp_path):
    device = tmp_path / "kfd"
    with device.open("w"):
        assert open_files((str(device),)) == ([str(device)] if os.path.exists("/proc/self") else [])
    assert open_files((str(device),)) == []
