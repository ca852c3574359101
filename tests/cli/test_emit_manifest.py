import json
import re
from pathlib import Path

import jsonschema
import pytest

from generated_project import machine
from planned_project import collected, each_shard, emit, lean_pytest, plain_tests
from testgen.plan.manifests import read_manifest
from testgen.records.runs import Ending, RecordedCase, Run
from testgen.records.storage import write_record

DOCS = Path(__file__).parents[2] / "docs"
LANES = """
    [lanes.cpu]
    select = "not gpu"
    shards = 2
    [lanes.gpu]
    select = "gpu"
    gpus = 1
    when-changed = ["kernels/", "tests/test_gpu.py"]
"""
OPS = """
import pytest
from lib import double
def test_double(): assert double(1) == 2
@pytest.mark.parametrize("target", ["llvm", "vulkan", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_conv(target): pass
def test_pool(): pass
"""


@pytest.fixture
def project(repo):
    return repo.write(
        {
            "pytest.ini": "[pytest]\nmarkers = gpu\npythonpath = .\n",
            "testgen.toml": LANES,
            "lib.py": "def double(x): return 2 * x\n",
            "tests/test_ops.py": OPS,
            "tests/test_plain.py": plain_tests(12),
            "tests/test_gpu.py": "import pytest\npytestmark = pytest.mark.gpu\n" + plain_tests(2),
        }
    )


def lanes(repo, name="testgen-manifest.json"):
    jsonschema.validate(
        json.loads((repo.root / name).read_text()), json.loads((DOCS / "manifest.schema.json").read_text())
    )
    return read_manifest(repo.root / name).lanes


def edit(repo, path, old, new):
    text = (repo.root / path).read_text()
    assert old in text
    (repo.root / path).write_text(text.replace(old, new))


def test_each_lane_lists_its_tests_and_gets_its_own_shards(project):
    assert emit(project, cwd="tests") == 0
    cpu, gpu = lanes(project).values()
    assert gpu.tests == ("tests/test_gpu.py::test_0", "tests/test_gpu.py::test_1", "tests/test_ops.py::test_conv[cuda]")
    assert len(cpu.assignment.importers("tests/test_gpu.py")) == 1
    assert (cpu.seconds, gpu.seconds) == ((0.8, 0.8), (0.3,))
    assert [len(shard) for shard in each_shard(project, 2, "--testgen-lane=cpu")] == [8, 8]


def test_the_bytes_do_not_depend_on_the_folder_the_hash_seed_or_the_jobs(project):
    outputs = {
        project.testgen("emit-manifest", "-o-", f"--jobs={n}", env={"PYTHONHASHSEED": str(n)}, cwd=cwd).stdout
        for n, cwd in ((1, "."), (2, "tests"))
    }
    assert len(outputs) == 1
    assert json.loads(outputs.pop())["version"] == 1


def test_it_warns_of_an_empty_lane_and_of_a_group_that_defeats_the_plan(repo, capsys):
    serial = "import pytest\npytestmark = pytest.mark.xdist_group('serial')\n" + plain_tests(8)
    repo.write({"testgen.toml": "lanes.a = {}\nlanes.b.keyword = 'typo'", "test_a.py": serial})
    assert emit(repo, "--shards=4") == 0
    warnings = capsys.readouterr().err
    assert "lane 'a' are uneven, since xdist_group serial keeps 8 cases" in warnings
    assert "lane 'b' selects no test" in warnings


def test_a_record_gives_the_ids_and_the_tests_that_analysis_lacks(repo):
    cases = "import json, pytest, vendor\n@pytest.mark.parametrize('x', vendor.sizes())\ndef test_a(x): pass"
    files = {"site-packages/vendor.py": "def sizes(): return range(4)", "notes.txt": ">>> 1\n1\n", "test_a.py": cases}
    repo.write({**files, "pytest.ini": "[pytest]\naddopts = --doctest-glob=*.txt"})
    seconds = {"notes.txt::notes.txt": 20, **{f"test_a.py::test_a[{n}]": 10 for n in range(4)}}
    timed = tuple(RecordedCase(node_id, Ending.PASSED, time) for node_id, time in seconds.items())
    write_record(repo.root / "run.record", [Run(cases=timed)])
    assert emit(repo, "--shards=3", "--record", "run.record") == 0
    shards = [collected(repo, f"--testgen-shard={n}", env={"PYTHONPATH": "site-packages"}) for n in range(3)]
    assert [sum(map(seconds.get, ids)) for ids in shards] == [20, 20, 20]


