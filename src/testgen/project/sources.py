"""A project's files as IR, parsed on demand and cached by content."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from testgen.config.settings import Settings
from testgen.project.cache import Cache, code_version
from testgen.project.files import Files
from testgen.project.imports import Imports
from testgen.syntax import ir
from testgen.syntax.limits import MAX_SOURCE_BYTES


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

    @cached_property
    def imports(self) -> Imports:
        return Imports(self.settings, self.files)

    def syntax(self, path: str, keep: bool = True) -> ir.Module:
        """A file's IR. Pass `keep=False` for a file that is needed once, to save memory."""
        key = self.files.look("read", path)
        if key is None:
            return ir.Module(problem=ir.Problem(1, 1, "cannot be read"))
        module = self._modules.get(key) or self.syntax_of(key, lambda: self.files.read(path) or b"")
        if keep:
            self._modules[key] = module
        return module

    def forget(self, path: str) -> None:
        self._modules.pop(self.files.look("read", path) or "", None)

    def syntax_of(self, digest: str, read: Callable[[], bytes]) -> ir.Module:
        """The IR of the source with this digest, which is read only if it is not cached."""
        key = f"syntax {code_version('syntax')} {digest}"
        module: ir.Module | None = self.cache.get(key)
        if module is not None:
            return module
        if digest in self.crashed:
            return ir.Module(problem=ir.Problem(1, 1, "crashed the parser; it is too large or too deeply nested"))
        if len(source := read()) > MAX_SOURCE_BYTES:
            return ir.Module(problem=ir.Problem(1, 1, f"is larger than {MAX_SOURCE_BYTES // 10**6} MB, the limit"))
        from testgen.syntax.parse import parse

        self.announce(digest)
        module = parse(source)
        self.announce("")
        self.cache.put(key, module)
        return module
