import pytest

TESTS = """
    import pytest
    import somewhere

    class TestOps:
        def test_eig(self): pass
        def test_eigh(self): pass
        def test_sum_rows(self): pass
        def test_sum_columns(self): pass

    @pytest.mark.parametrize("size", [1, 2])
    def test_sized(size): pass

    @pytest.mark.parametrize("name", somewhere.names())
    def test_named(name): pass
"""
CONFIGURED = """
    [conftest]
    backend = { variable = "BACKEND" }
    backends.slow.exclusions = ["excluded.txt"]
"""
HOOK = """
    import pytest

    def pytest_collection_modifyitems(items):
        with open("excluded.txt") as stream:
            excluded = [line.strip() for line in stream if line.strip()]
        for item in items:
            if any(entry in item.nodeid for entry in excluded):
                item.add_marker(pytest.mark.skip)
"""


def complaints(project, *args):
    project.write({"tests/test_a.py": TESTS})
    findings = project.report("--select", "stale-test-reference", *args)["findings"]
    return [(finding["path"], finding["line"], finding["message"]) for finding in findings]


@pytest.mark.parametrize("source", [{"testgen.toml": CONFIGURED}, {"conftest.py": HOOK}], ids=["settings", "hook"])
def test_exclusions(project, source):
    project.write(
        {**source, "excluded.txt": b"\xef\xbb\xbfTestOps::test_eig\r\n\r\ntest_gone\r\ntest_sized\r\ntest_sized\r\n"}
    )
    assert complaints(project) == [
        ("excluded.txt", 1, "the exclusion 'TestOps::test_eig' matches TestOps::test_eigh by accident"),
        ("excluded.txt", 3, "the exclusion 'test_gone' matches no test"),
        ("excluded.txt", 5, "the exclusion 'test_sized' is listed twice"),
    ]


def test_entries_that_mean_what_they_match(project):
    entries = "TestOps::test_sum\ntest_sum_\ntest_eig\ntest_eigh\ntest_sized[2]\ntest_named[any]\ntests\\test_a.py\n"
    assert complaints(project.write({"testgen.toml": CONFIGURED, "excluded.txt": entries})) == []


def test_a_file_that_a_hook_reads_need_not_be_a_list_of_tests(project):
    assert complaints(project.write({"conftest.py": HOOK, "excluded.txt": "numpy\npytest\n"})) == []


def test_pins_groups_and_slow_lists(project):
    settings = """
        [sharding]
        pins = { "tests/test_a.py::TestOps::test_eig" = 0, "tests/test_" = 1 }
        keep-together = ["tests/test_b.py"]
        slow = [
          "tests/test_a.py::test_sized",
          "tests/test_a.py::test_sized[3]",
          "tests/test_a.py::test_size",
          "tests/test_a.py::test_sized",
        ]
    """
    assert [found[1:] for found in complaints(project.write({"testgen.toml": settings}))] == [
        (2, "the pin 'tests/test_a.py::TestOps::test_eig' matches TestOps::test_eigh by accident"),
        (3, "the keep-together entry 'tests/test_b.py' matches no test"),
        (6, "the slow-list entry 'tests/test_a.py::test_sized[3]' matches no test"),
        (7, "the slow-list entry 'tests/test_a.py::test_size' matches no test"),
        (8, "the slow-list entry 'tests/test_a.py::test_sized' is listed twice"),
    ]


def test_a_list_of_ids_in_a_conftest(project):
    conftest = """
        SLOW = [
            "tests/test_a.py::test_sized[1]",
            "tests/test_old.py::test_sized",
            "tests/test_a.py::test_sized[1]",
        ]

        def pytest_collection_modifyitems(items):
            items.sort(key=lambda item: item.nodeid in SLOW)
    """
    assert complaints(project.write({"conftest.py": conftest})) == [
        ("conftest.py", 3, "the listed id 'tests/test_old.py::test_sized' matches no test"),
        ("conftest.py", 4, "the listed id 'tests/test_a.py::test_sized[1]' is listed twice"),
    ]


@pytest.mark.parametrize(
    ("live", "dead"),
    [
        ("tests/test_a.py::test_sized[1] SKIP (ticket 1)", "tests/test_a.py::test_sized[9] SKIP (ticket 2)"),
        ("full:H100/tests/test_a.py::test_sized", "full:H100/tests/test_a.py::test_gone"),
        ("tests/test_a.py::TestOps::test_s*_rows", "tests/test_b.py::test_sized"),
        ("tests.test_a.TestOps.test_eigh", "tests/test_a.py::TestOps::test_gone"),
    ],
)
def test_a_line_that_a_hook_could_read_as_matching_is_left(project, live, dead):
    project.write({"conftest.py": HOOK, "excluded.txt": f"{live}\n{dead}\ntests/test_a.py::test_named\n"})
    assert [line for _, line, _ in complaints(project)] == [2]


def test_a_hook_that_compares_whole_ids_matches_nothing_by_accident(project):
    hook = HOOK.replace("entry in item.nodeid", "entry == item.nodeid")
    project.write({"conftest.py": hook, "excluded.txt": "tests/test_a.py::TestOps::test_eig\n"})
    assert complaints(project) == []


def test_entries_for_items_that_are_no_python_tests(project):
    entries = ["demo.ipynb", "demo.ipynb::Cell 0", "lib.py::lib.f", "tests/test_a.py::ruff", "gone.ipynb::Cell"]
    project.write({"testgen.toml": f"sharding.keep-together = {entries}", "demo.ipynb": "{}", "lib.py": ""})
    assert [message.split("'")[1] for *_, message in complaints(project)] == entries[-1:]


def test_an_entry_for_a_test_outside_the_linted_paths_is_not_stale(project):
    project.write({"testgen.toml": CONFIGURED, "other/test_b.py": "def test_elsewhere(): pass\n"})
    project.write({"excluded.txt": "test_elsewhere\ntest_gone\n"})
    assert complaints(project, "tests") == [("excluded.txt", 2, "the exclusion 'test_gone' matches no test")]
    assert complaints(project, "tests/test_a.py") == []
