import ast
import json

import pytest

from testgen.cli.main import main

PASSING = "def test_it(): pass"
MIXED = """
    import pytest, torch

    def test_cpu(): pass

    def test_two_gpus(): torch.ones(1, device="cuda:1")

    def test_optional(): torch.ones(1, device="cuda" if torch.cuda.is_available() else "cpu")

    @pytest.mark.parametrize("device", ["cpu", "cuda"])
    def test_either(device): torch.ones(1, device=device)
"""


@pytest.fixture
def emit(repo, monkeypatch, capsys):
    """Write files, run the command, and return all that it printed."""
    repo.write({"MODULE.bazel": "", "pytest.ini": "[pytest]"})
    monkeypatch.chdir(repo.root)

    def emit(files, *arguments, status=0):
        repo.write(files)
        result, printed = main(["emit-build", *arguments]), "".join(capsys.readouterr())
        assert result == status, printed
        return printed

    return emit


def value(node):
    if isinstance(node, ast.Call):
        return {word.arg: value(word.value) for word in node.keywords}
    if isinstance(node, ast.Dict):
        return {key.value: value(item) for key, item in zip(node.keys, node.values, strict=True)}
    return ast.literal_eval(node)


def rules(package):
    with open(f"{package}/BUILD.bazel", encoding="utf-8") as file:
        calls = [value(statement.value) for statement in ast.parse(file.read()).body]
    return {call["name"]: call for call in calls if call}


def snapshot(repo):
    return {path: path.read_bytes() for path in repo.root.rglob("BUILD*")}


def test_a_test_depends_on_its_imports_conftests_plugins_and_data(emit):
    emit(
        {
            "conftest.py": 'pytest_plugins = ["support.plugin"]',
            "support/__init__.py": "",
            "support/plugin.py": "import yaml",
            "src/pkg/__init__.py": "",
            "src/pkg/a.py": "import os, numpy",
            "src/pkg/unused.py": "",
            "tests/conftest.py": "",
            "tests/data/in.txt": "",
            "tests/test_a.py": "from pkg import a\ndef test_it(): open('tests/data/in.txt')",
        }
    )
    test = rules("tests")["test_a"]
    assert test["deps"] == [
        ":conftest", "//:conftest", "//src/pkg:__init__", "//src/pkg:a", "//support:plugin", "@pypi//pytest"
    ]  # fmt: skip
    assert (test["data"], test["config"]) == (["data/in.txt"], "//:pytest.ini")
    assert rules("src/pkg")["a"]["deps"] == [":__init__", "@pypi//numpy"]
    assert rules("src/pkg")["__init__"]["imports"] == [".."]
    assert rules("support")["plugin"]["deps"] == [":__init__", "@pypi//pyyaml"]


def test_the_project_s_own_entry_points_are_loaded_by_name(emit):
    emit({"pyproject.toml": 'project.entry-points.pytest11.mine = "mine"', "mine.py": "", "test_a.py": PASSING})
    test = rules(".")["test_a"]
    assert (test["args"], test["deps"]) == (["-p", "mine"], [":mine", "@pypi//pytest"])


def test_a_cycle_across_folders_is_one_library(emit, repo):
    emit(
        {
            "p/__init__.py": "from p.q import b",
            "p/q/__init__.py": "",
            "p/q/b.py": "",
            "test_a.py": f"import p\n{PASSING}",
        }
    )
    assert rules("p")["init_cycle"]["srcs"] == ["__init__.py", "//p/q:__init__.py", "//p/q:b.py"]
    assert "exports_files" in (repo.root / "p/q/BUILD.bazel").read_text()
    assert rules(".")["test_a"]["deps"] == ["//p:init_cycle", "@pypi//pytest"]


