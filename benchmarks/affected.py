"""Measures `testgen affected` on a checkout: warm against cold time, or its selections against a traced run.

    python benchmarks/affected.py CHECKOUT --edit FILE [PATH ...]
    python benchmarks/affected.py CHECKOUT --calls CALLS.json [PATH ...]

To make CALLS.json, run the checkout's tests with this folder on PYTHONPATH, on Python 3.11 or later:

    TRACE_CALLS=CALLS.json pytest -p trace_calls
"""

from __future__ import annotations

import argparse
import ast
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from testgen.analysis.graph.build import build_graph
from testgen.analysis.graph.tests import node_of
from testgen.analysis.suite import analyse
from testgen.config.settings import load_settings
from testgen.model import Symbol

_SAMPLE = 1000


def measure_time(checkout: Path, edited: str, paths: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "checkout")
        shutil.copytree(checkout, root, symlinks=True, ignore=shutil.ignore_patterns(".git", "__pycache__"))
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *step], cwd=root, check=True)
        source = (root / edited).read_text()
        first = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)][-1].body[-1]
        lines = source.splitlines(keepends=True)
        above, below = "".join(lines[: first.lineno - 1]), "".join(lines[first.lineno - 1 :])
        versions = [f"{above}{' ' * first.col_offset}{statement}\n{below}" for statement in ("len('')", "print(1)")]
        seconds = []
        for version in (*versions, f"{source}\n\ndef added():\n    pass\n"):
            (root / edited).write_text(version)
            command = [sys.executable, "-m", "testgen", "affected", *paths, "--since", "HEAD", "--jobs", "2"]
            env = {**os.environ, "TESTGEN_CACHE_DIR": str(Path(folder, "cache"))}
            start = time.perf_counter()
            subprocess.run(command, cwd=root, env=env, stdout=subprocess.DEVNULL, check=True)
            seconds.append(time.perf_counter() - start)
    cold, warm, relinked = seconds
    print(f"cold {cold:.1f} s; warm after one edit {warm:.1f} s; ratio {warm / cold:.3f} (at most 0.1)")
    print(f"warm after adding a function {relinked:.1f} s; ratio {relinked / cold:.3f}")


def measure_selection(checkout: Path, calls: Path, paths: list[str]) -> None:
    settings = load_settings(checkout.resolve(), jobs=2)
    graph = build_graph(settings, analyse(settings, paths, needs=False))
    callers: defaultdict[str, set[str]] = defaultdict(set)
    for test, functions in json.loads(calls.read_text()).items():
        for path, name in functions if test in graph.tests else ():
            if path in graph.names.modules and not graph.names.sources.is_test_support(path):
                callers[node_of(Symbol(path, name, 0), graph.names)].add(test)
    symbols = sorted(callers.keys() & graph.names.definitions.keys())
    sample = random.Random(0).sample(symbols, min(_SAMPLE, len(symbols)))
    missed, shares = 0, []
    for symbol in sample:
        selected = set(graph.members(graph.reach(symbol)))
        if lost := callers[symbol] - selected:
            print(f"{symbol}: {len(lost)} of {len(callers[symbol])} callers missed, such as {min(lost)}")
        missed += len(lost)
        shares.append(len(selected) / len(graph.tests))
    truth = statistics.median(len(callers[symbol]) / len(graph.tests) for symbol in sample)
    print(f"{missed} of {sum(len(callers[each]) for each in sample)} callers missed over {len(sample)} functions")
    print(f"median selected {statistics.median(shares):.2%} (really calling: {truth:.2%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("paths", nargs="*", help="the tests to analyse")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--edit", metavar="FILE", help="time an edit to the last function of this file, in a copy")
    mode.add_argument("--calls", type=Path, metavar="FILE", help="compare selections with these traced calls")
    args = parser.parse_intermixed_args()
    if args.edit:
        measure_time(args.checkout, args.edit, args.paths)
    else:
        measure_selection(args.checkout, args.calls, args.paths)


if __name__ == "__main__":
    main()
