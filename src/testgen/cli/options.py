"""The arguments that every analysing command takes."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from testgen.config.settings import Settings, load_settings


def add_analysis_options(parser: argparse.ArgumentParser, paths: bool = True) -> None:
    if paths:
        parser.add_argument("paths", nargs="*", metavar="PATH", help="folders, files or node ids (default: as pytest)")
    parser.add_argument(
        "--env", action="append", default=[], type=_variable, metavar="NAME=VALUE", help="assume this variable"
    )
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")
    parser.add_argument("--stats", action="store_true", help="show time by phase, cache hits and limits hit")
    parser.add_argument("--jobs", type=positive, metavar="N", help="how many processes to use")


def settings_from(args: argparse.Namespace) -> Settings:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    jobs = args.jobs or min(cores, 8)
    return load_settings(Path.cwd(), getattr(args, "paths", ()), dict(args.env), jobs, not args.no_cache)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value