def test_imports_are_mapped_through_the_hub_s_lock_file(emit):
    printed = emit(
        {
            "MODULE.bazel": 'pip.parse(hub_name = "deps", requirements_lock = "//locks:all.txt")',
            "locks/all.txt": b"\xef\xbb\xbf# note\r\n--no-index\r\nscikit-learn==1 \\\r\n  --hash=x\r\n"
            b"cupy-cuda12x==1\r\npytest==9\r\npytest-Mock[a]==3\r\n",
            "testgen.toml": 'bazel.imports = { native = "//cc:native", system = "" }',
            "test_a.py": "import sklearn, native, system, absent\ndef test_it():\n    import cupy",
        }
    )
    assert rules(".")["test_a"]["deps"] == [
        "//cc:native", "@deps//cupy_cuda12x", "@deps//pytest", "@deps//pytest_mock", "@deps//scikit_learn"
    ]  # fmt: skip
    assert "no rule depends on them: absent." in printed


def test_with_no_lanes_a_file_is_split_by_need(emit):
    emit(
        {
            "testgen.toml": 'bazel = { gpu-resources = true, exec-properties.gpu = { count = "{gpus}" } }',
            "test_mixed.py": MIXED,
            "test_plain.py": PASSING,
            "test_device.py": "import torch\ndef test_it(): torch.ones(1).cuda()",
            "test_broken.py": "def test_it(:",
        }
    )
    lanes = {name: rule["lanes"] for name, rule in rules(".").items()}
    assert lanes["test_mixed"] == {
        "cpu": {"ignore": ["test_either[cuda]", "test_two_gpus"], "tags": ["lane-cpu"]},
        "gpu": {
            "only": ["test_either", "test_optional", "test_two_gpus"],
            "ignore": ["test_either[cpu]"],
            "tags": ["cuda", "gpu", "lane-gpu", "multi-gpu", "resources:gpu:2"],
            "exec_properties": {"count": "2"},
        },
    }
    assert lanes["test_plain"] == {"cpu": {"tags": ["lane-cpu"]}}
    assert list(lanes["test_device"]) == ["gpu"]
    assert [set(lane) & {"only", "ignore"} for lane in lanes["test_broken"].values()] == [set(), set()]


def test_a_group_is_not_split_by_need(emit):
    source = "import torch\nclass TestSteps:\n def test_1(self): pass\n def test_2(self): torch.ones(1).cuda()"
    emit({"testgen.toml": 'sharding.keep-together = ["test_a.py::TestSteps"]', "test_a.py": source})
    test = rules(".")["test_a"]
    assert (list(test["lanes"]), test["keep_together"]) == (["gpu"], [["TestSteps"]])
    assert "only" not in test["lanes"]["gpu"]


def test_a_file_has_a_target_for_each_lane_that_selects_from_it(emit):
    config = """
        [lanes.cpu]
        matrix.backend = ["jax", "torch"]
        paths = ["tests"]
        select = "not gpu"
        ignore = ["tests/test_a.py::test_slow"]
        env = { BACKEND = "{backend}", PRICE = "$1" }

        [lanes.nightly]
        gpus = 1
        gating = false
        steps = [{ name = "all", select = "gpu" }, { name = "slow", paths = ["tests/test_a.py::test_slow"] }]
    """
    marked = f"import pytest\n@pytest.mark.gpu\n{PASSING}"
    tests = {"tests/test_a.py": f"{PASSING}\ndef test_slow(): pass", "tests/test_b.py": marked}
    printed = emit({"testgen.toml": config, **tests, "other/test_c.py": PASSING})
    a, b = (rules("tests")[name]["lanes"] for name in ("test_a", "test_b"))
    assert (list(a), list(b)) == (["cpu-jax", "cpu-torch", "nightly/slow"], ["nightly/all"])
    assert a["cpu-jax"] == {
        "env": {"BACKEND": "jax", "PRICE": "$$1"},
        "ignore": ["test_slow"],
        "select": "not gpu",
        "tags": ["lane-cpu-jax"],
    }
    assert a["nightly/slow"] == {
        "only": ["test_slow"],
        "devices": {"gpu": 1},
        "tags": ["gpu", "lane-nightly", "non-gating"],
    }
    assert "no lane selects a test of other/test_c.py" in printed


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ([0.1] * 60, ("small", "short", None)),
        ([3] * 60, ("medium", "moderate", 3)),
        ([200] + [0.1] * 59, ("large", "long", 2)),
        ([2000] * 60, ("enormous", "eternal", 30)),  # past 50 shards, some must take two, so all may
    ],
)
def test_size_timeout_and_shards_follow_the_durations(emit, seconds, expected):
    timings = {f"test_a.py::test_it[{n}]": each for n, each in enumerate(seconds)}
    source = "import pytest\n@pytest.mark.parametrize('n', range(60))\ndef test_it(n): pass"
    emit({"test_a.py": source, "test_new.py": PASSING, "t.json": json.dumps(timings)}, "--durations", "t.json")
    lane = rules(".")["test_a"]["lanes"]["cpu"]
    assert (lane["size"], lane["timeout"], lane.get("shard_count")) == expected
    assert set(lane.get("plan", {"": 0}).values()) == set(range(expected[2] or 1))
    assert rules(".")["test_new"]["lanes"] == {"cpu": {"tags": ["lane-cpu"]}}


