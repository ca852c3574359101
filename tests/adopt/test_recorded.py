import sys

import pytest

from generated_project import quick_pytest
from proposals import summary
from testgen.cli.main import main
from testgen.config.settings import load_settings
from testgen.model import Device
from testgen.records.runs import WITHHELD, Invocation, Run
from testgen.records.storage import write_record

TEST = "import os\ndef test_a(): assert os.getenv('BACKEND') != os.getenv('RUN_SLOW') != os.getenv('HOME', '_')"
GPU = (Device("cuda", 2),)


@pytest.fixture
def record(repo, monkeypatch):
    monkeypatch.chdir(repo.write({"pytest.ini": "", "tests/unit/test_a.py": TEST, "tests/slow/test_b.py": TEST}).root)

    def record(name, line, devices=(), lane="", **keys):
        keys.setdefault("paths", tuple(word for word in line.split() if word.startswith("tests")))
        call = Invocation(tuple(line.split()), python="3.12", platform="linux", **keys)
        write_record(repo.root / name, [Run(invocation=call, devices=devices, lane=lane)])
        return name

    return record


def test_lanes_come_from_what_the_jobs_did(record, repo):
    files = [
        record("a.json", "tests/unit --splits 2 --group 1", job="unit", env={"BACKEND": "jax", "HOME": "/a"}),
        record("b.json", "tests/unit --splits 2 --group 2", job="unit", env={"BACKEND": "jax", "_": "/b"}),
        record("c.json", "tests/unit", job="unit", env={"BACKEND": "torch"}),
        record("gpu.json", "slow --data unit -m gpu", GPU, cwd="tests", paths=("tests/slow",)),
    ]
    assert main(["init", "--record", *files]) == 0
    steps = {lane.name: lane.steps[0] for lane in load_settings(repo.root).lanes}
    assert list(steps) == ["unit-jax", "unit-torch", "gpu"]
    assert summary(steps["unit-jax"]) == {"paths": ("tests/unit",), "env": (("BACKEND", "jax"),)}
    assert summary(steps["gpu"]) == {"paths": ("tests/slow",), "select": "gpu", "args": ("--data", "unit")}
    assert steps["gpu"].world.devices == GPU
    assert main(["init", "--check", "--record", *files]) == 0
    assert main(["init", "--check", "--record", files[0]]) == 0


@pytest.mark.parametrize(
    ("line", "keys", "message"),
    [
        ("tests/unit tests/slow", {"devices": ()}, "its devices are none, not 2 gpu"),
        ("tests/unit tests/slow", {"env": {}}, "its RUN_SLOW is unset, not '1'"),
        ("tests/unit tests/slow", {"env": {"RUN_SLOW": "1", "BACKEND": "x"}}, "its BACKEND is 'x', not unset"),
        ("tests/unit tests/slow -m fast", {}, "its select is 'fast'"),
        ("tests/unit", {}, "lane 'gpu' runs tests/slow"),
        ("tests/unit tests/slow -x", {"env": {"RUN_SLOW": WITHHELD}}, None),
        ("--testgen-lane gpu", {"lane": "gpu"}, None),
    ],
)
def test_drift_is_found(record, repo, capsys, line, keys, message):
    repo.write({"testgen.toml": "[lanes.gpu]\npaths = ['tests/unit', 'tests/slow']\ngpus = 2\nenv.RUN_SLOW = '1'"})
    file = record("run.json", line, **{"devices": GPU, "env": {"RUN_SLOW": "1"}, **keys})
    assert main(["init", "--check", "--record", file]) == (1 if message else 0)
    assert (message or "Differences: 0") in capsys.readouterr().out


def test_the_records_of_a_wrapper_that_cannot_be_read_give_its_lanes(record, repo):
    wrapper = "import sys, pytest; sys.exit(pytest.main(['-p', 'testgen', '-k', 'test_a', 'tests/' + sys.argv[1]]))"
    for folder, backend in (("unit", "jax"), ("slow", "torch")):
        env = {**quick_pytest(), "BACKEND": backend, "PYTEST_ADDOPTS": f"--testgen-record={folder}.json"}
        done = repo.run(sys.executable, "-c", wrapper, folder, env={**env, "RUN_SLOW": "1"})
        assert done.returncode == 0, done.stdout + done.stderr
    assert main(["init", "--record", "unit.json", "slow.json"]) == 0
    steps = [lane.steps[0] for lane in load_settings(repo.root).lanes]
    found = [(step.paths, step.keyword, dict(step.env)["BACKEND"], step.guess) for step in steps]
    assert found == [(("tests/unit",), "test_a", "jax", ""), (("tests/slow",), "test_a", "torch", "")]
    assert main(["init", "--check", "--record", "unit.json", "slow.json"]) == 0
