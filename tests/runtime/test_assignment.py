import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testgen.runtime.assignment import Assignment
from testgen.runtime.ids import clean_id, enclosing_ids, file_of


def test_the_most_specific_unit_decides_after_a_pin():
    units = {"a.py": 0, "a.py::C": 1, "a.py::C::test_x": 2, "a.py::C::test_x[1]": 3}
    assignment = Assignment(5, units, {"a.py::C::test_p": 4})
    ids = ["a.py::test_new", "a.py::C::test_new", "a.py::C::test_x[new]", "a.py::C::test_x[1]", "a.py::C::test_pin"]
    assert [assignment.shard_of(node_id) for node_id in ids] == [0, 1, 2, 3, 4]


def test_the_hash_ignores_parameters():
    assert len({Assignment(16).shard_of(f"a.py::test_x[{n}::{n}]") for n in range(50)}) == 1
    assert len({Assignment(4).shard_of(f"a.py::test_{n}") for n in range(50)}) == 4


def test_md5_takes_a_pin_then_the_last_place_in_the_slow_list_then_the_whole_id():
    slow = ("a.py::test_x", "a.py::test_y", "p.py::test_z", "a.py::test_w", "a.py::test_x")
    assignment = Assignment(3, pins={"p.py": 0}, md5=True, slow=slow)
    assert [assignment.shard_of(node_id) for node_id in slow] == [1, 1, 0, 0, 1]
    for node_id in (f"a.py::test_x[{n}]" for n in range(20)):
        assert assignment.shard_of(node_id) == int(hashlib.md5(node_id.encode()).hexdigest(), 16) % 3


IDS = st.builds(
    "{}.py::{}test_{}{}".format,
    *map(st.sampled_from, (["a", "d/b"], ["", "C::"], ["x", "y"], ["", "[1]", "[a::b]"])),
)
SHARDS = st.integers(0, 3)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    units=st.dictionaries(IDS.flatmap(lambda node_id: st.sampled_from(list(enclosing_ids(node_id)))), SHARDS),
    pins=st.dictionaries(st.builds(lambda node_id, end: node_id[:end], IDS, st.integers(1, 20)), SHARDS, max_size=3),
    node_id=IDS,
    md5=st.booleans(),
)
def test_a_tests_shard_always_imports_its_file(units, pins, node_id, md5):
    assignment = Assignment(4, units, pins, md5=md5)
    assert assignment.shard_of(node_id) in assignment.importers(file_of(node_id))


def test_brackets_in_a_path_and_colons_in_parameters():
    assert list(enclosing_ids("a[1]/b.py::C::t[x::y]")) == [
        "a[1]/b.py::C::t[x::y]",
        "a[1]/b.py::C::t",
        "a[1]/b.py::C",
        "a[1]/b.py",
    ]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(r" .\tests\a.py::t[a\nb] ", r"tests/a.py::t[a\nb]"), ("é.py::test_é[é]", r"é.py::test_é[\xe9]")],
)
def test_ids_as_people_type_them(typed, meant):
    assert clean_id(typed) == meant
