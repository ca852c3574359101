"""Feeds testgen mutated test modules and mutated data files, and keeps each project that breaks it.

    python benchmarks/fuzz.py FOLDER [--minutes 60] [--seed 0] [--checkout CHECKOUT]

A run breaks if it shows a traceback, reports a bug of its own, loses a worker, or passes the time limit.
The modules come from this project's specifications. A checkout adds its tests and CI files. It needs Linux.
"""

from __future__ import annotations

import argparse
import ast
import copy
import os
import random
import re
import resource
import shutil
import signal
import sys
import time
from collections import Counter
from importlib import import_module
from pathlib import Path

from testgen.cli.main import COMMANDS, main

ROOT = Path(__file__).parent.parent
SECONDS, BYTES = 90, 4 * 2**30
BROKEN = re.compile(r"Traceback \(most|bug in testgen|a worker died")
HOSTILE = ["range(10**12)", "'x' * 10**10", "10**10**10", "1 / 0", "float('nan')", "[[]] * 10**9", "globals()", "..."]
HOSTILE += ["None", "-1", "b'\\xff'", "'\\ud800'", "{}", "()", "'cuda:9'", "type", "super()", "lambda *a, **k: a"]
TOKENS = [*"\"'[]{}()<>$&|;:,=*#%\\\n\t\0 ", "-1", "1e999", "null", "true", "[]", "{}", "${{", "\ufeff", "9" * 30, "é"]
PIECE = re.compile(r"""\w+|"[^"\n]*"|\s+|.""", re.DOTALL)
LANES = '[lanes.cpu]\nselect = "not gpu and not (slow or odd)"\n\n[lanes.gpu]\nselect = "gpu"\ngpus = 2\n'
TESTS = "import torch\n\ndef test_a():\n    torch.ones(1).cuda()\n\ndef test_b():  # testgen: ignore\n    pass\n"
JUNIT = '<testsuites><testsuite name="x"><testcase classname="test_a" name="test_a" time="1"/></testsuite></testsuites>'
TOX = "[tox]\nenvlist = py{310,311}-{cpu,gpu}\n[testenv]\ncommands =\n    gpu: pytest -m gpu {posargs:.}\n"
READERS = {
    "testgen.toml": ["lint", "lanes", "emit-manifest --shards 2", "emit-conftest"],
    "pytest.ini": ["lint", "collect"],
    "test_a.py": ["lint --diff"],
    "baseline.json": ["lint --baseline baseline.json"],
    "testgen-manifest.json": ["emit-manifest --shards 2", "emit-manifest --shards 2 --check", "report -o page.html"],
    "testgen-manifest.durations.json": ["emit-manifest --shards 2"],
    "junit.xml": ["emit-manifest --shards 2 --durations cpu=junit.xml", "verify --junit junit.xml"],
    "split.json": ["emit-manifest --shards 2 --durations cpu=split.json"],
    **dict.fromkeys([".github/workflows/ci.yml", ".gitlab-ci.yml", "tox.ini", "ci/test.sh"], ("init --check",)),
}


def breaks(project: Path, command: str) -> str:
    """Run one command in a fork, and say how it broke, if it did."""
    log = project.parent / "log"
    if not (child := os.fork()):
        os.chdir(project)
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(output, 1)
        os.dup2(output, 2)
        resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
        signal.alarm(SECONDS)
        try:
            os._exit(main(command.split()))
        finally:
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    text = log.read_text(errors="replace")
    return f"signal {-status}" if status < 0 else text[-3000:] if BROKEN.search(text) else ""


def write(project: Path, files: dict[str, str]) -> None:
    shutil.rmtree(project, ignore_errors=True)
    (project / ".git").mkdir(parents=True)
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(text.encode(errors="backslashreplace"))


