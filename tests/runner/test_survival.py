"""Hangs, crashes and odd ids."""

import shlex

import pytest

ROUGH = """
    import ctypes, os, pathlib, subprocess, time, pytest

    def test_pass(): pass

    def test_fail():
        print("some \\x1b[0m output")
        assert 1 == 2, "<b>&"

    def test_skip(): pytest.skip("no board")

    def test_flaky():
        if not os.path.exists("tried"):
            pathlib.Path("tried").touch()
            assert False

    def test_hang():
        subprocess.Popen(["sleep", "600"])
        subprocess.Popen(["sleep", "601"], start_new_session=True, env={})
        subprocess.run("sleep 602 &", shell=True, start_new_session=True)
        time.sleep(600)

    def test_segfault():
        os.write(2, b"driver: last words")
        ctypes.string_at(0)

    def test_exit(): os._exit(0)

    @pytest.mark.parametrize("text", ["a b", "[x]", "é::ü"])
    def test_id(text): pass
"""


@pytest.mark.parametrize("options", ["--isolate test", "--isolate none", "--isolate test --fork-server --jobs 3"])
def test_each_test_gets_one_correct_result_and_no_process_is_left(run, survivors, options):
    ran = run(*options.split(), "--timeout", 1.5, "--reruns", 1, files={"test_rough.py": ROUGH})
    assert ran.outcomes == {
        "test_pass": "passed",
        "test_fail": "failed",
        "test_skip": "pytest.skip",
        "test_flaky": "flaky",
        "test_hang": "timed out",
        "test_segfault": "crashed",
        "test_exit": "crashed",
        "test_id[a b]": "passed",
        "test_id[[x]]": "passed",
        r"test_id[\xe9::\xfc]": "passed",
    }
    assert ran.status == 1
    assert survivors() == []
    assert "line 20 in test_hang" in ran.out
    assert "driver: last words" in ran.out
    assert "4 passed, 1 flaky, 1 skipped, 1 failed, 2 crashed, 1 timed out" in ran.out
    assert ran.started.count("test_pass") == 1
    assert ran.started.count("test_segfault") == 2
    suite = ran.xml.find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["10", "4", "0", "1"]


def test_files_that_fail_in_collection_cost_only_themselves(run, survivors):
    files = {
        "test_a.py": "import absent",
        "test_b.py": "import os; os.abort()",
        "test_c.py": "import sys; sys.exit(0)",
        "test_d.py": "import pytest; pytest.skip('no board', allow_module_level=True)",
        "test_e.py": "def test_fine(): pass",
        "zone/conftest.py": "import os; os._exit(0)",
        "zone/test_f.py": "def test_lost(): pass",
    }
    ran = run("--", "--doctest-modules", files=files)  # so that each file has two collectors
    outcomes = ran.outcomes
    assert outcomes.pop("test_c") in ("crashed", "error")  # pytest 8 catches it
    assert outcomes == {
        "test_a": "error",
        "test_b": "crashed",
        "test_d": "pytest.skip",
        "test_fine": "passed",
        "zone": "crashed",
    }
    assert "No module named 'absent'" in ran.out
    assert ran.status == 1


def test_hang_at_import_shows_its_stack(run):
    files = {"test_a.py": "import time\ntime.sleep(600)", "test_b.py": "def test_fine(): pass"}
    ran = run(files=files, config="run.startup-timeout = 8")
    assert ran.outcomes == {"test_a": "timed out", "test_fine": "passed"}
    assert 'test_a.py", line 2' in ran.out


@pytest.mark.parametrize("isolation", ["test", "file"])
def test_crash_at_exit_fails_the_test_that_causes_it(run, isolation):
    source = """
        import atexit, os
        def test_a(): pass
        def test_b(): atexit.register(os.abort)
        def test_c(): pass
    """
    ran = run("--isolate", isolation, "--fork-server", files={"test_exit.py": source})
    assert ran.outcomes == {"test_a": "passed", "test_b": "crashed", "test_c": "passed"}
    assert ran.status == 1


def test_crash_at_exit_that_no_one_test_causes_fails_the_file(run):
    source = """
        import atexit, os
        seen = []
        atexit.register(lambda: len(seen) == 2 and os._exit(3))
        def test_a(): seen.append(1)
        def test_b(): seen.append(2)
    """
    ran = run("--fork-server", files={"test_exit.py": source})
    assert ran.outcomes == {"test_a": "passed", "test_b": "passed", "test_exit": "crashed"}
    assert "exited with status 3" in ran.out


