"""Compares recording with pytest-testmon: the cost of a run, and what each selects when a function is broken.

Usage: recording.py CHECKOUT [--source FOLDER] [--runs N] [--edits N]

CHECKOUT is a clean git checkout whose tests run in this environment, which also needs pytest-testmon.
"""

import argparse
import ast
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def start(checkout, command, env, output):
    env = {**os.environ, "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "", **dict(env)}
    command = [sys.executable, "-m", *command]
    return subprocess.Popen(command, cwd=checkout, env=env, stdout=output, stderr=subprocess.DEVNULL, errors="replace")


def call(checkout, *command, env=()):
    return start(checkout, command, env, subprocess.PIPE).communicate()[0]


def tests_in(output, prefix=""):
    return {found.partition("[")[0] for found in re.findall(rf"^{prefix}(\S+\.py::\S+)", output, re.MULTILINE)}


def passing(checkout):
    """A test whose file can no longer be imported does not pass."""
    output = call(checkout, "pytest", "-q", "--tb=no", "-rfEp", "--continue-on-collection-errors")
    return tests_in(output, "PASSED ") - tests_in(output, "(?:FAILED|ERROR) ")


def selected_by_testmon(checkout, scratch, everything):
    """A file that it fails to import counts as selected, and so does everything if a conftest fails."""
    options = ["--verbosity=-1", "--collect-only", "--testmon-nocollect", "-rE"]
    options.append("--testmon-forceselect")  # or a `-m` in addopts turns its selection off
    output = call(checkout, "pytest", *options, env=testmon_data(scratch))
    broken = re.findall(r"^ERROR (\S+\.py)", output, re.MULTILINE)
    return tests_in(output) | {test for test in everything if not output or test.partition("::")[0] in broken}


def overhead(checkout, scratch, runs):
    """It leaves a record and testmon's data in `scratch`."""
    ways = {"plain": [], "testgen": [f"--testgen-record={scratch}/run.record"], "testmon": ["--testmon"]}
    call(checkout, "pytest", "-q", ways["testgen"][0])  # for the bytecode
    rounds = []
    for _ in range(runs):
        for stale in scratch.glob("testmon*"):
            stale.unlink()
        # Side by side, so that whatever else slows the machine slows all three.
        commands = [["pytest", "-q", f"--basetemp={scratch}/tmp-{name}", *options] for name, options in ways.items()]
        children = [start(checkout, command, testmon_data(scratch), subprocess.DEVNULL) for command in commands]
        ends = [os.wait4(child.pid, 0) for child in children]
        if any(os.waitstatus_to_exitcode(status) > 1 for _, status, _ in ends):
            sys.exit("pytest did not run to its end; pytest-testmon refuses branch coverage, so try --no-cov")
        rounds.append([usage.ru_utime + usage.ru_stime for *_, usage in ends])
    print(f"Python {sys.version.split()[0]}: a plain run takes {min(each[0] for each in rounds):.1f} CPU seconds")
    for position, name in list(enumerate(ways))[1:]:
        ratios = sorted(each[position] / each[0] for each in rounds)
        print(f"{name}: {statistics.median(ratios):.2f} times that ({ratios[0]:.2f} to {ratios[-1]:.2f})")


def testmon_data(scratch):
    return {"TESTMON_DATAFILE": str(scratch / "testmon")}


def selection(checkout, scratch, source, edits):
    everything = tests_in(call(checkout, "pytest", "--verbosity=-1", "--collect-only"))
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
            ids = call(checkout, "testgen", *affected).splitlines()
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
