"""Searches the repository for code that may change a module's variable, as a registration does."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from testgen.plan.proof.modules import Module, Modules, changed_by, dotted, rebound_by
from testgen.project.files import Files

_NOT_THE_PROJECT = ("__pycache__", "node_modules", "site-packages")
ENVIRONMENT = ""
"""The path of a variable of the environment."""


class Writers:
    def __init__(self, files: Files, modules: Modules) -> None:
        self._files = files
        self._modules = modules

    @cached_property
    def sources(self) -> list[str]:
        """Every Python file under the rootdir."""
        return list(self._sources_under(""))

    @property
    def folders(self) -> list[str]:
        return sorted({posixpath.dirname(path) or "." for path in self.sources})

    def changed(self, variables: set[tuple[str, str]]) -> set[tuple[str, str]]:
        """Those of these paths and names that anything may change, besides their own modules' top-level statements."""
        by_name: dict[str, set[tuple[str, str]]] = {}
        for variable in variables:
            by_name.setdefault(variable[1], set()).add(variable)
        fixed = {(path, name) for path, name in variables if path and self._modules[path].is_immutable(name)}
        found: set[tuple[str, str]] = set()
        for path in self.sources if variables else ():
            words = set(re.findall(r"\w+", (self._files.read(path) or b"").decode(errors="replace")))
            if named := {variable for word in words & by_name.keys() for variable in by_name[word]} - found:
                found |= _changed_in(self._modules[path], named, fixed)
                self._modules.forget(path)
        return found

    def _sources_under(self, folder: str) -> Iterator[str]:
        names = self._files.names(folder or ".")
        for name in () if folder and "pyvenv.cfg" in names else names:
            path = folder + name
            if name.endswith(".py"):
                yield path
            elif name[0] != "." and name not in _NOT_THE_PROJECT and self._is_real_folder(path):
                yield from self._sources_under(f"{path}/")

    def _is_real_folder(self, path: str) -> bool:
        return self._files.kind(path) == "folder" and not (self._files.root / path).is_symlink()


def _changed_in(module: Module, variables: set[tuple[str, str]], fixed: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """`fixed` are those whose values are immutable."""
    if not module.is_read:
        return variables
    own = {name for path, name in variables if path == module.path}
    found = {(module.path, name) for name in changed_in_functions(module, own)}
    if others := {variable for variable in variables if variable[0] != module.path}:
        nodes = list(_nodes(module.body))
        rebound = {name for node in nodes for name in rebound_by(node)}
        changed = _changed_and_not_owned(nodes) if others - fixed else set()
        found |= {variable for variable in others if variable[1] in (rebound if variable in fixed else changed)}
    return found


def changed_in_functions(module: Module, names: set[str]) -> set[str]:
    """Those of the names that a module's functions may change, without each one's own local variables."""
    found: set[str] = set()
    lines = module.lines_naming(names) if names else []
    for function in module.functions.values() if lines else ():
        if any(function.lineno <= line <= (function.end_lineno or line) for line in lines):
            nodes = list(_nodes(function.body))
            bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
            bound |= {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
            shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
            shared |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
            # Whatever is a default may be changed under the parameter's name.
            defaults = {name for node in function.args.defaults for name in dotted(node)[-1:]}
            changed = _changed(nodes)
            found |= (changed - (bound - shared)) | (defaults if changed & bound else set())
    return found & names


def _changed_and_not_owned(nodes: list[ast.AST]) -> set[str]:
    """The names that a module may change, of those that it imports, looks up on something, or spells."""
    foreign = {node.name for node in nodes if isinstance(node, ast.alias)}
    foreign |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    foreign |= {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return _changed(nodes) if "*" in foreign else _changed(nodes) & foreign


def _changed(nodes: list[ast.AST]) -> set[str]:
    """With the names that they are aliases of."""
    changed = {name for node in nodes for name in changed_by(node)}
    for node in reversed(nodes):
        if isinstance(node, ast.alias) and node.asname in changed:
            changed.add(node.name)
        elif isinstance(node, ast.Assign) and any(changed.intersection(dotted(t)[-1:]) for t in node.targets):
            changed.update(dotted(node.value)[-1:])
    return changed


def _nodes(body: Iterable[ast.stmt]) -> Iterator[ast.AST]:
    return (node for statement in body for node in ast.walk(statement))