def test_no_test_depends_on_the_manifest_the_durations_or_a_build_file(emit):
    names = ["testgen-manifest.json", "testgen-manifest.durations.json", "BUILD.bazel", "wanted.json"]
    emit({"test_a.py": "def test_it():\n" + "".join(f"    open({name!r})\n" for name in names)})
    emit(dict.fromkeys(set(names) - {"BUILD.bazel"}, "{}"))
    assert rules(".")["test_a"]["data"] == ["wanted.json"]


def test_data_that_git_ignores_is_not_declared(emit, repo):
    repo.git("init")
    data = dict.fromkeys(["data/kept.txt", "data/run.log", "data/downloads/big.bin"], "")
    emit({".gitignore": "*.log\ndownloads/", **data, "test_a.py": "import os\ndef test_it(): os.listdir('data/')"})
    assert rules(".")["test_a"]["data"] == ["data/kept.txt"]


def test_extras_are_added_by_path(emit):
    extra = 'bazel.extra = [{ paths = ["slow/"], deps = ["//cc:lib"], data = ["//m:weights"], tags = ["manual"] }]'
    emit({"testgen.toml": extra, "slow/test_a.py": PASSING, "test_b.py": PASSING})
    test = rules("slow")["test_a"]
    assert (test["deps"], test["data"], test["tags"]) == (["//cc:lib", "@pypi//pytest"], ["//m:weights"], ["manual"])
    assert not {"data", "tags"} & set(rules(".")["test_b"])


def test_check_and_diff_write_nothing_and_stale_files_go(emit, repo, monkeypatch):
    emit({"a/test_a.py": PASSING, "b/test_b.py": PASSING})
    before = snapshot(repo)
    with monkeypatch.context() as patch:
        patch.chdir("b")
        emit({}, "--check")
    (repo.root / "a/test_a.py").unlink()
    assert "a/BUILD.bazel is out of date" in emit({}, "--check", status=1)
    assert '+    name = "test_c",' in emit({"b/test_c.py": PASSING}, "--diff", status=1)
    assert snapshot(repo) == before
    assert "removed a/BUILD.bazel" in emit({})
    emit({}, "--check")


def test_the_output_is_the_same_whatever_the_hash_seed(emit, repo):
    emit({"test_a.py": MIXED, "test_b.py": "import x, y, test_a\n" + PASSING, "x.py": "import y", "y.py": "import x"})
    assert repo.testgen("emit-build", "--diff", "--no-cache", "--jobs=1", env={"PYTHONHASHSEED": "7"}).returncode == 0


