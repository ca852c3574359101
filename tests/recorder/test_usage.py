import re

import pytest

LIBRARY = """
    import functools
    def plain(): return 1
    def other(): return 2
    def at_import(): return 3
    def outer():
        def inner():
            return [n for n in range(2)]
        return lambda: inner()
    def numbers():
        while True: yield 1
    class Box:
        class Lid:
            @property
            def size(self): return 4
"""


def used(run):
    """By test name, the parts of the library and the data."""
    return {
        case.id.rpartition("::")[2]: {name.removeprefix("lib.py::") for name in case.used if "test_a.py" not in name}
        for case in run.cases
    }


def untraced(run):
    return {case.id.rpartition("::")[2] for case in run.cases if not case.traced}


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n", "1"], ["-p", "pytest_cov", "--cov=lib"]])
def test_each_case_has_what_it_used(record, options):
    tests = """
        import os, lib
        CLOSURE, NUMBERS = lib.outer(), lib.numbers()
        next(NUMBERS)
        def test_first(): lib.plain()
        def test_again(): lib.plain(), lib.Box.Lid().size
        def test_nested(): CLOSURE(), next(NUMBERS)
        def test_data(tmp_path):
            open("data/table.csv").close(), os.listdir("data"), (tmp_path / "out").write_text("")
    """
    run = record({"lib.py": LIBRARY, "test_a.py": tests, "data/table.csv": ""}, *options)
    assert used(run) == {
        "test_first": {"plain"},
        "test_again": {"plain", "Box::Lid::size"},
        "test_nested": {"outer", "outer::<inner>", "numbers"},
        "test_data": {"data/table.csv", "data/"},
    }
    assert all(case.complete for case in run.cases)
    assert set(run.loading["test_a.py"]) == {"lib.py::outer", "lib.py::numbers"}
    if "--cov=lib" in options:
        assert re.search(r"lib.py +\d+ +0 +100%", record.done.stdout)


def test_what_ran_once_for_many_counts_for_each(record):
    tests = """
        import unittest, pytest, lib
        @pytest.fixture(scope="session")
        def inner(): lib.plain()
        @pytest.fixture(scope="module")
        def shared(inner): pass
        def test_first(shared): pass
        def test_second(shared): pass
        def test_by_name(request): request.getfixturevalue("inner")
        def test_neither(): pass
        def test_imports(): import late
        class TestCase(unittest.TestCase):
            @classmethod
            def setUpClass(cls): lib.other()
            def test_one(self): pass
            def test_two(self): pass
    """
    conftest = "import lib\ndef pytest_configure(): lib.outer()"
    files = {"lib.py": LIBRARY, "late.py": "import lib\nlib.at_import()", "conftest.py": conftest, "test_a.py": tests}
    run = record(files)
    assert used(run) == {
        **{name: {"plain"} for name in ("test_first", "test_second", "test_by_name")},
        **{name: {"other"} for name in ("test_one", "test_two")},
        "test_neither": set(),
        "test_imports": {"at_import"},
    }
    assert run.loading["late.py"] == ("lib.py::at_import",)
    assert set(run.session) == {"conftest.py::pytest_configure", "lib.py::outer"}


def test_what_the_repositorys_hooks_and_lazy_parameters_run_is_seen(record):
    conftest = """
        import lib
        def pytest_collection_modifyitems(): lib.other()
        def pytest_runtest_makereport(): lib.plain()
    """
    tests = "import lib, pytest\n@pytest.mark.parametrize('x', [0], ids=lambda x: lib.at_import())\ndef test_a(x): 0"
    run = record({"lib.py": LIBRARY, "one/two/conftest.py": conftest, "one/two/test_a.py": tests})
    assert "lib.py::other" in run.session
    assert "lib.py::at_import" in run.loading["one/two/test_a.py"]
    assert "lib.py::plain" in run.cases[0].used


def test_threads_are_followed_and_other_processes_are_owned_up_to(record):
    tests = """
        import multiprocessing, os, subprocess, sys, threading, lib
        from concurrent.futures import ThreadPoolExecutor
        POOL, SERVERS = ThreadPoolExecutor(1), []
        def test_thread(): POOL.submit(lib.plain).result()
        def test_same_thread(): POOL.submit(lib.plain).result()
        def test_subprocess(): subprocess.run([sys.executable, "-c", "pass"])
        def test_plain_tool(): subprocess.run(["cat", "pytest.ini"])
        def test_starts_server(): SERVERS.append(subprocess.Popen(["sh"], stdin=subprocess.PIPE))
        def test_stops_server(): SERVERS[0].communicate()
        def test_spawn():
            process = multiprocessing.get_context("spawn").Process(target=os.getpid)
            process.start(), process.join()
        def test_last(): pass
    """
    run = record({"lib.py": LIBRARY, "test_a.py": tests})
    assert used(run)["test_thread"] == used(run)["test_same_thread"] == {"plain"}
    assert used(run)["test_plain_tool"] == {"pytest.ini"}
    assert untraced(run) == {"test_subprocess", "test_starts_server", "test_stops_server", "test_spawn"}


def test_a_test_that_profiles_is_traced_or_says_that_it_is_not(record):
    tests = """
        import cProfile, lib
        def test_profiles(): cProfile.Profile().runcall(lib.plain)
        def test_next(): lib.other()
    """
    run = record({"lib.py": LIBRARY, "test_a.py": tests})
    assert untraced(run) == {"test_profiles"} or used(run)["test_profiles"] == {"plain"}
    assert (used(run)["test_next"], run.cases[1].complete) == ({"other"}, True)


def test_an_installed_copy_counts_as_its_source(record):
    files = {f"{place}/pkg/__init__.py": LIBRARY for place in ("src", "installed")}
    run = record({**files, "test_a.py": "import pkg\ndef test_a(): pkg.plain()"}, env={"PYTHONPATH": "installed"})
    assert used(run) == {"test_a": {"src/pkg/__init__.py::plain"}}


def test_a_warning_at_import_is_still_blamed_on_the_importer(record):
    tests = """
        import pytest
        def test_a():
            with pytest.warns() as caught: import old
            assert caught[0].filename == __file__
    """
    run = record({"old.py": "import warnings\nwarnings.warn('old', stacklevel=2)", "test_a.py": tests})
    assert run.cases[0].complete


def test_an_extension_module_in_place_of_a_source_is_noted(record):
    tests = """
        import importlib.machinery, os, sys, types
        def test_compiled():
            module = sys.modules["lib"] = types.ModuleType("lib")
            module.__file__ = os.path.abspath("lib" + importlib.machinery.EXTENSION_SUFFIXES[0])
    """
    assert record({"lib.py": LIBRARY, "test_a.py": tests}).compiled == ("lib.py",)
