"""Compares recording with pytest-testmon: the cost of a run, and what each selects when a function is broken.

Usage: recording.py CHECKOUT [--source FOLDER] [--runs N] [--edits N]

CHECKOUT is a clean git checkout whose tests run in this environment, which also needs pytest-testmon.
"""

import argparse
import ast
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def call(checkout, *command, env=()):
    """Its output, and its CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    env = {**os.environ, "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "", **dict(env)}
    command = [sys.executable, "-m", *command]
    done = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True, errors="replace")
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def tests_in(output, prefix=""):
    return {found.partition("[")[0] for found in re.findall(rf"^{prefix}(\S+\.py::\S+)", output, re.MULTILINE)}


def passing(checkout):
    """A test whose file can no longer be imported does not pass."""
    output = call(checkout, "pytest", "-q", "--tb=no", "-rfEp", "--continue-on-collection-errors")[0]
    return tests_in(output, "PASSED ") - tests_in(output, "(?:FAILED|ERROR) ")


def selected_by_testmon(checkout, scratch, everything):
    """A file that it fails to import counts as selected, and so does everything if a conftest fails."""
    options = ["--verbosity=-1", "--collect-only", "--testmon-nocollect", "-rE"]
    output = call(checkout, "pytest", *options, env=testmon_data(scratch))[0]
    broken = re.findall(r"^ERROR (\S+\.py)", output, re.MULTILINE)
    return tests_in(output) | {test for test in everything if not output or test.partition("::")[0] in broken}


def overhead(checkout, scratch, runs):
    """It leaves a record and testmon's data in `scratch`."""
    ways = {"plain": [], "testgen": [f"--testgen-record={scratch}/run.record"], "testmon": ["--testmon"]}
    seconds = {name: [] for name in ways}
    call(checkout, "pytest", "-q")  # for the bytecode
    for _ in range(runs):
        for stale in scratch.glob("testmon*"):
            stale.unlink()
        for name, options in ways.items():
            seconds[name].append(call(checkout, "pytest", "-q", *options, env=testmon_data(scratch))[1])
    plain = statistics.median(seconds.pop("plain"))
    ratios = ", ".join(f"{name} {statistics.median(times) / plain:.2f}" for name, times in seconds.items())
    print(f"Python {sys.version.split()[0]}: a plain run takes {plain:.1f} CPU seconds; over that, {ratios}")


def testmon_data(scratch):
    return {"TESTMON_DATAFILE": str(scratch / "testmon")}


def selection(checkout, scratch, source, edits):
    everything = tests_in(call(checkout, "pytest", "--verbosity=-1", "--collect-only")[0])
    passed = passing(checkout)
    functions = [
        (file, node.body[-1])
        for file in sorted((checkout / source).rglob("*.py"))
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.FunctionDef) and node.body[-1].lineno > node.lineno
    ]
    shares, misses = {"broken": [], "testgen": [], "testmon": []}, {"broken": 0, "testgen": 0, "testmon": 0}
    for file, statement in random.Random(0).sample(functions, edits):
        original = file.read_bytes()
        lines = original.splitlines(keepends=True)
        lines.insert(statement.lineno - 1, b" " * statement.col_offset + b"raise RuntimeError\n")
        file.write_bytes(b"".join(lines))
        try:
            broken = passed - passing(checkout)
            affected = ["affected", "--since=HEAD", "--jobs=1", f"--record={scratch}/run.record"]
            ids = call(checkout, "testgen", *affected)[0].splitlines()
            selected = {
                "broken": broken,
                "testgen": {test for test in everything if test in ids or test.partition("::")[0] in ids},
                "testmon": selected_by_testmon(checkout, scratch, everything),
            }
        finally:
            file.write_bytes(original)
        for name, tests in selected.items():
            shares[name].append(100 * len(tests & everything) / len(everything))
            misses[name] += len(broken - tests)
        counts = ", ".join(f"{name} {len(tests)}" for name, tests in selected.items())
        lost = sorted(broken - selected["testgen"])[:3]
        print(f"{file.relative_to(checkout)}:{statement.lineno}: {counts}", *lost, file=sys.stderr)
    for name, own in shares.items():
        width = f"median {statistics.median(own):.1f}%, mean {statistics.fmean(own):.1f}%"
        print(f"{name}: {width} of the tests over {edits} edits; {misses[name]} broken tests are not among them")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--source", default="src", help="the folder whose functions are broken")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--edits", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        overhead(args.checkout, Path(scratch), args.runs)
        if args.edits:
            selection(args.checkout, Path(scratch), args.source, args.edits)


if __name__ == "__main__":
    main()