class Modules:
    """Grafts expressions and statements of one module into another."""

    def __init__(self, rng: random.Random, checkout: Path | None) -> None:
        pages = "".join(page.read_text() for page in sorted((ROOT / "tests").rglob("*.md")))
        sources = re.findall(r"^```python.*?\n(.*?)^```", pages, re.DOTALL | re.MULTILINE)
        small = [path for path in sorted(checkout.rglob("test_*.py")) if path.stat().st_size < 4000] if checkout else []
        self.rng = rng
        self.trees = [ast.parse("import pytest\n" + text) for text in (*sources, *map(Path.read_text, small))]
        self.hostile = [ast.parse(text, mode="eval").body for text in HOSTILE]

    def project(self) -> dict[str, str]:
        return {"pytest.ini": "", **{f"test_{n}.py": self.mutant() for n in range(20)}}

    def mutant(self) -> str:
        rng = self.rng
        tree = copy.deepcopy(rng.choice(self.trees))
        donors = copy.deepcopy([*ast.walk(rng.choice([tree, tree, rng.choice(self.trees)]))])
        expressions = [n for n in donors if isinstance(n, ast.expr) and not isinstance(n, ast.Starred | ast.Slice)]
        statements = [node for node in donors if isinstance(node, ast.stmt)]

        class Graft(ast.NodeTransformer):
            def visit(inner, node: ast.AST) -> ast.AST:
                is_value = isinstance(node, ast.Constant | ast.Call) or type(getattr(node, "ctx", None)) is ast.Load
                if isinstance(node, ast.JoinedStr | ast.pattern):
                    return node
                if is_value and rng.random() < rate:
                    return rng.choice(rng.choice([expressions or self.hostile, self.hostile]))
                if isinstance(node, ast.stmt) and rng.random() < rate / 2:
                    return rng.choice(statements)
                return inner.generic_visit(node)

        rate = rng.choice([0.02, 0.05, 0.15])
        return ast.unparse(ast.fix_missing_locations(Graft().visit(tree)))


class DataFiles:
    """Replaces, drops and repeats pieces of one file of a working project."""

    def __init__(self, rng: random.Random, checkout: Path | None, project: Path) -> None:
        self.rng = rng
        self.files = {"testgen.toml": LANES, "pytest.ini": "[pytest]\naddopts = -m 'not odd'\ntestpaths = .\n"}
        self.files |= {"test_a.py": TESTS, "junit.xml": JUNIT, "split.json": '{"test_a.py::test_a": 2.0}'}
        write(project, self.files)
        breaks(project, "lint --write-baseline baseline.json")
        breaks(project, "emit-manifest --shards 2 --durations cpu=junit.xml")
        self.files = {path.name: path.read_text() for path in project.iterdir() if path.is_file()}
        places = {
            "testgen.toml": [*ROOT.glob("examples/lanes/*.toml")],
            ".gitlab-ci.yml": [ROOT / "examples/ci/gitlab-lint.yml"],
            ".github/workflows/ci.yml": [ROOT / "examples/ci/github-lint.yml"],
            "ci/test.sh": [ROOT / ".ci/run"],
        }
        for name, pattern in ((".github/workflows/ci.yml", "*.yml"), ("ci/test.sh", "*.sh")) if checkout else ():
            places[name] += [path for path in sorted(checkout.rglob(pattern)) if "pytest" in path.read_text()]
        self.seeds = {name: [text] for name, text in {**self.files, "tox.ini": TOX}.items()}
        for name, paths in places.items():
            self.seeds.setdefault(name, []).extend(map(Path.read_text, paths))

    def project(self, name: str) -> dict[str, str]:
        rng = self.rng
        pieces = PIECE.findall(rng.choice(self.seeds[name]))
        for _ in range(rng.choice([1, 1, 2, 5])):
            at = rng.randrange(len(pieces))
            pieces[at] = rng.choice(["", rng.choice(TOKENS), rng.choice(TOKENS), rng.choice(pieces), pieces[at] * 2])
        return {**self.files, name: "".join(pieces)}


def fuzz() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkout", type=Path)
    args = parser.parse_args()
    project = args.folder.resolve() / "project"
    os.environ |= {"TESTGEN_CACHE_DIR": str(project / ".git"), "TESTGEN_DEBUG": "1"}
    for name in (*(f"cli.{name.replace('-', '_')}" for name in COMMANDS), "analysis.assessment", "syntax.parse"):
        import_module(f"testgen.{name}")
    rng = random.Random(args.seed)
    modules, data = Modules(rng, args.checkout), DataFiles(rng, args.checkout, project)
    counts, end = Counter[str](), time.monotonic() + 60 * args.minutes
    while time.monotonic() < end:
        if rng.random() < 0.2:
            files = modules.project()
            commands = ["lint --select all --diff --jobs 1", *rng.choice([(), (), ("graph --jobs 1",)])]
            counts["modules"] += len(files) - 1
        else:
            files = data.project(name := rng.choice(sorted(READERS)))
            commands = [rng.choice(READERS[name])]
            counts["data files"] += 1
        write(project, files)
        for command in commands:
            if failure := breaks(project, command):
                counts["failures"] += 1
                write(kept := args.folder / f"{args.seed}-{counts['failures']}", files)
                (kept / "failure.txt").write_text(f"testgen {command}\n{failure}")
    print(", ".join(f"{counts[what]:,} {what}" for what in ("modules", "data files", "failures")))
    return int(counts["failures"] > 0)


if __name__ == "__main__":
    sys.exit(fuzz())
