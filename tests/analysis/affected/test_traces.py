"""In this project the graph links every test to both methods, so whatever is left out is the record's doing."""

import pytest

SHAPE = """
LIMIT = 5


class Shape:
    def do(self, name):
        return getattr(self, name)()

    def area(self):
        return 1

    def edges(self):
        return 2
"""
TESTS = """
import os, subprocess, sys
import pytest
from pkg.shape import Shape


def test_area():
    assert Shape().do("area")


def test_edges():
    assert Shape().do("edges")
"""
LANES = "[lanes.slow]\n[lanes.fast]\n"


@pytest.fixture
def record(checkout):
    checkout.commit({"pkg/shape.py": SHAPE, "tests/test_shape.py": TESTS})

    def record(more="", *arguments):
        checkout.commit({"tests/test_shape.py": TESTS + more})
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        checkout.repo.pytest("-p", "testgen.pytest_plugin", "--testgen-record=main.record", *arguments, env=env)

    return record


def after_editing_area(checkout, *arguments):
    checkout.replace("pkg/shape.py", "return 1", "return 7")
    return checkout.affected("--record", "main.record", *arguments)


def test_a_body_selects_the_tests_that_ran_it(checkout, record):
    record()
    assert after_editing_area(checkout) == {"area"}
    assert checkout.affected() == {"area", "edges"}
    checkout.output("emit-manifest", "--since", "HEAD", "--record", "main.record")
    assert "test_edges" in (checkout.repo.root / "testgen-manifest.since.json").read_text().partition("left-out")[2]


def test_a_signature_is_left_to_the_graph(checkout, record):
    record()
    checkout.replace("pkg/shape.py", "area(self)", "area(self, unit=1)")
    assert checkout.affected("--record", "main.record") == {"area", "edges"}


def test_what_a_trace_does_not_show(checkout, record):
    record(
        """
def test_skipped():
    pytest.skip()
    Shape().do("area")
def test_failed():
    assert Shape().do("edges") == 0
def test_process():
    subprocess.run([sys.executable, "-c", ""]), Shape().do("edges")
def test_compiled():
    import inspect
    inspect.getsource(test_area), Shape().do("edges")
@pytest.mark.parametrize("name", ["edges", "area"])
def test_halved(name):
    Shape().do(name)
def test_unrelated():
    pytest.skip()
""",
        "--deselect=tests/test_shape.py::test_halved[area]",
    )
    assert after_editing_area(checkout) == {"area", "skipped", "failed", "process", "compiled", "halved"}


def test_results_that_are_kept(checkout, record):
    record(
        """
import functools
KEPT = {}
@functools.cache
def cached():
    return Shape().do("area")
def kept():
    if not KEPT:
        KEPT["area"] = cached()
    return KEPT["area"]
def test_first(): cached()
def test_hit(): cached()
def test_filling(): kept()
def test_served(): kept()
"""
    )
    assert after_editing_area(checkout) == {"area", "first", "hit", "filling", "served"}


def test_a_call_that_only_the_record_shows(checkout, record):
    record("def test_hidden():\n    import pydoc\n    pydoc.locate('_pkg.a.one'[1:])()\n")
    checkout.replace("pkg/a.py", "1", "7")
    assert checkout.affected("--record", "main.record") == {"one", "hidden"}


def test_commits_since_the_record_count_too(checkout, record):
    record()
    checkout.replace("pkg/shape.py", "return 2", "return self.area()")
    checkout.repo.git("commit", "-qam", "Call the other method")
    assert after_editing_area(checkout) == {"area", "edges"}


def test_files_that_were_edited_during_the_record_count_too(checkout, record):
    checkout.repo.write({"pkg/shape.py": SHAPE.replace("return 2", "return self.area()")})
    checkout.commit({})
    checkout.repo.write({"pkg/shape.py": SHAPE})
    checkout.repo.pytest("--testgen-record=main.record")
    checkout.repo.git("checkout", "pkg")
    assert after_editing_area(checkout) == {"area", "edges"}


@pytest.mark.parametrize("problem", ["out of date: uv.lock changed", "git does not have the record's commit"])
def test_a_record_that_cannot_be_used(checkout, record, problem):
    record()
    if "uv.lock" in problem:
        checkout.commit({"uv.lock": ""})
    else:
        checkout.replace("main.record", checkout.repo.git("rev-parse", "HEAD").strip(), "0" * 40)
    assert after_editing_area(checkout) == {"area", "edges"}
    assert problem in checkout.notes


def test_a_record_says_nothing_of_another_lane(checkout, record):
    checkout.commit({"testgen.toml": LANES})
    record("", "--testgen-lane=fast")
    assert after_editing_area(checkout, "--lane", "fast") == {"area"}
    assert checkout.affected("--record", "main.record") == {"area", "edges"}
    assert "selecting by the graph alone for slow" in checkout.notes


def test_a_project_that_pytest_imports_before_the_recorder_starts(checkout, record):
    plugin = """
        from pkg.shape import Shape
        AREA = Shape().do("area")
        def default(): return 1
        def pytest_addoption(parser): parser.addoption("--size", default=default())
    """
    checkout.commit({"plugin.py": plugin})
    record("", "-p", "plugin")
    everything = {"area", "edges", "one", "two"}
    assert after_editing_area(checkout) == everything
    checkout.repo.git("checkout", "pkg")
    checkout.replace("plugin.py", "return 1", "return 2")
    assert checkout.affected("--record", "main.record") == everything
    checkout.repo.git("checkout", "plugin.py")
    checkout.replace("pkg/shape.py", "return 2", "return 3")
    assert checkout.affected("--record", "main.record") == {"edges"}


@pytest.mark.parametrize(
    ("compiled", "expected"),
    [('"compiled":[]', set()), ('"compiled":["pkg/rare.py"]', {"maybe"}), ('"other":0', {"maybe"})],
)
def test_a_file_that_never_ran_selects_nothing_unless_it_may_be_compiled(checkout, record, compiled, expected):
    checkout.commit({"pkg/rare.py": "def rare():\n    return 1\n"})
    record("from pkg import rare\ndef test_maybe(wanted=False): wanted and rare.rare()\n")
    checkout.replace("main.record", '"compiled":[]', compiled)
    checkout.replace("pkg/rare.py", "1", "2")
    assert checkout.affected("--record", "main.record") == expected


def test_the_note_on_a_wide_selection_names_what_the_record_shows(checkout, record):
    record("AREA = Shape().do('area')\n" + "".join(f"def test_{n}(): Shape().do('edges')\n" for n in range(10)))
    after_editing_area(checkout)
    assert "selects 12 of 14 tests, 12 of them since it ran when tests/test_shape.py was imported" in checkout.notes
    checkout.repo.git("checkout", "pkg")
    checkout.replace("pkg/shape.py", "edges(self)", "edges(self, unit=1)")
    checkout.affected("--record", "main.record")
    assert "a record narrows only an edit to a function's body" in checkout.notes
    assert "--record" not in checkout.notes