def test_setup_class_counts_as_a_shared_fixture(repo):
    base = "class Base:\n    @classmethod\n    def setup_class(cls): pass\n"
    tests = "".join(f"    def test_{n}(self): pass\n" for n in range(10))
    repo.write({"base.py": base, "test_a.py": f"import base\nclass TestA(base.Base):\n{tests}"})
    seconds = {f"test_a.py::TestA::test_{n}": 2 if n else 62 for n in range(10)}
    repo.write({"times.json": json.dumps(seconds)})
    assert emit(repo, "--shards=2", "--durations=times.json") == 0
    assert lanes(repo)["all"].seconds == (70, 70)


def test_timings_from_the_plugins_junit_are_kept_for_their_lane(project):
    emit(project)
    lean_pytest(project, "--testgen-lane=gpu", "--junitxml=gpu.xml", env={"PATH": machine(project, cuda=1)["PATH"]})
    report = project.root / "gpu.xml"
    report.write_text(re.sub(r'time="[\d.]+"', 'time="7"', report.read_text()))
    assert emit(project, "--durations", "gpu.xml") == 0
    report.unlink()
    assert emit(project, "--fresh") == 0
    assert [lane.seconds for lane in lanes(project).values()] == [(0.8, 0.8), (21,)]


def test_a_lanes_steps_are_balanced_together(repo):
    steps = "[lanes.ci]\nshards = 2\nsteps = [{name = 'all'}, {name = 'again', paths = ['test_a.py']}]\n"
    repo.write({"testgen.toml": steps, **{f"test_{name}.py": plain_tests(5) for name in "abc"}})
    emit(repo)
    assert lanes(repo)["ci"].assignment.units == {"test_a.py": 0, "test_b.py": 1, "test_c.py": 1}


def test_a_time_in_place_of_a_count(repo):
    repo.write({"test_a.py": plain_tests(10), "d.json": json.dumps({f"test_a.py::test_{n}": 4 for n in range(10)})})
    for seconds, count in ((40, 1), (20, 2), (11, 5), (1, 10)):
        emit(repo, "--durations=d.json", f"--shard-seconds={seconds}")
        assert lanes(repo)["all"].assignment.shards == count


def test_timings_from_another_rootdir_get_a_warning(project, capsys):
    project.write({"d.json": json.dumps({f"test_plain.py::test_{n}": 1 for n in range(12)})})
    project.write({"j.xml": '<testsuite><testcase classname="test_plain" name="test_0" time="1"/></testsuite>'})
    for file in ("d.json", "j.xml"):
        assert emit(project, "--durations", file) == 0
        assert "another rootdir" in capsys.readouterr().err


def test_a_pin_must_be_below_the_count_of_the_lanes_that_have_its_tests(project, capsys):
    project.write({"testgen.toml": LANES + "    [sharding.pins]\n    'tests\\test_plain.py::test_1' = 1\n"})
    assert emit(project) == 0
    assert lanes(project)["cpu"].assignment.shard_of("tests/test_plain.py::test_11") == 1
    assert emit(project, "--shards=1") == 2
    assert "'tests/test_plain.py::test_1' is pinned to shard 1, but lane 'cpu' has 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (
            "tests/test_ops.py",
            "def test_pool",
            "@pytest.mark.gpu\ndef test_pool",
            "leave lane 'cpu':\n  tests/test_ops.py::test_pool\n"
            "error: tests that enter lane 'gpu':\n  tests/test_ops.py::test_pool\n",
        ),
        (
            "tests/test_ops.py",
            '"vulkan"',
            'pytest.param("vulkan", marks=pytest.mark.gpu)',
            "enter lane 'gpu':\n  tests/test_ops.py::test_conv[vulkan]\n",
        ),
        (
            "tests/test_gpu.py",
            "def test_1",
            "@pytest.mark.skip\ndef test_1",
            "leave lane 'gpu':\n  tests/test_gpu.py::test_1 (now skipped)\n",
        ),
        ("testgen.toml", "shards = 2", "shards = 3", "the configuration of lane 'cpu' changed: shards\n"),
        ("testgen.toml", "gpus = 1", "gpus = 2", "the configuration of lane 'gpu' changed: devices\n"),
    ],
)
def test_check_fails_when_a_lane_changes(project, capsys, path, old, new, expected):
    emit(project)
    before = (project.root / "testgen-manifest.json").read_bytes()
    assert emit(project, "--check", "--strict") == 0
    edit(project, path, old, new)
    assert emit(project, "--check") == 1
    assert expected in capsys.readouterr().out
    assert (project.root / "testgen-manifest.json").read_bytes() == before


