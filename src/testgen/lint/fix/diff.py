"""Shows fixes as a diff."""

from __future__ import annotations

import difflib
import io
import os
from collections.abc import Iterator, Mapping

from testgen.config.settings import Settings
from testgen.lint.formats import from_checkout


def unified_diff(settings: Settings, drafts: Mapping[str, bytes]) -> Iterator[bytes]:
    """In each file's own bytes, so that `git apply` takes it."""
    for path, content in sorted(drafts.items()):
        name = os.fsencode(from_checkout(path, settings))
        old, new = (io.BytesIO(data).readlines() for data in ((settings.rootdir / path).read_bytes(), content))
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
