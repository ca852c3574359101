"""The entry point, and the one place where errors become exit statuses."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from testgen import stats
from testgen.errors import UserError

COMMANDS = {
    "lint": "report unmarked GPU tests, and tests that run nowhere",
    "collect": "list the tests that pytest would collect",
    "explain": "show what is known of a test, or a rule's page",
    "lanes": "count the cases that each lane runs and skips",
    "init": "propose a configuration from the repository's CI",
    "verify": "compare the analysis with real pytest, or audit a CI run",
    "emit-manifest": "plan balanced shards",
    "emit-conftest": "write runtime files for a project that does not install testgen",
    "emit-build": "write BUILD.bazel files",
    "emit-rules": "write the Bazel rules into a workspace",
    "affected": "list the tests that a change can reach",
    "graph": "export the dependency graph",
    "run": "run a lane or shard in isolated processes",
    "report": "write the suite as one HTML page",
}


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except UserError as error:
        print(f"testgen: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        return 141
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"testgen: error: {cause}", file=sys.stderr)
        return 2
    except Exception:
        import traceback

        traceback.print_exc()
        print("testgen: this is a bug in testgen; please report it with the lines above", file=sys.stderr)
        return 2
    return status


def _dispatch(argv: list[str]) -> int:
    """Import only the chosen command's module, which has `configure(parser)` and `run(args) -> int`."""
    parser = argparse.ArgumentParser(prog="testgen", description="Analyse pytest suites without importing them.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    parsers = {name: commands.add_parser(name, help=job, description=job) for name, job in COMMANDS.items()}
    if not argv or argv[0] not in COMMANDS:
        if parser.parse_args(argv).version:
            from importlib.metadata import version

            print("testgen", version("pytest-testgen"))
            return 0
        parser.print_help(sys.stderr)
        return 2
    name, *words = argv
    module = import_module(f"testgen.cli.{name.replace('-', '_')}")
    module.configure(parsers[name])
    cut = words.index("--") if "--" in words and parsers[name].get_default("pytest_args") is not None else len(words)
    args = parsers[name].parse_intermixed_args(words[:cut])
    args.pytest_args = words[cut + 1 :]
    stats.reset()
    status = int(module.run(args))
    if getattr(args, "stats", False):
        print(stats.report(), file=sys.stderr)
    return status
