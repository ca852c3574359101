import json

import pytest

from testgen.errors import UserError
from testgen.model import Device
from testgen.records.runs import Ending, Invocation, RecordedCase, Run
from testgen.records.storage import read_records, write_record

NAMES = tuple(f"lib.py::f{number}" for number in range(6))
RUN = Run(
    commit="c0ffee",
    edited={"lib.py": "0123456789abcdef", "gone.py": None},
    started=20.0,
    invocation=Invocation(("-m", "gpu", "tests"), paths=("tests",), select="gpu", env={"BACKEND": "jäx"}),
    lane="gpu",
    shard=1,
    shards=2,
    devices=(Device("cuda", 2),),
    cases=(
        RecordedCase("test_a.py::test_all", Ending.PASSED, 0.5, NAMES, True),
        RecordedCase("test_a.py::test_some[x]", Ending.SKIPPED, 0.0, (*NAMES[:2], NAMES[4], "data/"), True, "no GPU"),
    ),
    loading={"test_a.py": NAMES[5:]},
    session=("conftest.py::pytest_configure",),
)


def test_the_runs_of_several_files_come_back_oldest_first(tmp_path):
    older = Run(started=10.0)
    write_record(tmp_path / "a", [RUN])
    write_record(tmp_path / "b", [older])
    assert read_records([tmp_path / "a", tmp_path / "b", tmp_path / "a"]) == [older, RUN]


def test_what_a_case_used_is_stored_as_ranges(tmp_path):
    write_record(tmp_path / "a", [RUN])
    cases = json.loads((tmp_path / "a").read_text())["runs"][0]["cases"]
    assert [case["used"] for case in cases] == ["0-5", "0-1,4,6"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "has version 2, and this testgen reads version 1"),
        ('"format":"testgen-record",', "", "is not a record"),
        ("]}]}", "", "is a damaged record"),
        ('"0-5"', '"0-99"', "past the last name"),
        ('"0-5"', '"0-5,0-5"', "out of order"),
        ('"passed"', '"won"', "the record is damaged"),
        ('"seconds":0.5', '"seconds":NaN', "'seconds' cannot be nan"),
        ('"commit":"c0ffee"', '"commit":7', "'commit' cannot be 7"),
        ('"lane":"gpu",', "", "'lane' is missing"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, old, new, message):
    path = tmp_path / "run.record"
    write_record(path, [RUN])
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match=f"run.record: .*{message}"):
        read_records([path])
