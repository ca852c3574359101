"""`testgen emit-rules`."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from testgen.config.settings import load_settings
from testgen.config.tables import read_text
from testgen.emit.bazel.changes import apply_changes
from testgen.emit.bazel.module import MODULE_NAME, module_files
from testgen.emit.bazel.workspace import find_workspace
from testgen.errors import UserError

_DEFAULT_FOLDER = f"third_party/{MODULE_NAME}"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FOLDER", help=f"default: {_DEFAULT_FOLDER} in the workspace")
    parser.add_argument("--check", action="store_true", help="write nothing; exit with 1 if a file is out of date")


def run(args: argparse.Namespace) -> int:
    workspace = find_workspace(load_settings(Path.cwd()))
    folder = Path(args.output).absolute() if args.output else workspace / _DEFAULT_FOLDER
    files: dict[Path, str | None] = {folder / name: text for name, text in module_files().items()}
    if any(map(Path.exists, files)) and not _mentions(folder, f'module(\n    name = "{MODULE_NAME}"'):
        raise UserError(f"{folder} has files that testgen did not write; choose another folder with -o")
    status = apply_changes(files, "emit-rules", args.check)
    if not args.check and not _mentions(workspace, f'"{MODULE_NAME}"'):
        path = Path(os.path.relpath(folder, workspace)).as_posix()
        print(
            f'Add to MODULE.bazel:\n\nbazel_dep(name = "{MODULE_NAME}")\n'
            f'local_path_override(\n    module_name = "{MODULE_NAME}",\n    path = "{path}",\n)',
            file=sys.stderr,
        )
    return status


def _mentions(folder: Path, text: str) -> bool:
    module = folder / "MODULE.bazel"
    return module.is_file() and text in read_text(module)
