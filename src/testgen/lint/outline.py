"""A file's text and the extent of its statements, without parsing it."""

from __future__ import annotations

import ast
import io
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from testgen.model import Comment
from testgen.project.files import Files
from testgen.syntax.lines import scan


def decode_source(source: bytes) -> str:
    """As Python reads it, with `\\n` for every line ending. What is not valid is replaced, since this is for show."""
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(source).readline)[0]
        return io.TextIOWrapper(io.BytesIO(source), encoding, errors="replace").read()
    except (SyntaxError, LookupError):
        return source.decode(errors="replace")


def parse_expression(text: str) -> ast.expr | None:
    with warnings.catch_warnings(), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        warnings.simplefilter("ignore")
        return ast.parse(f"({text}\n)", mode="eval").body
    return None


def _without_last_comment(text: str) -> str:
    if "#" in text.rpartition("\n")[2]:
        with suppress(SyntaxError, tokenize.TokenError):
            for token in tokenize.generate_tokens(io.StringIO(text).readline):
                if token.type == tokenize.COMMENT and token.start[0] > text.count("\n"):
                    return text.removesuffix(token.string)
    return text


class Outline:
    """Lines count from 1. A *statement* is named by the line on which it starts; a decorator is one too."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = text.split("\n")

    @cached_property
    def _scan(self) -> tuple[list[int], tuple[Comment, ...]]:
        return scan(self.text)

    @property
    def comments(self) -> tuple[Comment, ...]:
        return self._scan[1] if "testgen" in self.text.lower() else ()

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def indent(self, number: int) -> int:
        return len(self.line(number)) - len(self.line(number).lstrip())

    def statement(self, line: int) -> range:
        """The lines of the statement that holds this line, without its block and the comments after it."""
        starts = self._scan[0]
        index = bisect_right(starts, line)
        if not index:
            return range(0)
        stop = starts[index] if index < len(starts) else len(self.lines) + 1
        while stop - 1 > starts[index - 1] and self.line(stop - 1).lstrip()[:1] in ("", "#"):
            stop -= 1
        return range(starts[index - 1], stop)

    def statement_after(self, line: int) -> range:
        starts = self._scan[0]
        index = bisect_right(starts, line)
        return self.statement(starts[index]) if index < len(starts) else range(0)

    def extent(self, statement: range) -> range:
        """A statement with its block and, for a definition or one of its decorators, all of the definition."""
        if not statement:
            return statement
        first = head = statement
        while self._is_decorator(above := self.statement(first.start - 1)):
            first = above
        while self._is_decorator(head) and (below := self.statement_after(head.start)):
            head = below
        last = head
        while (below := self.statement_after(last.start)) and self.indent(below.start) > self.indent(head.start):
            last = below
        return range(first.start, last.stop)

    def is_definition(self, statement: range) -> bool:
        return self._is_decorator(statement) or (bool(statement) and self._keyword(statement.start) in ("def", "class"))

    def function_around(self, statement: range) -> range:
        """The extent of the outermost function that holds a statement, or no lines."""
        found, depth, above = range(0), self.indent(statement.start), statement
        while depth and (above := self.statement(above.start - 1)):
            if self.indent(above.start) < depth:
                depth = self.indent(above.start)
                if self._keyword(above.start) == "def":
                    found = above
        return self.extent(found)

    def decorator(self, line: int) -> str:
        """The expression of the decorator that starts on this line, without its indentation, or nothing."""
        statement = self.statement(line)
        if statement.start != line or not self._is_decorator(statement):
            return ""
        margin = self.line(line)[: self.indent(line)]
        text = "\n".join(self.line(number).removeprefix(margin) for number in statement)
        return _without_last_comment(text[1:]).strip()

    def outer_decorators(self) -> Iterator[str]:
        """Those of the functions and classes that are in no function."""
        function_indent = None
        for line in self._scan[0] if "@" in self.text else ():
            if function_indent is not None and self.indent(line) > function_indent:
                continue
            function_indent = self.indent(line) if self._keyword(line) == "def" else None
            if self.line(line).lstrip().startswith("@"):
                yield self.decorator(line)

    def _keyword(self, line: int) -> str:
        words = self.line(line).split(maxsplit=2)
        return "".join(words[1:2] if words[:1] == ["async"] else words[:1])

    def _is_decorator(self, statement: range) -> bool:
        return bool(statement) and self.line(statement.start).lstrip().startswith("@")


class Outlines(dict[str, Outline]):
    """By path, read on demand."""

    def __init__(self, files: Files) -> None:
        self.files = files

    def __missing__(self, path: str) -> Outline:
        self[path] = Outline(decode_source(self.files.read(path) or b""))
        return self[path]
