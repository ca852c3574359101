"""Measures one process per test: `testgen run`, fresh and forked, against a shell loop over the same ids.

python benchmarks/isolation.py                               trivial tests, where start-up is all the cost
python benchmarks/isolation.py --preload torch               the same, in a module that imports torch
python benchmarks/isolation.py CHECKOUT PATH... [--preload MODULE]
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from testgen.plan.junit import read_junit

_CASES = 50
_LOOP = """
set -eu
python=$1 results=$2 number=0
shift 2
"$python" -m pytest --collect-only -q "$@" | grep :: > "$results/ids"
while IFS= read -r id; do
  number=$((number + 1))
  "$python" -m pytest "$id" --junitxml="$results/$number.xml" < /dev/null || true
done < "$results/ids"
"""


def timed(command: list[str], checkout: Path, results: Path, env: dict[str, str]) -> tuple[float, int]:
    """The wall time, and how many results were written."""
    for stale in results.iterdir():
        stale.unlink()
    start = time.perf_counter()
    subprocess.run(command, cwd=checkout, env=env, capture_output=True, check=False)
    seconds = time.perf_counter() - start
    return seconds, sum(len(suite.results) for file in results.glob("*.xml") for suite in read_junit(file))


def measure(checkout: Path, paths: list[str], preload: list[str], repeats: int, scratch: Path) -> None:
    results = scratch / "results"
    results.mkdir()
    # With no bytecode cache every fresh interpreter would compile pytest, which flatters the fork server.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    run = [sys.executable, "-m", "testgen", "run", *paths, "--isolate=test", "--jobs=1", "--reruns=0"]
    run += [f"--junit={results / 'all.xml'}", f"--logs={scratch / 'logs'}"]
    commands = {
        "shell loop": ["sh", "-c", _LOOP, "loop", sys.executable, str(results), *paths],
        "fresh": [*run, "--no-fork-server"],
        "fork server": [*run, "--fork-server", *(f"--preload={module}" for module in preload)],
    }
    timed(commands["fork server"], checkout, results, env)  # fills the caches
    rounds = [[timed(command, checkout, results, env) for command in commands.values()] for _ in range(repeats)]
    (loop, cases), *others = map(min, zip(*rounds, strict=True))
    print(f"shell loop   {loop:6.2f} s for {cases} cases (the best of {repeats})")
    for name, (seconds, count), limit in zip(list(commands)[1:], others, (1.1, 0.3), strict=True):
        if count != cases or not cases:
            sys.exit(f"{name} gave {count} results, and the loop {cases}")
        print(f"{name:12} {seconds:6.2f} s; {seconds / loop:.2f} times the loop (at most {limit})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", nargs="?", type=Path)
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--preload", action="append", default=[], metavar="MODULE")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        checkout = args.checkout or Path(scratch, "suite")
        if not args.checkout:
            checkout.mkdir()
            (checkout / "pytest.ini").touch()
            lines = [f"import {module}" for module in args.preload] + [f"def test_{n}(): pass" for n in range(_CASES)]
            (checkout / "test_trivial.py").write_text("\n".join(lines))
        measure(checkout, args.paths, args.preload, args.repeats, Path(scratch))


if __name__ == "__main__":
    main()
