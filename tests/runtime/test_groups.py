from testgen.model import Mark
from testgen.runtime.assignment import Assignment
from testgen.runtime.groups import Member, find_groups


def dependency(**options):
    return [Mark("dependency", kwargs=tuple(options.items()))]


def groups(marked, **rules):
    ids = list(marked)
    found = find_groups([Member(*entry) for entry in marked.items()], Assignment(2, **rules))
    return sorted([ids[position] for position in group.members] for group in found if group.members[1:])


def test_separate_chains_of_dependencies_are_separate_groups():
    assert groups(
        {
            "a.py::test_1": dependency(name="first"),
            "a.py::test_2": dependency(depends=["first"]),
            "a.py::C::test_3": [],
            "a.py::C::test_4": dependency(depends=["test_3"], scope="class"),
            "b.py::test_5": dependency(depends=["d.py::test_9"], scope="session"),
            "c.py::test_6": dependency(name="first"),
            "c.py::test_7": dependency(depends=["first"]),
            "c.py::test_8": [],
            "d.py::test_9": dependency(),
        }
    ) == [
        ["a.py::C::test_3", "a.py::C::test_4"],
        ["a.py::test_1", "a.py::test_2"],
        ["b.py::test_5", "d.py::test_9"],
        ["c.py::test_6", "c.py::test_7"],
    ]


def test_dependencies_that_cannot_be_read_join_the_files_marked_tests():
    for marks in (dependency(), dependency(depends=...)):
        marked = {"a.py::test_1": dependency(), "a.py::test_2": marks, "a.py::test_3": []}
        assert groups(marked) == [["a.py::test_1", "a.py::test_2"]]


def test_groups_that_share_a_test_are_one():
    marked = {
        "a.py::test_1": [Mark("xdist_group", ("db",))],
        "b.py::test_2": [Mark("xdist_group", kwargs=(("name", "db"),))],
        "b.py::test_3": [],
        "c.py::test_4": [],
        "c.py::test_5": [],
        "d.py::test_6": [Mark("xdist_group", ("other",))],
    }
    assert groups(marked, keep_together=(("b.py", "c.py::test_4"),), pins={"c.py": 1}) == [list(marked)[:5]]
