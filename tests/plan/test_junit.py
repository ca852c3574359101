import pytest

from planned_project import collected, lean_pytest
from testgen.errors import UserError
from testgen.plan.junit import NodeIds, junit_name, read_junit


def test_names_reruns_and_outcomes_of_a_real_run(repo):
    source = """
        import pytest, time
        tries = []
        @pytest.fixture
        def broken():
            yield
            raise ValueError
        class TestA:
            class TestB:
                @pytest.mark.parametrize("x", ["a::b", "c.d", "[", "é", "me@host"])
                def test_ids(self, x): pass
        @pytest.mark.flaky(reruns=1)
        def test_flaky():
            tries.append(1)
            time.sleep(0.5 * (len(tries) == 1))
            assert len(tries) == 2
        def test_twice_wrong(broken): assert False
        @pytest.mark.skip
        def test_skipped(): pass
        @pytest.mark.xfail
        def test_expected(): assert False
    """
    repo.write({"v1.2/test_a.py": source})
    lean_pytest(repo, "-p", "rerunfailures", "--junitxml=j.xml", "--junit-prefix=py3.cpu")
    ids = collected(repo)
    names = NodeIds(ids)
    [run] = read_junit(repo.root / "j.xml")
    results = {names.find(result.classname, result.name): result for result in run.results}
    assert list(results) == ids
    assert [(result.outcome, result.tries) for result in run.results[5:]] == [
        ("passed", 2),
        ("failed", 1),
        ("skipped", 1),
        ("passed", 1),
    ]
    assert run.results[7].reason == "unconditional skip"
    assert run.results[5].seconds < 0.5
    assert [junit_name(node) for node in ids] == [(r.classname.removeprefix("py3.cpu."), r.name) for r in run.results]


def test_unknown_tests_of_a_known_file_and_colliding_paths():
    names = NodeIds(["v1.2/test_a.py::test_x", "v1/2/test_a.py::test_x", "lib.py"])
    assert names.find_all("v1.2.test_a", "test_x[1]") == ["v1.2/test_a.py::test_x[1]", "v1/2/test_a.py::test_x[1]"]
    assert names.find("lib.TestMade", "test_y") == "lib.py::TestMade::test_y"
    assert names.find("", "lib") == "lib.py"  # a module that skipped, or did not import
    assert names.find("other", "test_x") is None


def test_an_xdist_group_is_not_part_of_a_name(tmp_path):
    cases = '<testcase name="t[a@b]@db"/><testcase name="u@db"/><testcase name="v[a@b]"/>'
    (tmp_path / "j.xml").write_text(f"<testsuite>{cases}</testsuite>", encoding="utf-16")
    assert [result.name for result in read_junit(tmp_path / "j.xml")[0].results] == ["t[a@b]", "u", "v[a@b]"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY x "y">]><testsuite name="&x;"/>', "DOCTYPE"),
        ("<testsuite><testcase", "is not JUnit XML"),
        ("<coverage/>", "starts with <coverage>"),
        ('<testsuite><testcase time="nan"/></testsuite>', "not a number of seconds"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "j.xml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_junit(tmp_path / "j.xml")
