"""The text of a proposal: its TOML, and the snippets that put testgen into pre-commit and CI."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from testgen.adopt.decisions import Decision
from testgen.adopt.marks import Marks
from testgen.adopt.proposal import ProposedLane

WIDTH = 120

SNIPPETS = """\
Add the hook to .pre-commit-config.yaml:

  - repo: local
    hooks:
      - id: testgen-lint
        name: testgen lint
        entry: testgen lint
        language: system
        always_run: true
        pass_filenames: false

Add these commands to a CI job that installs testgen. It needs neither a GPU nor the project's dependencies:

  testgen lint
"""
CHECK = "  testgen init --check\n"


def configuration(lanes: Sequence[ProposedLane], decisions: Sequence[Decision], prefix: str = "") -> str:
    """`prefix` is `tool.testgen.` for `pyproject.toml`."""
    blocks = []
    for advice, items in decisions:
        blocks.append("\n".join([*_comment(advice), *(line for item in items for line in _comment(f"- {item}", "  "))]))
    for lane in lanes:
        title, steps = f"{prefix}lanes.{_key(lane.name)}", lane.table.get("steps", ())
        # Steps that each fit on a line are a list, and otherwise they are tables.
        apart = steps if any(len(f"  {_value(step)},") > WIDTH for step in steps) else ()
        keys = {key: value for key, value in lane.table.items() if key != "steps" or not apart}
        comments = [line for text in lane.comments for line in _comment(text)]
        blocks.append("\n".join([*comments, f"[{title}]", *_entries(keys)]))
        blocks += ["\n".join([f"[[{title}.steps]]", *_entries(step)]) for step in apart]
    return "\n\n".join(blocks) + "\n"


def advice(marks: Marks, registered: Sequence[str], has_gpu_lane: bool) -> str:
    """What the tests say about marks, if they have anything to do with a GPU."""
    if not marks.needing:
        return ""
    names = marks.selecting or ("gpu",)
    lines = [f"Tests that need a GPU: {marks.needing:,}. Without the mark {' or '.join(names)}: {marks.unmarked:,}."]
    if not has_gpu_lane:
        lines.append("No job was seen to have a GPU. If one has, give its lane `gpus` or `devices`.")
    if missing := [name for name in names if name not in registered]:
        lines.append("To select them by mark, register it in pytest's `markers`, unless a conftest does:\n")
        lines += [f"  {name}: needs a GPU" for name in missing]
    return "\n".join(lines) + "\n"


def _entries(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        line = f"{_key(key)} = {_value(value)}"
        if len(line) > WIDTH and isinstance(value, Mapping):
            yield from (f"{_key(key)}.{entry}" for entry in _entries(value))
        elif (len(line) > WIDTH or key == "steps") and isinstance(value, list):
            yield "\n".join([f"{_key(key)} = [", *(f"  {_value(item)}," for item in value), "]"])
        else:
            yield line


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(key)} = {_value(item)}' for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _comment(text: str, indent: str = "") -> list[str]:
    text = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent="# ",
        subsequent_indent=f"# {indent}",
        break_long_words=False,
        break_on_hyphens=False,
    )
