"""examples/bazel and other generated BUILD files, under real Bazel."""

import json
import re

import pytest

from testgen.cli.main import main

pytestmark = pytest.mark.bazel

ON_CPU = ("test", "//...", "--test_tag_filters=-gpu")
TESTS_FAILED = 3
PRIMES = [f"test_count[{case}]" for case in ("100-25", "10000-1229", "100000-9592", "150000-13848", "200000-17984")]


def rerun(output):
    return set(re.findall(r"^(//\S+) +PASSED", output, re.MULTILINE))


def test_the_example_passes_on_a_cpu_and_an_edit_reruns_only_what_depends_on_it(bazel, buildifier):
    assert main(["emit-build", "--check"]) == 0
    buildifier(bazel.root)
    output = bazel(*ON_CPU)
    assert "4 tests pass" in output
    assert "test_device-gpu" not in output

    shards = bazel.cases("tests/test_primes-cpu")
    assert len(shards) > 1
    assert all(shards)
    assert sorted(case for shard in shards for case in shard) == sorted([*PRIMES, "test_first"])

    manifest = json.loads((bazel.root / "bazel-bin/manifest.json").read_text())
    assert {name: lane["shards"] for name, lane in manifest["lanes"].items()} == {"cpu": 2, "gpu": 2}
    assert max(manifest["lanes"]["cpu"]["seconds"]) > 1

    bazel.edit("tests/helpers.py", "1e-6", "1e-7")
    bazel.edit("testgen-manifest.durations.json", "{", "{ ")
    assert main(["emit-build", "--check"]) == 0, "Bazel's links in the workspace must not count"
    assert rerun(bazel(*ON_CPU)) == {"//tests:test_norms-cpu", "//:testgen_lint"}


def test_a_failing_test_fails_its_target(bazel):
    bazel.edit("tests/data/lengths.json", "13", "14")
    assert "FAILED tests/test_norms.py::test_known_lengths" in bazel("test", "//tests:test_norms", status=TESTS_FAILED)


def test_the_filter_takes_an_expression_or_part_of_a_node_id(bazel):
    targets = "test", "//tests:test_norms", "//tests:test_primes", "--test_output=all"
    output = bazel(*targets, "--test_filter=first or 1229")
    assert sorted(case for shard in bazel.cases("tests/test_primes-cpu") for case in shard) == [PRIMES[1], "test_first"]
    assert "warning: --test_filter=first or 1229 matches no test in tests/test_norms.py" in output
    assert "matches no test in tests/test_primes.py" not in output

    bazel("test", "//tests:test_norms", "--test_filter=test_norms.py::test_normalised")
    assert bazel.cases("tests/test_norms-cpu") == [["test_normalised"]]


def test_an_unmarked_gpu_test_fails_the_lint_target(bazel):
    unmarked = "\n\ndef test_forgotten():\n    torch.ones(1).cuda()\n"
    bazel.write({"tests/test_device.py": (bazel.root / "tests/test_device.py").read_text() + unmarked})
    output = bazel("test", "//:testgen_lint", status=TESTS_FAILED)
    assert re.search(r"tests/test_device.py:\d+:1: error\[unmarked-gpu-test\] test_forgotten", output)


def test_an_awkward_project_with_no_lanes_runs_as_under_pytest(bazel, buildifier):
    bazel.write(
        {
            "py/pytest.ini": "[pytest]",
            "py/testgen.toml": "",
            "py/lib/__init__.py": "from lib.deep.cycle import VALUE",
            "py/lib/base.py": "BASE = 1",
            "py/lib/deep/__init__.py": "",
            "py/lib/deep/cycle.py": "from lib import base\nVALUE = base.BASE + 1",
            "py/kept/BUILD": """
                load("@rules_python//python:defs.bzl", "py_library")

                py_library(
                    name = "by_hand",
                    srcs = glob(["**/*.py"]),
                    imports = [".."],
                    visibility = ["//visibility:public"],
                )
            """,
            "py/kept/__init__.py": "",
            "py/kept/inner/__init__.py": "KEPT = 3",
            "py/my tests/données.txt": "é",
            "py/my tests/test_ops_gpu.py": "def test_shared(): pass",
            "py/my tests/test_ops.py": """
                from pathlib import Path
                import pytest
                import lib
                from kept.inner import KEPT
                from test_ops_gpu import test_shared

                def test_cpu():
                    assert (lib.VALUE, KEPT) == (2, 3)
                    assert (Path(__file__).parent / "données.txt").read_text(encoding="utf-8") == "é"

                @pytest.mark.parametrize("device", ["cpu", "cuda"])
                def test_either(device):
                    if device == "cuda":
                        torch = pytest.importorskip("torch")
                        torch.ones(1, device=device)
            """,
            "py/my tests/test_é (1).py": "def test_é(): pass",
        }
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(bazel.root / "py")
        assert main(["emit-build"]) == 0
    assert (bazel.root / "tests/BUILD.bazel").exists(), "the other project in the workspace keeps its rules"
    buildifier(bazel.root / "py")
    assert "3 tests pass" in bazel("test", "//py/...", "--test_tag_filters=-gpu")
    assert bazel.cases("py/my_tests_test_ops-cpu") == [["test_shared", "test_cpu", "test_either[cpu]"]]
    output = bazel("test", "//py/...", "--test_tag_filters=gpu", "--test_arg=--collect-only", "--test_output=all")
    assert re.findall(r"<Function (.*)>", output) == ["test_either[cuda]"]


def test_the_manual_s_recipe_for_a_project_s_own_macro(bazel, buildifier, request):
    manual = (request.config.rootpath / "docs/bazel.md").read_text(encoding="utf-8")
    macro = manual.partition("```starlark\n# tools/testing.bzl\n")[2].partition("```")[0]
    bazel.write({"tools/BUILD.bazel": "", "tools/testing.bzl": macro})
    bazel.edit("pyproject.toml", "lint = true", 'lint = true\ntest-macro = "//tools:testing.bzl"')
    assert main(["emit-build", "tests"]) == 0
    buildifier(bazel.root)
    assert "3 tests pass" in bazel("test", "//tests/...", "--test_tag_filters=team-ml,-gpu")
