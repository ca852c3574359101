"""Times lint and collect on a checkout, each beside its reference, in one run.

    python benchmarks/lint.py CHECKOUT PATH [--python PYTHON] [--env NAME=VALUE]

It works on a copy. With `--python`, an interpreter that can import the suite, both commands are also compared with
`pytest --collect-only`. Memory is read from /proc, so it needs Linux.
"""

from __future__ import annotations

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PYTEST = "pytest --collect-only"
PARSE = "import libcst, sys\nfor name in sys.argv[1:]: libcst.parse_module(open(name, 'rb').read())"


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    output: str


def resident_megabytes(pid: int) -> float:
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return own + sum(resident_megabytes(int(child)) for child in children)
    return 0


def measure(command: list[str], cwd: Path, env: dict[str, str], memory: bool = False) -> Cost:
    used, started, peak = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=output, stderr=subprocess.DEVNULL)
        while memory and process.poll() is None:
            peak = max(peak, resident_megabytes(process.pid))
            time.sleep(0.1)
        process.wait()
        wall = time.perf_counter() - started
        output.seek(0)
        return Cost(wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used, peak, output.read())


def typical(run: Callable[[], Cost]) -> float:
    return statistics.median(run().wall for _ in range(5))


def report(what: str, value: float, against: str, reference: float) -> None:
    print(f"{what}: {value:.2f} s; {against}: {reference:.2f} s; ratio {value / reference:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("path")
    parser.add_argument("--python")
    parser.add_argument("--env", action="append", default=[])
    parser.add_argument("--only", choices=["lint", "collect", "scale"])
    args = parser.parse_args()
    if args.only == "collect" and not args.python:
        parser.error("--only collect needs --python")
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(args.checkout, Path(scratch, "checkout"), symlinks=True)
        cache = Path(scratch, "cache")
        env = {**os.environ, "TESTGEN_CACHE_DIR": str(cache), **dict(each.split("=", 1) for each in args.env)}

        def testgen(*words: str, cold: bool = False) -> Cost:
            if cold:
                shutil.rmtree(cache, ignore_errors=True)
            assumed = [f"--env={each}" for each in args.env]
            return measure([sys.executable, "-m", "testgen", *words, *assumed], root, env, memory=cold)

        files = sorted(p for p in (root / args.path).rglob("*.py") if p.match("test_*.py") or p.match("*_test.py"))
        collecting = time_pytest(args.python, args.path, root, env) if args.python and args.only != "scale" else None
        if args.only in (None, "lint"):
            time_lint(
                testgen, args.path, files, lambda *words: measure([sys.executable, *words], root, env), collecting
            )
        if args.only in (None, "scale"):
            time_scale(testgen, files)
        if collecting and args.only in (None, "collect"):
            cold = testgen("collect", args.path, "--jobs", "1", cold=True)
            report("cold collect, CPU", cold.cpu, PYTEST, collecting.cpu)
            report(
                "warm collect", typical(lambda: testgen("collect", args.path, "--jobs", "1")), PYTEST, collecting.wall
            )


def time_pytest(python: str, path: str, root: Path, env: dict[str, str]) -> Cost:
    """The second of two runs, so that pytest has its bytecode. One that cannot collect would look fast."""
    command = [python, "-m", "pytest", "--collect-only", "-q", path]
    first = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    if first.returncode:
        sys.exit(f"{PYTEST} failed:\n{(first.stdout + first.stderr)[-2000:]}")
    return measure(command, root, env)


def time_lint(
    testgen: Callable[..., Cost], path: str, files: list[Path], python: Callable[..., Cost], collecting: Cost | None
) -> None:
    parsing = python("-c", PARSE, *map(str, files))
    one, two = (testgen("lint", path, "--jobs", jobs, cold=True) for jobs in "12")
    print(one.output.splitlines()[-1], "(same on two cores)" if one.output == two.output else "(DIFFERS on two cores)")
    report("cold lint, CPU", one.cpu, f"parsing {len(files)} test files", parsing.cpu)
    if collecting:
        report("cold lint, CPU", one.cpu, PYTEST, collecting.cpu)
    report("cold lint, two cores", two.wall, "one core", one.wall)
    print(f"peak memory, all processes: {two.megabytes:.0f} MB")
    importing = typical(lambda: python("-c", "import libcst"))
    report("warm lint", typical(lambda: testgen("lint", path)), "import libcst", importing)
    edited = sorted(files, key=lambda file: file.stat().st_size)[len(files) // 2]

    def after_edit() -> Cost:
        with edited.open("a") as stream:
            stream.write(f"\nEDITED = {time.time_ns()}\n")
        return testgen("lint", path)

    report("lint after one edit", typical(after_edit), "import libcst", importing)


def time_scale(testgen: Callable[..., Cost], files: list[Path]) -> None:
    """Every fortieth file, then ten copies of each, made distinct so that the cache cannot share them."""
    sample, copies = files[::40], []
    for file in sample:
        for number in range(10):
            copies.append(file.with_name(f"test_copy{number}_{file.name}"))
            copies[-1].write_bytes(file.read_bytes() + f"\nCOPY = {number}\n".encode())
    few, many = (testgen("lint", *map(str, each), "--jobs", "1", cold=True) for each in (sample, copies))
    report(f"cold lint of {len(copies)} files, CPU", many.cpu, f"of {len(sample)}", few.cpu)
    for copy in copies:
        copy.unlink()


if __name__ == "__main__":
    main()
