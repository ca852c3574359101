"""Runs a `testgen_test`. `testgen emit-rules` replaces this file with one that needs only pytest."""

import sys

from testgen.runtime.bazel import run_bazel_test

if __name__ == "__main__":
    sys.exit(run_bazel_test())
