"""What the shell does by itself: its builtins, functions and sourced files."""

from __future__ import annotations

import posixpath
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from types import EllipsisType
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from testgen.adopt.jobs import UNKNOWN, Call, Checkout, Origin, shown, unreadable
from testgen.adopt.options import only_asks
from testgen.adopt.shell import conditions
from testgen.adopt.shell.output import printed
from testgen.adopt.shell.programs import Kind, identify, is_about_tests
from testgen.adopt.shell.state import Array, State
from testgen.adopt.shell.statements import Exhausted, Jump, Statements, Status
from testgen.adopt.shell.words import source
from testgen.config.filters import contains

_PARSER = Parser(Language(tree_sitter_bash.language()))
_MENTION = re.compile(r"^(?!\s*#|.*\binstall\b).*(?<![\w.-])pytest(?![\w.=<>-])", re.MULTILINE)


def mentions_pytest(text: str) -> Iterator[tuple[int, str]]:
    """The lines, counted from 0, that seem to call pytest in text that cannot be followed."""
    return ((number, line) for number, line in enumerate(text.splitlines()) if _MENTION.match(line))


class _Script(NamedTuple):
    root: Node
    calls: list[Node]
    """The commands that are seen to call pytest without following anything."""


@lru_cache(maxsize=512)
def _parsed(text: str) -> _Script:
    root = _PARSER.parse(f"{text}\n".encode(errors="replace")).root_node
    return _Script(root, list(_pytest_commands(root)))


def _pytest_commands(node: Node) -> Iterator[Node]:
    if b"pytest" not in (node.text or b""):
        return
    if node.type != "command":
        for child in node.named_children:
            yield from _pytest_commands(child)
    elif any(
        kind is Kind.PYTEST and not only_asks(words) for kind, words, _ in identify([*map(source, node.children)], {})
    ):
        yield node


def _ends_in_error(node: Node) -> bool:
    """Whether the parser gave up on the rest of the line."""
    while node.parent and not node.next_sibling:
        node = node.parent
    after = node.next_sibling
    return after is not None and after.type == "ERROR" and after.start_point.row == node.end_point.row


