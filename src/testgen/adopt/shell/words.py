"""Expands the words of a command: quotes, variables, arrays and braces. Globs are left as they are."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from tree_sitter import Node

from testgen.adopt.jobs import UNKNOWN
from testgen.adopt.shell.state import Array, State

MAX_LENGTH = 100_000
MAX_ALTERNATIVES = 256

_BREAK, _QUOTED = "\x1f", "\x1e"
"""Where a word ends, and that a word counts even if it is empty."""
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion", "process_substitution")


def source(node: Node) -> str:
    return (node.text or b"").decode()


def alternatives(text: str) -> list[str]:
    """`a{b,c}` is `ab` and `ac`."""
    done: list[str] = []
    pending = [text]
    while pending:
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            return [UNKNOWN]
        if match := _BRACES.search(word := pending.pop()):
            pending += [word[: match.start()] + part.strip() + word[match.end() :] for part in match[1].split(",")][
                ::-1
            ]
        else:
            done.append(word)
    return done


class Words:
    def __init__(self, state: State, output_of: Callable[[Node], str], variable: Callable[[str], Array | None]) -> None:
        self.state = state
        self.variable = variable
        self.output_of = output_of

    def fields(self, nodes: Iterable[Node]) -> list[str]:
        """The arguments that these words become."""
        fields = []
        for node in nodes:
            text = self._expand(node, quoted=False)
            braced = node.type == "concatenation" and any(source(part) == "{" for part in node.children)
            for word in alternatives(text) if braced else [text]:
                fields += [part.replace(_QUOTED, "") for part in word.split(_BREAK) if part]
        return fields

    def text(self, node: Node | None) -> str:
        """A word where the shell does not split, such as the right side of an assignment."""
        return self._expand(node, quoted=True).replace(_QUOTED, "").replace(_BREAK, " ") if node else ""

    def document(self, redirect: Node) -> list[str]:
        """The lines of a here-document."""
        parts = {part.type: part for part in redirect.children}
        if "heredoc_body" not in parts:
            return []
        body = parts["heredoc_body"]
        literal = source(parts["heredoc_start"])[:1] in "'\"\\"
        text = source(body) if literal else self._interpolated(body, 0, len(body.text or b""))
        return [line.strip() for line in text.replace(_QUOTED, "").replace(_BREAK, " ").splitlines()]

    def _expand(self, node: Node, quoted: bool) -> str:
        if node.type in ("raw_string", "ansi_c_string"):
            return _QUOTED + source(node).removeprefix("$")[1:-1]
        if node.type == "string":
            return self._string(node)
        if node.type in _EXPANSIONS:
            text = self._substitute(node, quoted)
            return text if len(text) < MAX_LENGTH else UNKNOWN
        if node.type in ("concatenation", "command_name"):
            return "".join(self._expand(part, quoted) for part in node.children)
        if node.type == "brace_expression":
            return UNKNOWN
        text = source(node) if quoted else re.sub(r"(?<!\\)\s+", _BREAK, source(node))
        return re.sub(r"\\(.)", r"\1", text)

    def _string(self, node: Node) -> str:
        parts = [part for part in node.children if part.type in _EXPANSIONS]
        text = self._interpolated(node, 1, -1)
        return text if len(parts) == 1 and "@" in source(parts[0]) else _QUOTED + text

    def _interpolated(self, node: Node, start: int, end: int) -> str:
        data, pieces = node.text or b"", []
        for part in (part for part in node.children if part.type in _EXPANSIONS):
            blanks = len(source(part)) - len(source(part).lstrip())  # the parser counts them into the expansion
            pieces += [_unescape(data[start : part.start_byte - node.start_byte + blanks]), self._expand(part, True)]
            start = part.end_byte - node.start_byte
        return "".join([*pieces, _unescape(data[start:end])])

    def _substitute(self, node: Node, quoted: bool) -> str:
        if node.type == "command_substitution":
            return _joined((self.output_of(node),), quoted)
        if node.type not in ("simple_expansion", "expansion") or not node.named_children:
            return UNKNOWN
        subject, *operands = node.named_children
        operator = "".join(map(source, node.children_by_field_name("operator")))
        name, _, index = source(subject).removesuffix("]").partition("[")
        index = name if name in ("@", "*") else index or "0"
        values = self.variable(name)
        if index not in ("@", "*"):
            values = values and values[int(index) :][:1] if index.isdecimal() else (UNKNOWN,)
        if operator.lstrip(":") in ("-", "=", "+") and subject == node.children[1]:
            return self._default(name, values or (), operator, operands, quoted)
        if values is None or (operator and UNKNOWN in "".join(values)):
            return UNKNOWN
        if operator == "#" and subject != node.children[1] and index in ("@", "*"):
            return str(len(values))
        if operator == ":" and name == "@" and operands and source(operands[0]).isdecimal():
            values = values[max(int(source(operands[0])) - 1, 0) :]
        elif operator in ("#", "##", "%", "%%") and operands and "$" not in source(operands[0]):
            values = tuple(_trim(value, operator, source(operands[0])) for value in values)
        elif operator in (",,", "^^") and not operands:
            values = tuple(value.lower() if operator == ",," else value.upper() for value in values)
        elif operator.lstrip(":") != "?" and operator:
            return UNKNOWN
        return _joined((" ".join(values),) if index == "*" else values, quoted, keep=index == "@")

    def _default(self, name: str, values: Array, operator: str, operands: list[Node], quoted: bool) -> str:
        """A variable that nothing was seen to set is taken to be unset, since the script provides for that."""
        if values == (UNKNOWN,):
            return UNKNOWN
        is_set = bool("".join(values) if operator.startswith(":") else values)
        if is_set != operator.endswith("+"):
            return _joined(values, quoted, keep=len(values) > 1) if is_set else ""
        if operator.endswith("="):
            self.state.variables[name] = ("".join(map(self.text, operands)),)
        parts = [part for node in operands for part in (node.children if node.type == "concatenation" else [node])]
        text = ""
        for previous, part in zip([None, *parts], parts, strict=False):
            gap = previous is not None and previous.end_byte < part.start_byte
            text += ((" " if quoted else _BREAK) if gap else "") + self._expand(part, quoted)
        return text


def _joined(values: Array, quoted: bool, keep: bool = False) -> str:
    if quoted:
        return _BREAK.join(_QUOTED + value if keep else value for value in values)
    return re.sub(r"\s+", _BREAK, " ".join(values))


def _unescape(data: bytes) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", data.decode())


def _trim(value: str, operator: str, pattern: str) -> str:
    """`#` cuts the shortest match off the start, and `%` off the end. Doubled, they cut the longest."""
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        gone, kept = (value[:cut], value[cut:]) if "#" in operator else (value[cut:], value[:cut])
        if fnmatchcase(gone, pattern):
            return kept
    return value
