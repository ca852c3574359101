"""What a scan for comments and strings tells of a source, at a hundredth of the cost of parsing it."""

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
_TOKEN_OR_STRAY_QUOTE = re.compile(f"""{_TOKEN.pattern} | " | ' """, _TOKEN.flags)
_SHORTEST_PROSE = 200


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


def without_prose(text: str) -> str | None:
    """Without its comments and long strings, and with each other string on one line.

    None if it is not clear where they end, as when an f-string nests its own quotes.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    kept, end = [], 0
    for token in _TOKEN_OR_STRAY_QUOTE.finditer(text):
        start, found = token.start(), token[0]
        may_hold_code = "{" in found and found[0] != "#" and not set(text[max(start - 2, 0) : start]).isdisjoint("fFtT")
        if found in ("'", '"') or (may_hold_code and found.count("{") != found.count("}")):
            return None
        is_prose = found[0] == "#" or (len(found) >= _SHORTEST_PROSE and not may_hold_code)
        if is_prose or "\n" in found:
            kept += [text[end:start], " " if is_prose else found.replace("\n", " ")]
            end = token.end()
    return "".join([*kept, text[end:]])
