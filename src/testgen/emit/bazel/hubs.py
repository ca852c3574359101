"""Finds the workspace's hub of Python packages, and reads what it locks."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from testgen.config.tables import read_text, read_toml
from testgen.emit.bazel.build_file import calls, parse, strings, variables_of

_REQUIREMENT = re.compile(r"^[A-Za-z0-9][\w.-]*(?=[ \t]*(?:[\[=<>~!;@#\\]|$))", re.MULTILINE)


class Hub(NamedTuple):
    name: str
    """As the workspace's own BUILD files see it."""
    locked: frozenset[str]


def find_hub(workspace: Path) -> Hub:
    """The first that locks pytest, or else the first."""
    hubs = list(_hubs(workspace))
    return next((hub for hub in hubs if "pytest" in hub.locked), hubs[0] if hubs else Hub("pypi", frozenset()))


def locked_in(locks: Iterable[Path]) -> frozenset[str]:
    names = []
    for lock in locks:
        if lock.name.endswith(("uv.lock", ".toml")):
            document = read_toml(lock)
            packages = [each for each in document.get("package", document.get("packages", ())) if "name" in each]
            # The project's own members resolve to no wheel, so a hub does not have them.
            names += [each["name"] for each in packages if not {"virtual", "editable"} & set(each.get("source", ()))]
        else:
            names += _REQUIREMENT.findall(read_text(lock))
    return frozenset(map(normal_name, names))


def normal_name(name: str) -> str:
    """As rules_python spells a distribution."""
    return re.sub(r"[-_.]+", "_", name).strip("_").lower()


def _hubs(workspace: Path) -> Iterator[Hub]:
    files = [workspace / name for name in ("MODULE.bazel", "WORKSPACE.bazel", "WORKSPACE")]
    found: list[tuple[str, dict[str, list[str]]]] = []
    for file in files:  # it grows by what each includes
        tree = parse(read_text(file) if file.is_file() else "", file)
        for function, given in _calls_with_strings(tree):
            found.append((function, given))
            if function == "include":
                files += [path for label in given[""] if (path := _path_of(workspace, label)) not in files]
    aliases = {
        hub: alias for function, given in found if function == "use_repo" for alias in given for hub in given[alias]
    }
    for function, given in found:
        names = given.get({"parse": "hub_name", "pip_parse": "name"}.get(function, "no hub"))
        if names:
            keys = ["uv_lock"] if given.get("uv_lock") else [key for key in given if key.startswith("requirements")]
            paths = (_path_of(workspace, label) for key in keys for label in given[key])
            yield Hub(aliases.get(names[0]) or names[0], locked_in(path for path in paths if path.is_file()))


def _calls_with_strings(tree: ast.Module) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Each call in the order of the file, with the strings of its arguments. The positional ones are under ""."""
    variables = variables_of(tree)

    def texts(node: ast.expr) -> list[str]:
        value = variables.get(node.id, node) if isinstance(node, ast.Name) else node
        return [] if isinstance(value, ast.Call) else strings(value)

    for function, call in sorted(calls(tree), key=lambda found: found[1].lineno):
        positional = [text for argument in call.args for text in texts(argument)]
        yield function, {"": positional, **{str(word.arg): texts(word.value) for word in call.keywords}}


def _path_of(workspace: Path, label: str) -> Path:
    return workspace / label.rpartition("//")[2].replace(":", "/").lstrip("/")
