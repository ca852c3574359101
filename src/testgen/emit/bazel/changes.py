"""Brings files up to date, or says how they differ."""

from __future__ import annotations

import difflib
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from testgen.config.tables import read_text
from testgen.output import write_atomically


def apply_changes(files: Mapping[Path, str | None], command: str, check: bool, diff: bool = False) -> int:
    """None stands for no file. Line endings and a byte-order mark make no difference. Returns the exit status."""
    stale = False
    for path, wanted in files.items():
        present = read_text(path) if path.exists() else None
        if present == wanted:
            continue
        stale, name = True, Path(os.path.relpath(path)).as_posix()
        if diff:
            old, new = ((text or "").splitlines() for text in (present, wanted))
            before, after = (
                "/dev/null" if text is None else f"{side}/{name}" for side, text in (("a", present), ("b", wanted))
            )
            print(*difflib.unified_diff(old, new, before, after, lineterm=""), sep="\n")
        elif check:
            print(f"{name} is out of date; run `testgen {command}`")
        elif wanted is None:
            path.unlink()
            print(f"removed {name}")
        else:
            keeps_crlf = present is not None and b"\r\n" in path.read_bytes()
            write_atomically(path, wanted.replace("\n", "\r\n") if keeps_crlf else wanted)
            print(f"wrote {name}")
    if not stale:
        print("everything is up to date", file=sys.stderr)
    return int(stale and (check or diff))