def test_a_person_s_build_file_is_left_alone_and_its_rules_are_used(emit, repo):
    written = {
        "lib/BUILD": b'SRCS = glob(["**/*.py"], exclude = ["extra.py"])\r\npy_library(name = "lib", srcs = SRCS)',
        "old/BUILD.bazel": b'py_test(name = "a", srcs = ["test_a.py"])',
    }
    sources = {"lib/__init__.py": "", "lib/sub/x.py": "", "old/test_a.py": PASSING, "old/test_b.py": PASSING}
    printed = emit({**written, **sources, "new/test_c.py": f"import lib.sub.x\n{PASSING}"})
    assert {name: (repo.root / name).read_bytes() for name in written} == written
    assert not (repo.root / "lib/sub/BUILD.bazel").exists()
    assert rules("new")["test_c"]["deps"] == ["//lib", "@pypi//pytest"]
    assert "old/BUILD.bazel was written by hand and is left alone, but lacks :test_b." in printed

    emit({"old/BUILD.bazel": b"# testgen: managed\n\n" + written["old/BUILD.bazel"]})
    assert {name: "lanes" in rule for name, rule in rules("old").items()} == {
        "a": False,
        "test_a.lib": False,
        "test_b": True,
    }


def test_a_rule_whose_mark_is_removed_becomes_the_person_s(emit, repo):
    emit({"t/test_a.py": PASSING, "t/test_b.py": f"import test_a\n{PASSING}"})
    text = (repo.root / "t/BUILD.bazel").read_text()
    edited = text.replace("# testgen: generated\n", "", 1).replace('"test_a",', '"test_a",\n    flaky = True,')
    emit({"t/BUILD.bazel": edited})
    assert (repo.root / "t/BUILD.bazel").read_text() == edited


def test_names_do_not_collide(emit):
    files = dict.fromkeys(("test_a-b.py", "test_a_b.py", "test_c.py"), PASSING)
    emit({**files, "BUILD.bazel": '# testgen: managed\nfilegroup(name = "test_c")'})
    assert {name: rule.get("src") for name, rule in rules(".").items()} == {
        "test_c": None,
        "test_a_b": "test_a-b.py",
        "test_a_b_2": "test_a_b.py",
        "test_c_2": "test_c.py",
    }


@pytest.mark.parametrize(("name", "cause"), [("t/test_a:b.py", "cannot hold ':'"), ("external/test_a.py", "reserves")])
def test_a_name_that_bazel_cannot_take_is_refused_before_anything_is_written(emit, repo, name, cause):
    printed = emit({name: PASSING, "a/test_a.py": PASSING}, status=2)
    assert name in printed
    assert cause in printed
    assert not snapshot(repo)


def test_a_workspace_inside_the_rootdir_is_refused(emit, repo, monkeypatch):
    repo.write({"inner/MODULE.bazel": "", "inner/test_a.py": PASSING, "test_b.py": PASSING})
    monkeypatch.chdir("inner")
    assert "is outside the Bazel workspace" in emit({}, status=2)
    assert not snapshot(repo)


def test_what_bazel_ignores_gets_no_rules(emit, repo):
    tests = {f"{folder}/test_a.py": PASSING for folder in ("mine", "ignored", "nested")}
    emit({**tests, ".bazelignore": "# old\nignored/\n", "nested/MODULE.bazel": ""})
    assert {path.parent.name for path in snapshot(repo)} == {repo.root.name, "mine"}


def test_repo_bazel_ignores_folders_by_glob(emit, repo):
    tests = {f"{folder}/test_a.py": PASSING for folder in ("old", "a/b/legacy_1/c", "a/old")}
    emit({"REPO.bazel": 'MORE = ["**/legacy_*"]\nignore_directories(["old"] + MORE)', **tests})
    assert {path.parent.relative_to(repo.root).as_posix() for path in snapshot(repo)} == {".", "a/old"}


