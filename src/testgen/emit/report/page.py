"""Puts the data, the script and the style into one file."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import Any

from testgen.analysis.graph.build import Graph


def render_page(data: Mapping[str, Any], graph: Graph) -> str:
    page, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    # With no `<` in it, nothing that a user wrote can end the element. The script sets only `textContent`.
    text = json.dumps({**data, "nodes": _compact(graph)}, separators=(",", ":")).replace("<", "\\u003c")
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
    return Template(page).substitute(policy=policy, style=style, script=script, data=text)


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _compact(graph: Graph) -> list[Any]:
    """A node is `[id, kind, line, the positions of the nodes that it depends on]`."""
    nodes, edges = graph.records(graph.digraph)
    positions = {node.id: position for position, node in enumerate(nodes)}
    targets: list[list[int]] = [[] for _ in nodes]
    for edge in edges:
        targets[positions[edge.source]].append(positions[edge.target])
    return [[node.id, node.kind, node.line, each] for node, each in zip(nodes, targets, strict=True)]
