"""A lane's `needs`, under real Bazel."""

import pytest

from testgen.cli.main import main

pytestmark = pytest.mark.bazel


def test_a_target_leaves_cases_out_by_need_only_while_its_files_are_the_same(bazel, buildifier):
    bazel.edit(
        "pyproject.toml", "[tool.testgen.bazel]", "[tool.testgen.lanes.few]\nneeds = 'required'\n[tool.testgen.bazel]"
    )
    assert main(["emit-build"]) == 0
    buildifier(bazel.root)
    target = "tests/test_norms-few"

    bazel.edit("src/vectors/primes.py", "def ", "# This target does not depend on it.\ndef ")
    bazel("test", "//tests:test_norms-few")
    assert bazel.cases(target) == [[]]

    bazel.edit("src/vectors/norms.py", "def ", "# It might now use a GPU.\ndef ")
    bazel("test", "//tests:test_norms-few", "//tests:test_norms-cpu")
    assert bazel.cases(target) == bazel.cases("tests/test_norms-cpu") != [[]]
