"""A project's files as IR, parsed on demand and cached by content."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from fnmatch import translate
from functools import cached_property
from typing import Any, TypeVar

from testgen import limits
from testgen.config.settings import Settings
from testgen.project.cache import Cache, code_version
from testgen.project.files import Files, digest
from testgen.project.garbage import uncollected
from testgen.project.imports import Imports
from testgen.syntax import ir
from testgen.syntax.parse_quickly import parse_quickly

T = TypeVar("T")
_RECENT_MODULES = 100


class Project:
    """`syntax` may parse, so call it only in a task of `workers.run_tasks`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files = Files(settings.rootdir, settings.drafts)
        self.cache = Cache(settings.cache)
        self.crashed: frozenset[str] = frozenset()
        """Digests of the sources on which the parser has killed a worker."""
        self.announce: Callable[[str], None] = lambda digest: None
        """Told each source's digest before it is parsed, and "" after."""
        self._modules: dict[str, ir.Module] = {}
        self._recent: dict[str, ir.Module] = {}
        self._derived: dict[tuple[str, str | None], Any] = {}

    @cached_property
    def imports(self) -> Imports:
        return Imports(self.settings, self.files)

    def syntax(self, path: str) -> ir.Module:
        """A file's IR, which is kept until `forget` is called."""
        module = self._modules.get(self.files.look("read", path) or "")
        if module is None:
            source = self.files.read(path)
            if source is None:
                return ir.Module(problem=ir.Problem(1, 1, "cannot be read"))
            # Under the digest of these very bytes, since the file may have changed since it was looked at.
            source_digest = digest(source)
            module = self._recent.pop(source_digest, None) or self.syntax_of(source, path)
            self._modules[source_digest] = module
        return module

    def derived(self, path: str, derive: Callable[[ir.Module], T]) -> T:
        """A table made from a file's IR, and cached by the file's content. The IR itself is not kept for long."""
        name = f"{derive.__module__}.{derive.__name__}"
        table: T | None = self._derived.get((name, self.files.look("read", path)))
        if table is None:
            source = self.files.read(path) or b""
            source_digest = digest(source)
            key = f"{name} {code_version()} {source_digest}"
            table = self.cache.get(key)
            if table is None:
                table = derive(self._modules.get(source_digest) or self._kept_briefly(source, path))
                self.cache.put(key, table)
            self._derived[name, source_digest] = table
        return table

    def _kept_briefly(self, source: bytes, path: str) -> ir.Module:
        """A table often shows that the module must be evaluated, which then needs no second parse."""
        if len(self._recent) >= _RECENT_MODULES:
            del self._recent[next(iter(self._recent))]
        module = self._recent[digest(source)] = self.syntax_of(source, path)
        return module

    def scanned(self, path: str, scan: Callable[[bytes], T]) -> T:
        """The same for a table made from its bytes, which is too quick to make to be worth storing."""
        key = f"{scan.__module__}.{scan.__name__}", self.files.look("read", path)
        if key not in self._derived:
            source = self.files.read(path) or b""
            key = key[0], digest(source)
            self._derived[key] = scan(source)
        table: T = self._derived[key]
        return table

    def forget(self, path: str) -> None:
        self._modules.pop(self.files.look("read", path) or "", None)

    def is_test_module(self, path: str) -> bool:
        """Whether pytest takes a file of this name for tests, or for a conftest."""
        return self._test_names.match(posixpath.basename(path)) is not None

    @cached_property
    def _test_names(self) -> re.Pattern[str]:
        patterns = ("conftest.py", *self.settings.pytest.python_files)
        return re.compile("|".join(translate(posixpath.basename(pattern)) for pattern in patterns))

    def syntax_of(self, source: bytes, path: str = "") -> ir.Module:
        """Test modules go to libcst, as their fixes do. So does other code that this Python cannot parse."""
        if len(source) > limits.SOURCE_BYTES.most:
            return ir.Module(
                problem=ir.Problem(1, 1, f"is larger than {limits.SOURCE_BYTES.most // 10**6} MB, the limit")
            )
        source_digest = digest(source)
        if source_digest in self.crashed:
            return ir.Module(problem=ir.Problem(1, 1, "crashed the parser; it is too large or too deeply nested"))
        self.announce(source_digest)
        with uncollected():  # the parser's tree has no cycles, and is dropped at once
            module = None if self.is_test_module(path) else parse_quickly(source)
            if module is None:
                module = self._parse_with_libcst(source, source_digest)
        self.announce("")
        return module

    def _parse_with_libcst(self, source: bytes, source_digest: str) -> ir.Module:
        key = f"syntax {code_version()} {source_digest}"
        module: ir.Module | None = self.cache.get(key)
        if module is None:
            from testgen.syntax.parse import parse  # importing libcst takes longer than a warm run

            module = parse(source)
            self.cache.put(key, module)
        return module
