import json

import pytest

from testgen.cli.main import main

FILES = {
    "pytest.ini": "[pytest]\nmarkers = always_run\n",
    "pkg/__init__.py": "from pkg.a import one\nfrom pkg.b import two\n",
    "pkg/a.py": "def one():\n    return inner()\n\n\ndef inner():\n    return 1\n",
    "pkg/b.py": "def two():\n    return 2\n",
    "tests/test_a.py": "import pkg\n\n\ndef test_one():\n    assert pkg.one()\n",
    "tests/gpu/test_b.py": "import pkg\n\n\ndef test_two():\n    assert pkg.two()\n",
    "src/kernel.cu": "// kernel\n",
}
ONE, TWO = "tests/test_a.py::test_one", "tests/gpu/test_b.py::test_two"
NEW_A, NEW_B = {"pkg/a.py": FILES["pkg/a.py"].replace("1", "7")}, {"pkg/b.py": "def two():\n    return 7\n"}


@pytest.fixture
def commit(repo):
    def commit(files):
        repo.write(files)
        repo.git("add", "-A")
        repo.git("commit", "-qm", "Change")

    repo.git("init", "-q", "-b", "main")
    commit(FILES)
    return commit


@pytest.fixture
def affected(repo, commit, monkeypatch, capsys):
    monkeypatch.chdir(repo.root)

    def run(*arguments, status=0):
        assert main(["affected", *(arguments or ["--since", "main"])]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out.splitlines()

    return run


def test_nothing_changed(affected):
    assert affected() == []


def test_changes_are_counted_from_the_merge_base(repo, commit, affected):
    repo.git("branch", "topic")
    commit(NEW_B)
    repo.git("checkout", "-q", "topic")
    commit(NEW_A)
    assert affected() == [ONE]


def test_staged_unstaged_and_untracked_changes(repo, affected):
    repo.write(NEW_A).git("add", "-A")
    repo.write({**NEW_B, "tests/test_né w.py": "def test_new():\n    pass\n"})
    assert affected() == [TWO, ONE, "tests/test_né w.py::test_new"]


def test_a_renamed_test_file_runs_and_a_deleted_one_does_not(repo, affected):
    repo.git("mv", "tests/test_a.py", "tests/test_c.py")
    assert affected() == ["tests/test_c.py::test_one"]
    repo.git("rm", "-qf", "tests/test_c.py")
    assert affected() == []


def test_line_endings_and_a_bom_change_nothing(repo, affected):
    repo.write({"pkg/a.py": b"\xef\xbb\xbf" + FILES["pkg/a.py"].replace("\n", "\r\n").encode()})
    assert affected() == []


def test_a_module_that_does_not_parse_affects_its_importers(repo, affected):
    repo.write({"pkg/b.py": "def two(:\n"})
    assert affected() == [TWO, ONE]


def test_a_file_whose_tests_cannot_be_listed_is_selected_by_its_path(repo, commit, affected):
    commit({"tests/test_odd.py": "def test_odd(:\n"})
    repo.write(NEW_B)
    assert affected() == [TWO, "tests/test_odd.py"]


def test_what_running_the_tests_leaves_behind_is_no_change(repo, affected):
    repo.write({"pkg/__pycache__/a.pyc": b"\0", ".pytest_cache/README.md": "cache"})
    assert main(["emit-manifest", "--since", "main"]) == 0
    assert affected() == []


def test_whole_files_from_a_subfolder(repo, affected, monkeypatch):
    assert affected("--files", "pkg\\b.py", "--format", "files") == ["tests/gpu/test_b.py"]
    assert affected("--files", "pkg") == [TWO, ONE]
    monkeypatch.chdir(repo.root / "tests")
    assert affected("--files", "../pkg/a.py") == [ONE]


@pytest.mark.parametrize("name", ["src/kernel.cu", "uv.lock", "pytest.ini", "setup.py", "tools/generate.py"])
def test_a_change_that_cannot_be_placed_selects_everything(repo, commit, affected, name):
    commit({"tests/test_a.py": FILES["tests/test_a.py"] + "    open('kernel.cu'), open('uv.lock')\n"})
    repo.write({name: FILES.get(name, "") + "x = 1\n"})
    document = json.loads("".join(affected("--since", "main", "--format", "json")))
    assert document == {
        "version": 1,
        "changed": [name],
        "everything": f"{name} changed, and nothing tells which tests depend on it",
        "tests": [TWO, ONE],
        "files": ["tests/gpu/test_b.py", "tests/test_a.py"],
        "summary": {"tests": 2, "affected": 2},
    }


def test_configuration_maps_and_ignores(repo, commit, affected):
    commit({"testgen.toml": '[affected]\nignore = ["*.md"]\nmap = { "src/**/*.cu" = ["tests/gpu"] }\n'})
    repo.write({"docs/guide.md": "Hello"})
    assert affected() == []
    repo.write({"src/kernel.cu": "// faster\n"})
    assert affected() == [TWO]


@pytest.mark.parametrize(
    ("table", "message"),
    [('map = { "*.cu" = ["tests/cuda"] }', "tests/cuda: no such file or folder"), ('ignore = ["!"]', "affected")],
)
def test_bad_configuration_is_refused(repo, affected, table, message):
    repo.write({"testgen.toml": f"[affected]\n{table}\n"})
    assert message in affected(status=2)


def test_a_mark_makes_a_test_run_always(commit, affected):
    commit({"tests/test_smoke.py": "import pytest\n@pytest.mark.always_run\ndef test_smoke():\n    pass\n"})
    assert affected() == ["tests/test_smoke.py::test_smoke"]


def test_a_group_is_selected_whole(repo, commit, affected):
    commit({"testgen.toml": f'[sharding]\nkeep-together = [["{ONE}", "{TWO}"]]\n'})
    repo.write(NEW_A)
    assert affected() == [TWO, ONE]


def test_why(repo, affected):
    repo.write(NEW_A)
    assert affected("--since", "main", "--why", f"{ONE}[any]") == [
        "pkg/a.py::inner (line 5) changed",
        "  pkg/a.py::one (line 1) uses it",
        f"  {ONE} (line 4) uses it",
    ]
    assert affected("--since", "main", "--why", TWO) == [f"{TWO} is not affected"]
    assert f"did you mean '{ONE}'" in affected("--since", "main", "--why", ONE + "x", status=2)


def test_a_rootdir_below_the_top_of_the_checkout(repo, commit, affected, monkeypatch):
    commit({"tests/pytest.ini": "[pytest]\n"})
    repo.write(NEW_A)
    monkeypatch.chdir(repo.root / "tests")
    assert affected() == ["test_a.py::test_one"]


@pytest.mark.parametrize("ref", ["nowhere", "--output=x"])
def test_an_unknown_ref(affected, ref):
    assert f"git knows no commit '{ref}'" in affected(f"--since={ref}", status=2)


def test_a_shallow_clone_without_the_base(repo, commit, affected, monkeypatch, tmp_path):
    repo.git("branch", "topic")
    commit(NEW_B)
    repo.git("checkout", "-q", "topic")
    commit(NEW_A)
    repo.git("clone", "-q", "--depth=1", "--no-single-branch", repo.root.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    for ref in ("origin/main", "HEAD~1"):
        assert "shallow clone; fetch" in affected("--since", ref, status=2)


def test_outside_a_repository(repo, monkeypatch, capsys):
    monkeypatch.chdir(repo.write(FILES).root)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(repo.root.parent))
    assert main(["affected", "--since", "HEAD"]) == 2
    assert "not a git repository" in capsys.readouterr().err


def test_edits_to_bodies_share_the_linked_graph(repo, affected, monkeypatch):
    repo.write(NEW_A)
    assert affected() == [ONE]
    monkeypatch.setattr("testgen.analysis.graph.build.Linker", None)
    repo.write({"pkg/a.py": FILES["pkg/a.py"], "pkg/b.py": "# moved\ndef two():\n    return len('ab')\n"})
    assert affected() == [TWO]
    assert affected("--since", "main", "--why", TWO)[0] == "pkg/b.py::two (line 2) changed"


def test_the_cached_graph_follows_a_commit_that_adds_a_call(repo, commit, affected):
    commit({"pkg/b.py": "from pkg import a\n\n\ndef two():\n    return 2\n"})
    repo.write(NEW_A)
    assert affected() == [ONE]
    repo.write({"pkg/b.py": "from pkg import a\n\n\ndef two():\n    return a.inner()\n"})
    assert affected() == [TWO, ONE]
    commit({"pkg/a.py": FILES["pkg/a.py"]})
    repo.write(NEW_A)
    assert affected() == [TWO, ONE]


def test_the_cached_graph_follows_new_data_files_and_plugins(repo, commit, affected):
    commit({"pkg/b.py": "def two():\n    return open('table.csv')\n"})
    repo.write(NEW_A)
    assert affected() == [ONE]
    commit({"pkg/table.csv": "1", "pkg/a.py": FILES["pkg/a.py"]})
    assert affected("--files", "pkg/table.csv") == [TWO]
    commit({"tests/gpu/conftest.py": "import pkg\n\n\ndef pytest_runtest_setup():\n    pkg.one()\n"})
    repo.write(NEW_A)
    assert affected() == [TWO, ONE]
