"""The dependency graph as JSON, DOT or Mermaid."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence

from testgen.analysis.graph.build import Edge, Node

_SHAPES = {"test": "box", "fixture": "hexagon", "module": "folder", "conftest": "folder", "data": "note"}


def as_json(nodes: Sequence[Node], edges: Sequence[Edge]) -> str:
    """One node or edge a line."""
    lists = [",\n".join(json.dumps(record._asdict()) for record in records) for records in (nodes, edges)]
    return '{{"version": 1, "nodes": [\n{}\n], "edges": [\n{}\n]}}\n'.format(*lists)


def as_dot(nodes: Sequence[Node], edges: Sequence[Edge]) -> str:
    def quoted(text: str) -> str:
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;"))

    lines = [f"  {quoted(node.id)} [shape={_SHAPES.get(node.kind, 'ellipse')}];" for node in nodes]
    lines += [f"  {quoted(source)} -> {quoted(target)} [label={quoted(kind)}];" for source, target, kind in edges]
    return "\n".join(["digraph testgen {", "  rankdir=LR;", *lines, "}\n"])


def as_mermaid(nodes: Sequence[Node], edges: Sequence[Edge]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[^\w ./:-]|(?<![^\W_])_", lambda match: f"#{ord(match[0])};", text)  # labels are Markdown

    keys = {node.id: f"n{index}" for index, node in enumerate(nodes)}
    lines = [f'  {keys[node.id]}["{escaped(node.id)}"]' for node in nodes]
    lines += [f"  {keys[source]} -->|{kind}| {keys[target]}" for source, target, kind in edges]
    return "\n".join(["flowchart LR", *lines, ""])


FORMATS: dict[str, Callable[[Sequence[Node], Sequence[Edge]], str]] = {
    "json": as_json,
    "dot": as_dot,
    "mermaid": as_mermaid,
}