@pytest.mark.parametrize(
    "files",
    [
        {"MODULE.bazel": 'pip.parse(hub_name = "hub", requirements_lock = ":lock.txt")\nuse_repo(pip, deps = "hub")'},
        {"MODULE.bazel": 'pip.parse(hub_name = "deps", uv_lock = "//:uv.lock")'},
        {"MODULE.bazel": 'L = "@me//:lock.txt"\n[pip.parse(hub_name = "deps", requirements_lock = L) for v in V]'},
        {
            "MODULE.bazel": 'pip.parse(hub_name = "docs", requirements_lock = "x")\ninclude("//:py.MODULE.bazel")',
            "py.MODULE.bazel": 'pip.parse(hub_name = "deps", requirements_by_platform = {"//:lock.txt": "linux_*"})',
        },
        {"WORKSPACE": 'pip_parse(name = "deps", requirements_lock = "//:lock.txt")'},
    ],
    ids=["alias", "uv", "variable", "include", "workspace"],
)
def test_the_hub_is_found_as_bazel_finds_it(emit, files):
    uv = "".join(f'[[package]]\nname = "{name}"\n' for name in ("pytest", "pyfakefs", "pytest-mine"))
    locks = {"lock.txt": "pytest==9\npyfakefs==5", "uv.lock": uv + 'source = { editable = "." }'}
    printed = emit({**files, **locks, "test_a.py": "def test_it(fs, tmp_path, browser): pass"})
    assert rules(".")["test_a"]["deps"] == ["@deps//pyfakefs", "@deps//pytest"]
    assert "no locked plugin is known to give the fixtures browser;" in printed


def test_an_import_from_a_namespace_package_gets_its_own_distribution(emit):
    source = "from google.cloud import pubsub_v1, spanner\nimport google.protobuf.message\nimport ruamel.yaml\n"
    lock = "pytest\nprotobuf\ngoogle-cloud-pubsub\nruamel.yaml"
    printed = emit({"testgen.toml": "bazel.requirements = ['lock']", "lock": lock, "test_a.py": source + PASSING})
    wanted = ("google_cloud_pubsub", "protobuf", "pytest", "ruamel_yaml")
    assert rules(".")["test_a"]["deps"] == [f"@pypi//{name}" for name in wanted]
    assert "depends on them: google.cloud.spanner." in printed


def test_files_that_plugins_find_by_name_are_data(emit):
    own = ["__snapshots__/test_a.ambr", "cassettes/test_a/test_it.yaml", "data/shared.txt", "test_a/test_it.yml"]
    others = ["__snapshots__/test_ab.ambr", "baseline/test_it.png", "cassettes/test_b/test_it.yaml"]
    emit({f"t/{name}": "" for name in (*own, *others)} | {"t/test_a.py": "def test_it(shared_datadir): pass"})
    assert rules("t")["test_a"]["data"] == own


def test_part_by_part_gives_what_the_whole_does(emit, repo):
    files = {"lib/__init__.py": "", "lib/a.py": "", "lib/b.py": "", "c/test_c.py": PASSING}
    emit({**files, "a/test_a.py": f"import lib.a\n{PASSING}", "b/test_b.py": f"import lib.b\n{PASSING}"}, "a")
    assert {path.parent.name for path in snapshot(repo)} == {"repo", "a", "lib"}
    emit({}, "b/test_b.py")
    assert {"a", "b"} <= rules("lib").keys()
    emit({}, "c")
    emit({}, "--check")

    emit({"b/test_new.py": PASSING, "b/test_b.py": f"import lib.b, yaml\n{PASSING}"}, "a", "--check")
    emit({}, "b", "--check", status=1)


def test_a_project_s_own_macros(emit, repo):
    own = """
        # testgen: managed

        [my_test(name = file[:-3], srcs = [file]) for file in glob(["test_old_*.py"])]

        my_test(name = "test_named")
    """
    tests = dict.fromkeys(("t/test_old_1.py", "t/test_named.py", "t/test_new.py"), PASSING)
    emit({"t/BUILD.bazel": own, **tests})
    emit({"testgen.toml": "bazel.test-macro = '//tools:test.bzl'"})
    text = (repo.root / "t/BUILD.bazel").read_text()
    assert text.count("testgen_test(") == 1
    assert '"testgen_lane")\nload("//tools:test.bzl", "testgen_test")\n' in text
    emit({}, "--check")


def test_a_lane_s_target_is_told_its_local_devices(emit):
    devices = "[{ kind = 'cuda', count = 2 }, { kind = 'tpu', remote = true }]"
    emit({"testgen.toml": f"lanes.gpu.devices = {devices}", "test_a.py": PASSING})
    assert rules(".")["test_a"]["lanes"]["gpu"]["devices"] == {"cuda": 2}
