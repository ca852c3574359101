"""The rules, written by hand, under real Bazel."""

import pytest

pytestmark = pytest.mark.bazel

LOAD = 'load("@rules_testgen//:defs.bzl", "testgen_lane", "testgen_test")\n'
TESTS_FAILED = 3


def rule(name, lanes='{"cpu": testgen_lane()}', more=""):
    return f'testgen_test(name = "{name}", src = "{name}.py", deps = ["@pypi//pytest"], lanes = {lanes}, {more})\n'


def test_a_target_fails_unless_its_tests_ran_and_passed(bazel):
    files = {
        "failing": "def test_it(): assert 1 + 1 == 3",
        "empty": "def helper(): pass",
        "exiting": "import os\ndef test_it(): os._exit(0)",
        "undeclared": "import sibling\ndef test_it(): pass",
        "skipped": "import pytest\npytest.importorskip('no_such_module')\ndef test_it(): pass",
        "scratch": "import os\ndef test_it(tmp_path): assert tmp_path.is_relative_to(os.environ['TEST_TMPDIR'])",
    }
    bazel.write({f"t/{name}.py": text for name, text in files.items()} | {"t/sibling.py": ""})
    bazel.write({"t/BUILD": LOAD + "".join(rule(name, more='imports = ["."]') for name in files)})
    output = bazel("test", "//t:all", status=TESTS_FAILED)
    results = dict(line.split()[:2] for line in output.splitlines() if line.startswith("//t:"))
    assert results == {f"//t:{name}-cpu": "PASSED" if name in ("skipped", "scratch") else "FAILED" for name in files}
    assert "assert (1 + 1) == 3" in output
    assert "collected no tests from t/empty.py" in output


def test_shards_follow_the_plan_and_fall_back_to_the_hash(bazel):
    source = """
        import pytest
        @pytest.mark.parametrize("n", range(3))
        def test_a(n): pass
        def test_b(): pass
        def test_new(): pass
        class TestKept:
            def test_1(self): pass
            def test_2(self): pass
            def test_3(self): pass
    """
    lanes = '{"cpu": testgen_lane(shard_count = 4, plan = {"": 0, "test_a[1]": 1, "test_b": 1, "TestKept": 2})}'
    bazel.write({"t/many.py": source, "t/BUILD": LOAD + rule("many", lanes, 'keep_together = [["TestKept"]]')})
    kept = ["test_1", "test_2", "test_3"]
    bazel("test", "//t:many")
    planned = bazel.cases("t/many-cpu")
    assert planned == [["test_a[0]", "test_a[2]", "test_new"], ["test_a[1]", "test_b"], kept, []]

    bazel.forget("t/many-cpu")
    assert "by hash" in bazel("test", "//t:many", "--test_sharding_strategy=forced=3", "--test_output=all")
    hashed = bazel.cases("t/many-cpu")
    assert len(hashed) == 3
    assert sorted(case for shard in hashed for case in shard) == sorted(case for shard in planned for case in shard)
    assert any(shard[-3:] == kept for shard in hashed)


def test_a_lane_has_its_own_selection_variables_and_hardware(bazel, monkeypatch):
    source = """
        import os, pytest
        def test_plain(): assert "CUDA_VISIBLE_DEVICES" not in os.environ
        def test_plain_ignored(): pass
        def test_left_out(): pass
        @pytest.mark.gpu
        def test_device():
            assert [os.environ[name] for name in ("CUDA_VISIBLE_DEVICES", "A", "B")] == ["3", "shared", "$own é"]
    """
    lanes = """{
        "cpu": testgen_lane(select = "not gpu", keyword = "plain", ignore = ["test_plain_ignored"]),
        "gpu/one step": testgen_lane(
            only = ["test_device"], tags = ["gpu"], env = {"B": "$$own é"}, exec_properties = {"Pool": "gpu"}),
    }"""
    shared = 'env = {"A": "shared"}, tags = ["shared"], args = ["-p", "xdist.plugin", "-n", "2"]'
    bazel.write({"t/mixed.py": source, "t/BUILD": LOAD + rule("mixed", lanes, shared)})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    bazel("test", "//t:mixed")
    assert bazel.cases("t/mixed-cpu") == [["test_plain"]]
    assert bazel.cases("t/mixed-gpu-one-step") == [["test_device"]]
    assert (
        'name="testgen.step" value="one step"'
        in (bazel.root / "bazel-testlogs/t/mixed-gpu-one-step/test.xml").read_text()
    )
    target = bazel("query", "--output=build", "//t:mixed-gpu-one-step")
    assert 'exec_properties = {"Pool": "gpu"}' in target
    assert 'tags = ["gpu", "shared"]' in target


def test_a_rule_with_no_lanes_runs_every_case_on_both_kinds_of_machine(bazel):
    build = LOAD + 'testgen_test(name = "a", src = "a.py", deps = ["@pypi//pytest"])'
    bazel.write({"t/a.py": "def test_it(): pass", "t/BUILD": build})
    assert "a-cpu" not in bazel("test", "//t:a", "--test_tag_filters=gpu")
    assert "a-gpu" not in bazel("test", "//t:a", "--test_tag_filters=-gpu")
    assert bazel.cases("t/a-cpu") == bazel.cases("t/a-gpu") == [["test_it"]]


def test_the_rules_are_clean_for_buildifier(bazel, buildifier):
    buildifier(bazel.root / "third_party/rules_testgen")