def test_check_only_notes_new_and_removed_tests(project, capsys):
    emit(project)
    edit(project, "tests/test_gpu.py", "test_1", "test_new")
    assert emit(project, "--check") == 0
    out = capsys.readouterr().out
    assert "note: new tests:\n  tests/test_gpu.py::test_new (runs in gpu)" in out
    assert "note: removed tests:\n  tests/test_gpu.py::test_1" in out
    assert emit(project, "--check", "--strict") == 1


def test_check_remembers_the_paths_and_the_count_and_reads_a_windows_checkout(repo):
    repo.write({"a/test_a.py": plain_tests(4), "b/test_b.py": plain_tests(4)})
    assert emit(repo, "--check") == 1
    emit(repo, "a", "--shards=2")
    path = repo.root / "testgen-manifest.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert emit(repo, "--check", "--strict") == 0
    assert emit(repo, "--check", "--shards=3") == 1


def test_a_merge_conflict_is_replanned_but_a_newer_manifest_is_kept(project, capsys):
    project.write({"testgen-manifest.json": "<<<<<<< HEAD\n"})
    assert emit(project, "--check") == 2
    assert emit(project) == 0
    project.write({"testgen-manifest.json": '{"version": 2}'})
    assert emit(project) == 2
    assert "version 2" in capsys.readouterr().err


@pytest.fixture
def committed(project):
    emit(project)
    project.write({".gitignore": "__pycache__\n*.since.json\n"})
    project.git("init", "-q")
    project.git("add", ".")
    project.git("commit", "-qm", "start")
    return project


def jobs(capsys):
    return [(job["lane"], job["shard"], job["gpu"]) for job in json.loads(capsys.readouterr().out)["include"]]


def test_the_matrix_honours_when_changed(committed, capsys):
    cpu = [("cpu", 0, False), ("cpu", 1, False)]
    emit(committed, "--check", "--matrix", "--changed-since=HEAD")
    assert jobs(capsys) == cpu
    committed.write({"kernels/conv.cu": ""})
    emit(committed, "--check", "--matrix", "--changed-since=HEAD")
    assert jobs(capsys) == [*cpu, ("gpu", 0, True)]


def test_since_plans_what_the_change_reaches_with_its_group(committed, capsys):
    group = '\nkeep-together = [["tests/test_ops.py::test_double", "tests/test_plain.py::test_3"]]\nshards = 2'
    edit(committed, "testgen.toml", "\nshards = 2", group)
    committed.git("commit", "-qam", "group")
    edit(committed, "lib.py", "2 * x", "x + x")
    assert emit(committed, "--since=HEAD") == 0
    assert "lane gpu: can be skipped" in capsys.readouterr().err
    assert lanes(committed, "testgen-manifest.since.json")["cpu"].assignment.shards == 1
    assert committed.git("status", "--short") == " M lib.py\n"
    committed.write({"tests/test_gpu.py": plain_tests(1, "test_later")})
    assert each_shard(committed, 2, "--testgen-manifest=testgen-manifest.since.json", "--testgen-lane=cpu") == [
        ["tests/test_gpu.py::test_later_0", "tests/test_ops.py::test_double", "tests/test_plain.py::test_3"],
        [],
    ]


def test_a_file_that_cannot_be_analysed_is_planned_from_its_timings(repo):
    timings = {f"test_bad.py::test_{n}[x]": 5 for n in range(4)}
    repo.write({"test_bad.py": "def (", "d.json": json.dumps(timings)})
    assert emit(repo, "--shards=2", "--durations=d.json") == 0
    assert sorted(map(lanes(repo)["all"].assignment.shard_of, timings)) == [0, 0, 1, 1]


def test_a_file_that_no_run_collected_does_not_unbalance_a_well_timed_suite(repo):
    timings = {f"test_{name}.py::test_{n}": 0.001 if n else 10 for name in "abcd" for n in range(50)}
    repo.write({f"test_{name}.py": plain_tests(50) for name in "abcd"} | {"test_optional.py": plain_tests(20)})
    emit(repo.write({"d.json": json.dumps(timings)}), "--shards=4", "--durations=d.json")
    assert max(lanes(repo)["all"].seconds) < 10.1
