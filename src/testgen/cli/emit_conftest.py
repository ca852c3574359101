"""`testgen emit-conftest`."""

from __future__ import annotations

import argparse
import codecs
import sys
from collections.abc import Iterator

from testgen.cli.options import add_analysis_options, settings_from
from testgen.collect.discovery import discover
from testgen.config.settings import Settings
from testgen.config.tables import read_text
from testgen.emit.conftest import CONFTEST_FILE, GENERATED_NOTICE, RUNTIME_FILE, conftest_text, runtime_text
from testgen.emit.conftest_blocks import exports_plugins_anew, star_imports
from testgen.errors import UserError
from testgen.output import write_atomically
from testgen.project.files import Files
from testgen.project.imports import Imports
from testgen.runtime.guards import INFERRED_MARKS_FILE


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser, paths=False)
    parser.add_argument("--check", action="store_true", help="write nothing; exit with 1 if a file is out of date")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    _check_inputs(settings)
    _check_other_conftests(settings)
    stale = False
    for name, content in _wanted_files(settings):
        path = settings.rootdir / name
        if _comparable(_read(settings, name)) == _comparable(content):
            continue
        stale = True
        if args.check:
            print(f"{name} is out of date; run `testgen emit-conftest`")
        elif content is None:
            path.unlink()
            print(f"removed {name}")
        else:
            write_atomically(path, content)
            print(f"wrote {name}")
    if not stale:
        print("the generated conftest is up to date")
    if not settings.pytest.file and not (settings.rootdir / "setup.py").is_file():
        print("note: add a pytest.ini, or pytest will miss conftest.py when started in a subfolder", file=sys.stderr)
    return int(stale and args.check)


def _wanted_files(settings: Settings) -> Iterator[tuple[str, bytes | None]]:
    """Each file with its content, or None if it should not exist. Marks are inferred once the others are written."""
    conftest = conftest_text(settings, _read(settings, CONFTEST_FILE))
    yield RUNTIME_FILE, runtime_text(settings).encode()
    yield CONFTEST_FILE, conftest
    if settings.options.conftest.inferred_marks:
        from testgen.emit.conftest_marks import marks_text

        yield INFERRED_MARKS_FILE, marks_text(settings).encode()
    else:
        yield INFERRED_MARKS_FILE, None


def _check_inputs(settings: Settings) -> None:
    options, place = settings.options.conftest, settings.place / "conftest"
    lists = [path for paths in options.exclusion_files.values() for path in paths]
    for path in [*lists, *options.script_files, *(options.targets.mark_explicit if options.targets else ())]:
        if not (settings.rootdir / path).exists():
            raise place.error(f"{path!r} does not exist; paths are relative to pytest's rootdir")
    for path in lists:
        read_text(settings.rootdir / path)
    for name in (RUNTIME_FILE, INFERRED_MARKS_FILE):
        if (content := _read(settings, name)) and GENERATED_NOTICE.encode() not in content:
            raise UserError(f"{name} was not written by testgen; move it out of the way")


def _check_other_conftests(settings: Settings) -> None:
    """pytest refuses `pytest_plugins` in any conftest but the top one, even if that only imports it."""
    if not exports_plugins_anew(_read(settings, CONFTEST_FILE) or b""):
        return
    files = Files(settings.rootdir)
    imports = Imports(settings, files)
    for path, _ in discover(settings, files, ["."], patterns=[CONFTEST_FILE]):
        stars = star_imports(files.read(path) or b"")
        sources = [imports.locate_relative(m, level, path) if level else imports.locate(m, path) for m, level in stars]
        if path != CONFTEST_FILE and CONFTEST_FILE in sources:
            raise UserError(f"{path} imports * from {CONFTEST_FILE}, and would get its pytest_plugins; import by name")


def _read(settings: Settings, name: str) -> bytes | None:
    path = settings.rootdir / name
    return path.read_bytes() if path.exists() else None


def _comparable(content: bytes | None) -> bytes | None:
    """A checkout or an editor on Windows changes nothing that matters."""
    return content and content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
