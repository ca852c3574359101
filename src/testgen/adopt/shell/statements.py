"""The shell's control flow. Where a condition is unknown, both ways are taken."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from tree_sitter import Node

from testgen.adopt.jobs import UNKNOWN, Origin
from testgen.adopt.shell import conditions
from testgen.adopt.shell.output import doubted
from testgen.adopt.shell.state import Array, State, merge
from testgen.adopt.shell.words import MAX_LENGTH, Words, source
from testgen.config.expressions import any_of, negate

MAX_STEPS = 20_000

Status = bool | None


class Jump(Exception):
    """`exit`, `return`, `break` or `continue`, and the words after it."""

    @property
    def fails(self) -> bool:
        return self.args[0] == "exit" and self.args[1:] not in ((), ("0",)) and UNKNOWN not in self.args


class Exhausted(Exception):
    """The scripts of one job took more than `MAX_STEPS`."""


class Statements(ABC):
    def __init__(self, state: State) -> None:
        self.state = state
        self.origin = Origin("")
        """Where the text that is being followed starts."""
        self.output: list[str] = []
        self.input = [UNKNOWN]
        self.appended: dict[str, list[str]] = {}
        """The lines that were written to each file."""
        self._redirects: dict[Node, list[Node]] = {}
        self.locals: dict[str, Array | None] = {}
        """What the running function's local variables hide."""
        self.steps = 0
        self.certain = True
        """Whether no unknown condition guards the statement that is being followed."""

    @abstractmethod
    def command(self, node: Node, redirects: Sequence[Node] = ()) -> Status: ...

    @abstractmethod
    def unparsed(self, node: Node) -> None: ...

    @abstractmethod
    def variable(self, name: str) -> Array | None: ...

    @property
    def words(self) -> Words:
        return Words(self.state, self._output_of, self.variable)

    def block(self, nodes: Sequence[Node]) -> Status:
        status: Status = True
        for node in nodes:
            if node.is_named and node.type != "comment":
                status = self._statement(node)
        return status

    def emit(self, lines: Sequence[str], file: str | None = None) -> None:
        target = self.output if file is None else self.appended.setdefault(file, [])
        target += lines if self.certain else map(doubted, lines)

    @contextmanager
    def _captured(self) -> Iterator[list[str]]:
        """Gives what is printed inside, as it is if the inside runs at all."""
        outer, certain = self.output, self.certain
        self.output, self.certain = [], True
        try:
            yield self.output
        finally:
            self.output, self.certain = outer, certain

    def _redirected(self, node: Node, redirects: list[Node]) -> Status:
        inner = [part for redirect in redirects for part in redirect.children if part.type == "file_redirect"]
        writes = [each for each in (*redirects, *inner) if re.match(r"[1&]?>(?!&)", source(each))]
        run = partial(self.command, node, redirects) if node.type == "command" else partial(self._statement, node)
        if not writes:
            return run()
        with self._captured() as lines:
            status = run()
        self.emit(lines, self.words.text(writes[-1].child_by_field_name("destination")))
        return status

    def _pipeline(self, stages: list[Node]) -> None:
        outer = self.input
        for stage in stages:
            with self._captured() as lines, self.subshell(self.state.copy()):
                self._statement(stage)
            self.input = lines
        self.emit(self.input)
        self.input = outer

    def _statement(self, node: Node) -> Status:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise Exhausted
        if redirects := self._redirects.pop(node, None):
            return self._redirected(node, redirects)
        match node.type:
            case "command":
                return self.command(node)
            case "redirected_statement":
                body = last = node.child_by_field_name("body")
                while last and last.type in ("list", "pipeline"):  # the parser gives the whole what is the last one's
                    last = last.named_children[-1]
                if last:
                    self._redirects[last] = node.children_by_field_name("redirect")
                return self.block([body] if body else [])
            case "list":
                return self._list(list(_chain(node)))
            case "if_statement":
                return self._if([node, *(part for part in node.children if part.type.endswith("_clause"))])
            case "case_statement":
                items = [part for part in node.children if part.type == "case_item"]
                return self._case(self.words.text(node.child_by_field_name("value")), items)
            case "for_statement":
                self._for(node)
            case "while_statement" | "c_style_for_statement":
                self._while(node)
            case "test_command":
                return conditions.holds([self.words.text(word) for word in conditions.operands(node)])
            case "negated_command":
                return negate(self.block(node.children))
            case "subshell":
                with self.subshell(self.state.copy()):
                    return self.block(node.children)
            case "pipeline":
                self._pipeline([part for part in node.named_children if part.type != "comment"])
                return None
            case "compound_statement" | "do_group" | "variable_assignments":
                return self.block(node.children)
            case "ERROR":
                self.unparsed(node)
                self._branch(None, partial(self.block, node.children), lambda: None)
            case _:
                self._define(node)
        return True

    @contextmanager
    def subshell(self, state: State) -> Iterator[None]:
        outer, self.state = self.state, state
        try:
            yield
        except Jump:
            pass
        finally:
            self.state = outer

    def _define(self, node: Node) -> None:
        if node.type == "function_definition":
            self.state.functions[source(node.named_children[0])] = node.named_children[1], self.origin
        elif node.type == "variable_assignment":
            self._assign(node)
        elif node.type == "unset_command":
            self.state.variables.update(dict.fromkeys(map(source, node.named_children), ()))
        elif node.type == "declaration_command":
            options = "".join(source(part) for part in node.named_children if source(part).startswith("-"))
            for part in node.named_children:
                self._declare(node.children[0].type, options, part)

    def _declare(self, keyword: str, options: str, node: Node) -> None:
        is_assignment = node.type == "variable_assignment"
        # The parser takes `export "A=b"` for a plain word.
        for word in [source(node.children[0])] if is_assignment else self.words.fields([node]):
            name, equals, value = word.partition("=")
            if keyword == "export" and "n" in options:
                self.state.exported -= {name}
            elif keyword == "export" or "x" in options:
                self.state.exported |= {name}
            if keyword == "local":
                self.locals.setdefault(name, self.state.variables.get(name))
            if equals:
                self.state.variables[name] = (value,)
        self._define(node)

    def _assign(self, node: Node) -> None:
        name, value = source(node.children[0]), node.child_by_field_name("value")
        old = self.state.variables.get(name, ()) if node.children[1].type == "+=" else ()
        new: Array
        if "[" in name:
            name, new = name.partition("[")[0], (UNKNOWN,)
        elif value and value.type == "array":
            new = (*old, *self.words.fields(part for part in value.named_children if part.type != "comment"))
        else:
            new = ("".join(old[:1]) + self.words.text(value), *old[1:])
        self.state.variables[name] = new if sum(map(len, new)) < MAX_LENGTH else (UNKNOWN,)
        if self.state.exports_all:
            self.state.exported |= {name}

    def _branch(self, condition: Status, then: Callable[[], Status], otherwise: Callable[[], Status]) -> Status:
        if condition is not None:
            try:
                return then() if condition else otherwise()
            except Jump as jump:
                if jump.fails and self.certain:  # the job does pass, so it must set a variable that was not seen
                    return None
                raise
        start, ends, jumps = self.state, [], []
        certain, self.certain = self.certain, False
        for way in (then, otherwise):
            self.state = start.copy()
            try:
                way()
                ends.append(self.state)
            except Jump as jump:
                jumps.append(jump)
        self.certain = certain
        if not ends:
            raise min(jumps, key=lambda jump: ("continue", "break", "return", "exit").index(jump.args[0]))
        self.state = merge(*ends) if ends[1:] else ends[0]
        return None

    def _list(self, chain: list[Node], status: Status = True, operator: str = "&&") -> Status:
        """The rest of a list stays inside the branch, so that `make && cd tests && pytest` knows its folder."""
        if not chain:
            return status
        rest = partial(self._list, chain[2:], operator=chain[1].type if chain[1:] else "")
        if status is None and any(link.type != operator for link in chain[1::2]):
            self._branch(None, partial(self.block, chain[:1]), lambda: None)
            return rest(None)
        wanted = operator == "&&"
        condition = None if status is None else status == wanted
        return self._branch(condition, lambda: rest(self.block(chain[:1])), lambda: rest(not wanted))

    def _if(self, clauses: list[Node]) -> Status:
        if not clauses:
            return True
        parts = [part for part in clauses[0].children if not part.type.endswith("_clause")]
        cut = next((position for position, part in enumerate(parts) if part.type == "then"), 0)
        return self._branch(self.block(parts[:cut]), partial(self.block, parts[cut:]), partial(self._if, clauses[1:]))

    def _case(self, text: str, items: list[Node]) -> Status:
        if not items:
            return True
        patterns = items[0].children_by_field_name("value")
        chosen = any_of(conditions.matches(text, self.words.text(pattern)) for pattern in patterns)
        body = [part for part in items[0].children if part not in patterns]
        return self._branch(chosen, partial(self.block, body), partial(self._case, text, items[1:]))

    def _for(self, node: Node) -> None:
        listed = any(part.type == "in" for part in node.children)
        for value in self.words.fields(node.children_by_field_name("value")) if listed else self.state.get("@") or ():
            self.state.variables[source(node.named_children[0])] = (value,)
            if not self._turn(node):
                break

    def _while(self, node: Node) -> None:
        """Loop while the condition is known to hold. If it is unknown, one turn shows what the body changes."""
        condition: Status = None
        while node.type == "while_statement":
            condition = self.block(node.children_by_field_name("condition"))
            condition = negate(condition) if node.children[0].type == "until" else condition
            before = self.state.copy()
            if not condition or not self._turn(node) or self.state == before:
                break
        if condition is None:
            self._branch(None, partial(self._turn, node), lambda: None)

    def _turn(self, loop: Node) -> bool:
        """Follow a loop's body once, and say whether the loop goes on."""
        try:
            self.block(loop.children_by_field_name("body"))
        except Jump as jump:
            if jump.args[0] not in ("break", "continue"):
                raise
            return bool(jump.args[0] == "continue")
        return True

    def _output_of(self, node: Node) -> str:
        with self._captured() as lines, self.subshell(self.state.copy()):
            self.block(node.children)
        text = "\n".join(lines)
        return UNKNOWN if UNKNOWN in text or not text else text


def _chain(node: Node) -> Iterator[Node]:
    """The commands of a list, with the operators between them."""
    for part in node.children:
        if part.type == "list":
            yield from _chain(part)
        elif part.type != "comment":
            yield part