def test_status_0_proves_nothing(run):
    files = {
        "test_a.py": "import pytest\ndef test_quits(): pytest.exit('bye', returncode=0)\ndef test_next(): pass",
        "test_b.py": "import os\nif os.path.exists('listed'): os._exit(0)\nopen('listed', 'w')\ndef test_b(): pass",
    }
    ran = run(files=files)
    assert ran.outcomes == {"test_quits": "crashed", "test_next": "passed", "test_b": "crashed"}


def test_outcomes_are_those_of_pytest(run):
    source = """
        import unittest, pytest

        @pytest.fixture
        def broken(): raise OSError("no device")

        @pytest.fixture
        def messy():
            yield
            raise OSError("stuck")

        def test_setup(broken): pass
        def test_teardown(messy): pass
        def test_both(messy): assert 0

        @pytest.mark.xfail(reason="known")
        def test_xfail(): assert 0

        @pytest.mark.xfail(strict=True)
        def test_xpass(): pass

        def test_property(record_property): record_property("board", 7)

        class Parts(unittest.TestCase):
            def test_subtests(self):
                for number in range(2):
                    with self.subTest(number):
                        self.assertEqual(number, 1)
    """
    ran = run(files={"test_a.py": source})
    assert ran.outcomes == {
        "test_setup": "error",
        "test_teardown": "error",
        "test_both": "failed",
        "test_xfail": "pytest.xfail",
        "test_xpass": "failed",
        "test_property": "passed",
        "test_subtests": "failed",
    }
    assert ran.xml.find(".//testcase[@name='test_property']/properties/property").attrib == {
        "name": "board",
        "value": "7",
    }
    assert ran.xml.find(".//testcase[@name='test_subtests']").get("classname") == "test_a.Parts"


def test_ids_that_pytest_cannot_take_as_arguments(run):
    source = """
        import os, pytest

        @pytest.mark.parametrize("text", [os.urandom(4).hex(), "x" * 140_000], ids=[os.urandom(4).hex(), None])
        def test_random(text):
            open("lengths", "a").write(f"{len(text)} ")

        class Box:
            def __init__(self, name): self.name = name

        @pytest.mark.parametrize("box", map(Box, set("abcd")))
        def test_from_set(box):
            open("letters", "a").write(box.name)
    """
    ran = run("./-x[1]/test_a.py", "--isolate", "test", files={"-x[1]/test_a.py": source})
    assert list(ran.outcomes.values()) == ["passed"] * 6
    with open("lengths") as lengths, open("letters") as letters:
        assert (lengths.read(), sorted(letters.read())) == ("8 140000 ", list("abcd"))


def test_summary_names_a_log_and_a_command_that_reproduces(run, repo, monkeypatch):
    source = """
        import os, pytest

        @pytest.mark.parametrize("text", ["it's </pre> [é]", "fine"])
        def test_a(text):
            print("from the test")
            assert text == "fine" or os.path.exists("fixed")
    """
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page := repo.root / "page.md"))
    ran = run(files={"sub/test_a.py": source})
    command, log = (ran.out.split(f"    {label}: ")[1].splitlines()[0] for label in ("reproduce", "log"))
    assert "from the test" in (repo.root / log).read_text()
    assert page.read_text().count("</pre>") == 1
    assert "it's &lt;/pre&gt;" in page.read_text()

    again = run(*shlex.split(command)[2:])
    assert (again.status, again.started) == (1, [r"test_a[it's </pre> [\xe9]]"])
    assert run(*shlex.split(command)[2:], files={"fixed": ""}).status == 0
    assert not (repo.root / log).exists()


def test_xdist_workers_that_hang_or_crash(run, survivors):
    source = """
        import os, time, pytest
        def test_hang(): time.sleep(600)
        def test_crash(): os.abort()

        @pytest.mark.parametrize("n", range(3))
        def test_fine(n): pass

        @pytest.mark.xdist_group("pair")
        @pytest.mark.parametrize("n", range(2))
        def test_pair(n): assert "PYTEST_XDIST_WORKER" not in os.environ
    """
    ran = run("--isolate", "none", "--timeout", 2, "--", "-p", "xdist", "-n", 2, files={"test_a.py": source})
    passed = dict.fromkeys(["test_fine[0]", "test_fine[1]", "test_fine[2]", "test_pair[0]", "test_pair[1]"], "passed")
    assert ran.outcomes == {"test_hang": "timed out", "test_crash": "crashed", **passed}
    assert "line 2 in test_hang" in ran.out
    assert "PYTEST_XDIST_WORKER" in ran.trace[0]["env"]
    assert survivors() == []
