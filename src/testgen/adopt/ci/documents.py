"""Reads YAML as CI services do, and remembers the line of each string."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import yaml

from testgen.adopt.jobs import UNKNOWN, Origin


class Text(str):
    origin: Origin


class Number(Text):
    """Written without quotes. It keeps its spelling, so that `3.10` stays a version."""


class Reference(tuple[str, ...]):
    """GitLab's `!reference [job, key]`."""


class _Loader(yaml.SafeLoader):
    """`on` stays a word and `3.10` a version, which YAML 1.1 would make true and 3.1."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    path = ""

    def text(self, node: yaml.ScalarNode) -> Text:
        is_number = not node.style and re.fullmatch(r"-?\d+(\.\d+)?", node.value)
        text = Number(node.value) if is_number else Text(node.value)
        text.origin = Origin(self.path, node.start_mark.line + (2 if node.style in ("|", ">") else 1))
        return text

    def reference(self, node: yaml.SequenceNode) -> Reference:
        return Reference(map(spelled, self.construct_sequence(node)))


for _tag, _pattern in {"bool": "[Tt]rue|TRUE|[Ff]alse|FALSE", "null": "~|null|", "merge": "<<"}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:str", _Loader.text)
_Loader.add_constructor("!reference", _Loader.reference)


def load(text: str, path: str, list_key: str = "") -> Mapping[str, Any]:
    """The last document of a file, under `list_key` if it is a list. Raises ValueError, with a predicate."""
    try:
        documents = list(yaml.load_all(text, type("Loader", (_Loader,), {"path": path})))
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"is not valid YAML{line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError("is not valid YAML") from None
    last = documents[-1] if documents else None
    return {list_key: last} if isinstance(last, list) else table(last)


def table(value: object, *keys: str) -> Mapping[str, Any]:
    """The mapping under these keys, or an empty one if the file has something else there."""
    if not isinstance(value, Mapping):
        return {}
    return table(value.get(keys[0]), *keys[1:]) if keys else value


def items(value: object) -> list[Any]:
    """A list that may be written as its one item."""
    return value if isinstance(value, list) else [] if value is None else [value]


def spelled(value: object) -> str:
    """A value as a variable would hold it."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value) if isinstance(value, str | int | float) else UNKNOWN


def origin_of(value: object, path: str) -> Origin:
    return value.origin if isinstance(value, Text) else Origin(path)