class Builtins(Statements):
    def __init__(self, checkout: Checkout, outside: re.Pattern[str] | None) -> None:
        super().__init__(State(checkout.top.as_posix()))
        self._outside = outside
        self.checkout = checkout
        self.calls: list[Call] = []
        self.mounts: dict[str, str] = {}
        """Folders under which CI sees a part of the checkout, each with the folder that it stands for."""
        self._open: list[str] = []
        self._saw_tests = False

    @abstractmethod
    def start(self, words: Sequence[str], env: Mapping[str, str], origin: Origin, text: str) -> bool:
        """Follow or record a command that is not the shell's own, and say whether it was understood."""

    def variable(self, name: str) -> Array | None:
        self.checkout.expanded.add(name)
        values = self.state.get(name)
        return (UNKNOWN,) if values is None and self._outside and self._outside.fullmatch(name) else values

    def located(self, name: str) -> str:
        """The absolute path that a name has in the working folder."""
        path = posixpath.normpath(posixpath.join(self.state.cwd, name))
        top = self.checkout.top.as_posix()
        mounts = {**self.mounts, top: top}  # the checkout itself may lie under a mount's name, such as /work
        mount = max((folder for folder in mounts if contains(folder, path)), key=len, default=None)
        return mounts[mount] + path[len(mount) :] if mount else path

    def file(self, name: str) -> str | None:
        """The path from the top of a file that is in the checkout."""
        return self.checkout.relative(".", self.located(name))

    def lines_of(self, name: str) -> list[str]:
        path = self.file(name)
        return self.checkout.peek(path).splitlines() if path else [UNKNOWN]

    def run(self, texts: Sequence[tuple[Origin, str]], env: Mapping[str, str], cwd: str = ".") -> None:
        """Follow pieces of shell text that one process would run, such as one step of the job."""
        with self.subshell(State.started(self.located(cwd), env)):
            for origin, text in texts:
                try:
                    self._follow(text, origin)
                except (Exhausted, RecursionError):
                    doubt = "its scripts loop or recurse past the limit"
                    may_test = self._saw_tests or any(is_about_tests(text) for _, text in texts)
                    self.calls.append(Call(origin, "", (".",), doubt=doubt, has_step=may_test))
                    return

    def command(self, node: Node, redirects: Sequence[Node] = ()) -> Status:
        assignments = [part for part in node.children if part.type == "variable_assignment"]
        env = {source(part.children[0]): self.words.text(part.child_by_field_name("value")) for part in assignments}
        targets = [redirect.children_by_field_name("destination") for redirect in redirects]
        late = [word for words in targets for word in words[1:]]  # the parser gives later words to the redirection
        words = self.words.fields(
            [*node.children_by_field_name("name"), *node.children_by_field_name("argument"), *late]
        )
        if not words:
            return True
        if node.has_error or _ends_in_error(node):
            words.append(UNKNOWN)
        origin = self._origin_of(node)
        self.checkout.written[origin] = None
        if words[0] in self.state.functions:
            return self._call(words, env)
        if (status := self._builtin(words, origin)) is not ...:
            return status
        documents = [redirect for redirect in redirects if redirect.type == "heredoc_redirect"]
        if words[0] in ("cat", "tee"):
            self._copy(words, self.words.document(documents[0]) if documents else self.input)
            return None
        self.emit(printed(words, self.state.cwd, self.checkout.top.as_posix()))
        if words[0] in ("echo", "printf"):
            return True
        if "xargs" in words:
            words += " ".join(self.input).split() or [UNKNOWN]
        if not self.start(words, {**self.state.env, **env}, origin, shown(source(node))):
            for redirect in documents:
                self.unparsed(redirect)
        return None

    def _copy(self, words: list[str], given: list[str]) -> None:
        names = [word for word in words[1:] if not word.startswith("-")]
        if words[0] == "tee":
            for name in names:
                self.emit(given, name)
        elif names:
            given = [line for name in names for line in self.lines_of(name)]
        self.emit(given)

    def unparsed(self, node: Node) -> None:
        path, first = self._origin_of(node)
        for number, line in mentions_pytest(source(node)):
            origin = Origin(path, first + number)
            self.calls.append(Call(origin, shown(line), (".",), doubt="the shell syntax around it is not followed"))

    def _origin_of(self, node: Node) -> Origin:
        return Origin(self.origin.path, self.origin.line + node.start_point.row)

    def _follow(self, text: str, origin: Origin) -> None:
        root, calls = _parsed(text)
        self._saw_tests |= bool(calls)
        with self._inside(origin):
            for node in calls:
                self.checkout.written.setdefault(self._origin_of(node), shown(source(node)))
            self.block([root] if root.type == "ERROR" else root.children)

    @contextmanager
    def _inside(self, origin: Origin) -> Iterator[None]:
        """Follow a function or a file, up to its `return`."""
        outer, self.origin = self.origin, origin
        try:
            yield
        except Jump as jump:
            if jump.args[0] == "exit":
                raise
        finally:
            self.origin = outer

    def _call(self, words: list[str], env: Mapping[str, str]) -> Status:
        body, origin = self.state.functions[words[0]]
        given = {"@": tuple(words[1:]), **{name: (value,) for name, value in env.items()}}
        outer, self.locals = self.locals, {name: self.state.variables.get(name) for name in given}
        self.state.variables.update(given)
        self.state.exported |= set(env)
        try:
            with self._inside(origin):
                self.block([body])
        finally:
            self.state.variables.update({name: hidden or () for name, hidden in self.locals.items()})
            self.locals = outer
        return None

    def _builtin(self, words: list[str], origin: Origin) -> Status | EllipsisType:
        state = self.state
        match words:
            case ["exit" | "return" | "break" | "continue", *_]:
                raise Jump(*words)
            case ["true" | "false" | ":" as name, *_]:
                return name != "false"
            case ["test", *operands]:
                return conditions.holds(operands)
            case ["cd" | "pushd" as name, *operands]:
                folder = operands[-1] if operands else UNKNOWN
                folder = state.variables.get("OLDPWD", (UNKNOWN,))[0] if folder == "-" else folder
                state.variables["OLDPWD"] = (state.cwd,)
                state.folders += (state.cwd,) if name == "pushd" else ()
                state.cwd = UNKNOWN if UNKNOWN in folder else self.located(folder)
            case ["popd", *_] if state.folders:
                state.cwd, state.folders = state.folders[-1], state.folders[:-1]
            case ["shift", *count] if "".join(count).isdecimal() or not count:
                state.variables["@"] = state.variables.get("@", ())[int("".join(count) or 1) :]
            case ["set", "--", *arguments]:
                state.variables["@"] = tuple(arguments)
            case ["set", *options]:
                for previous, word in zip(["", *options], options, strict=False):
                    if word == "allexport" or re.fullmatch("[-+][a-z]*a[a-z]*", word):
                        state.exports_all = (previous if word == "allexport" else word).startswith("-")
            case ["read" | "mapfile" | "readarray" | "getopts", *names]:
                state.variables.update(dict.fromkeys(names, (UNKNOWN,)))
                return None
            case ["eval", *arguments]:
                self._follow(" ".join(arguments), origin)
            case ["source" | ".", name, *arguments]:
                outer = state.variables.get("@", ())
                state.variables["@"] = tuple(arguments) or outer
                if path := self.file(name):
                    self._follow_file(path)
                if arguments:
                    self.state.variables["@"] = outer
            case _:
                return ...
        return True

    def _follow_file(self, path: str) -> None:
        if self._open.count(path) > 1:  # a script may start itself once, such as inside a container
            return
        self._open.append(path)
        outer = self.state.variables.get("BASH_SOURCE", ())
        self.state.variables["BASH_SOURCE"] = ((self.checkout.top / path).as_posix(),)
        try:
            self._follow(self.checkout.read(path), Origin(path))
        except ValueError as error:
            self.calls.append(unreadable(path, error))
        finally:
            self._open.pop()
        self.state.variables["BASH_SOURCE"] = outer
