"""The public rules of rules_testgen."""

load("//private:test.bzl", _testgen_lane = "testgen_lane", _testgen_test = "testgen_test")
load("//private:tools.bzl", _testgen_lint_test = "testgen_lint_test", _testgen_manifest = "testgen_manifest")

testgen_lane = _testgen_lane
testgen_lint_test = _testgen_lint_test
testgen_manifest = _testgen_manifest
testgen_test = _testgen_test
