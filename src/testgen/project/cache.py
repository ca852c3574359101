"""The cache in the user's cache folder. Damage, a full disk or a read-only folder only make it miss."""

from __future__ import annotations

import copyreg
import io
import os
import pickle
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from testgen.output import write_atomically
from testgen.project.files import digest
from testgen.project.garbage import uncollected

MAX_BYTES = 1_000_000_000
_FEW_ENTRIES = 10
_PACKAGE = Path(__file__).parent.parent
_VERSION_FILES = {"libcst": "_version.py", "packaging": "__init__.py", "networkx": "__init__.py"}
"""Reading these is quicker than importing the libraries, or `importlib.metadata`."""


class _Reducers(dict[type, Callable[[Any], Any]]):
    """A named tuple is stored as its class and a plain tuple. Pickle's own way runs Python code thrice for each."""

    def __missing__(self, kind: type) -> Callable[[Any], Any]:
        if not issubclass(kind, tuple):
            return copyreg.dispatch_table[kind]
        self[kind] = lambda record: (kind, (record[:],))
        return self[kind]


class _RecordSaver(pickle.Pickler):
    dispatch_table = _Reducers()


class _RecordLoader(pickle.Unpickler):
    """Builds plain data and testgen's own named tuples and enums, so loading an entry cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "builtins" and name in ("complex", "Ellipsis"):
            return super().find_class(module, name)
        if module.startswith("testgen.") and "__" not in module:
            found = vars(import_module(module)).get(name)
            if isinstance(found, type) and issubclass(found, tuple | Enum) and found.__module__ == module:
                return partial(tuple.__new__, found) if issubclass(found, tuple) else found
        raise pickle.UnpicklingError(f"{module}.{name} is not a record")


def encode(value: object) -> bytes:
    """Only `decode` can read it."""
    stream = io.BytesIO()
    _RecordSaver(stream, protocol=5).dump(value)
    return stream.getvalue()


def decode(data: bytes) -> Any:
    with uncollected():
        return _RecordLoader(io.BytesIO(data)).load()


@cache
def code_version() -> str:
    """A digest of Python, testgen and the libraries that shape its results, so that no entry outlives any of them."""
    files = [file for file in sorted(_PACKAGE.rglob("*.*")) if file.suffix in (".py", ".toml")]
    for library, version_file in _VERSION_FILES.items():
        spec = find_spec(library)
        if spec and spec.origin:
            files += Path(spec.origin).parent.glob(version_file)
    return digest(sys.version.encode() + b"".join(file.read_bytes() for file in files))


class Cache:
    def __init__(self, enabled: bool) -> None:
        self.folder = _folder() if enabled else None

    def get(self, key: str) -> Any:
        """The stored value, or None."""
        if self.folder is None:
            return None
        try:
            path = self.folder / _file_name(key)
            value = decode(zlib.decompress(path.read_bytes()))
        except Exception:  # a damaged entry can fail in any way
            return None
        with suppress(OSError):
            os.utime(path)
        return value

    def put(self, key: str, value: object) -> None:
        if self.folder is not None:
            with suppress(RecursionError):
                self.put_encoded(key, encode(value))

    def put_encoded(self, key: str, data: bytes) -> None:
        if self.folder is not None:
            with suppress(OSError):
                write_atomically(self.folder / _file_name(key), zlib.compress(data, 1))

    def tidy(self, added: int) -> None:
        """Listing a large cache takes longer than a small run, so such runs trim it once an hour."""
        hour = int(time.time()) // 3600
        if added > _FEW_ENTRIES or self.get("trimmed") != hour:
            self.put("trimmed", hour)
            self.trim()

    def trim(self, limit: int = MAX_BYTES) -> None:
        """Drop the entries that were used longest ago, until the rest fit."""
        if self.folder is None:
            return
        with suppress(OSError):
            entries = [(entry.stat(), entry.path) for entry in os.scandir(self.folder)]
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                limit -= max(status.st_size, 4096)
                if limit < 0:
                    os.unlink(path)


def _file_name(key: str) -> str:
    return digest(key.encode(errors="surrogatepass"))


def _folder() -> Path:
    if chosen := os.environ.get("TESTGEN_CACHE_DIR"):
        return Path(chosen, "testgen-entries")
    import platformdirs

    return platformdirs.user_cache_path("testgen") / "testgen-entries"
