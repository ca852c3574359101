"""Line numbers and `testgen:` comments from one scan of the text, at a hundredth of the cost of libcst's positions."""

from __future__ import annotations

import re

from testgen.model import Comment

_TOKEN = re.compile(
    r'''\#[^\n]*
      | """[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""
      | \'\'\'[^'\\]*(?:(?:\\.|'(?!\'\'))[^'\\]*)*\'\'\'
      | "[^"\\\n]*(?:\\.[^"\\\n]*)*"
      | '[^'\\\n]*(?:\\.[^'\\\n]*)*' ''',
    re.VERBOSE | re.DOTALL,
)
_DIRECTIVE = re.compile(r"#\s*testgen\s*:\s*(.*)", re.IGNORECASE)


def scan(text: str) -> tuple[list[int], tuple[Comment, ...]]:
    """The line on which each logical line starts, and the comments that address testgen."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    comments = []

    def blank(token: re.Match[str]) -> str:
        if not token[0].startswith("#"):
            return "(" + "\n" * token[0].count("\n") + ")"
        if directive := _DIRECTIVE.search(token[0]):
            before = text[text.rfind("\n", 0, token.start()) + 1 : token.start()]
            line, column = text.count("\n", 0, token.start()) + 1, len(before) + directive.start() + 1
            comments.append(Comment(line, column, directive[1].strip(), alone=not before.strip()))
        return ""

    starts = []
    depth, continued = 0, False
    for number, line in enumerate(_TOKEN.sub(blank, text).split("\n"), 1):
        if not depth and not continued and line and not line.isspace():
            starts.append(number)
        count = line.count
        depth += count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
        continued = line.endswith("\\")
    return starts, tuple(comments)
