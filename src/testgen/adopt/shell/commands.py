"""Follows commands into functions, scripts and tox, and records those that run tests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import EllipsisType

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from testgen.adopt import tox
from testgen.adopt.jobs import UNKNOWN, Call, Checkout, Origin, shown, unreadable
from testgen.adopt.options import only_asks
from testgen.adopt.shell import conditions
from testgen.adopt.shell.programs import Kind, Program, identify, is_about_tests
from testgen.adopt.shell.state import State
from testgen.adopt.shell.statements import Exhausted, Jump, Statements, Status
from testgen.adopt.shell.words import source
from testgen.adopt.wheels import wheel_test

_PARSER = Parser(Language(tree_sitter_bash.language()))
_STARTS_PYTEST = re.compile(r"""pytest\.(console_)?main\(|["']-m["'],\s*["']pytest["']|[\[(]\s*["']pytest(["'],| -)""")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_MENTION = re.compile(r"^(?!\s*#|.*\binstall\b).*(?<![\w.-])pytest(?![\w.=<>-])", re.MULTILINE)


def mentions_pytest(text: str) -> Iterator[tuple[int, str]]:
    """The lines, counted from 0, that seem to call pytest in text that cannot be followed."""
    return ((number, line) for number, line in enumerate(text.splitlines()) if _MENTION.match(line))


def _pytest_commands(node: Node) -> Iterator[Node]:
    if b"pytest" not in (node.text or b""):
        return
    if node.type != "command":
        for child in node.named_children:
            yield from _pytest_commands(child)
    elif any(
        kind is Kind.PYTEST and not only_asks(words) for kind, words, _ in identify([*map(source, node.children)])
    ):
        yield node


def _ends_in_error(node: Node) -> bool:
    """Whether the parser gave up on the rest of the line."""
    while node.parent and not node.next_sibling:
        node = node.parent
    after = node.next_sibling
    return after is not None and after.type == "ERROR" and after.start_point.row == node.end_point.row


class Shell(Statements):
    """The shell of one job."""

    def __init__(self, checkout: Checkout) -> None:
        super().__init__(State(checkout.top.as_posix()))
        self.checkout = checkout
        self.calls: list[Call] = []
        self.appended: dict[str, list[str]] = {}
        """The lines that were written to each file."""
        self._open: list[str] = []

    def run(self, texts: Sequence[tuple[Origin, str]], env: Mapping[str, str], cwd: str = ".") -> None:
        """Follow pieces of shell text that one process would run, such as one step of the job."""
        state = State.started(posixpath.normpath(posixpath.join(self.checkout.top.as_posix(), cwd)), env)
        with self.subshell(state):
            for origin, text in texts:
                try:
                    self._follow(text, origin)
                except (Exhausted, RecursionError):
                    self.calls.append(Call(origin, "", (".",), doubt="its scripts loop or recurse past the limit"))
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
        if words[0] == "echo" and targets and targets[0]:
            line = " ".join(words[1:]) if self.certain else f"{''.join(words[1:2]).partition('=')[0]}={UNKNOWN}"
            self.appended.setdefault(self.words.text(targets[0][0]), []).append(line)
            return True
        if (status := self._builtin(words, origin)) is not ...:
            return status
        self.output.append(self._printed(words))
        for program in identify(words):
            program = program._replace(env={**self.state.env, **env, **program.env})
            if self._start(program, origin, shown(source(node))):
                return None
        for redirect in redirects:
            if redirect.type == "heredoc_redirect" and words[0] != "cat":
                self.unparsed(redirect)
        return None

    def unparsed(self, node: Node) -> None:
        path, first = self._origin_of(node)
        for number, line in mentions_pytest(source(node)):
            origin = Origin(path, first + number)
            self.calls.append(Call(origin, shown(line), (".",), doubt="the shell syntax around it is not followed"))

    def _origin_of(self, node: Node) -> Origin:
        return Origin(self.origin.path, self.origin.line + node.start_point.row)

    def _follow(self, text: str, origin: Origin) -> None:
        root = _PARSER.parse(f"{text}\n".encode(errors="replace")).root_node
        with self._inside(origin):
            for node in _pytest_commands(root):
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
                folder = operands[-1] if operands and operands[-1] != "-" else UNKNOWN
                state.folders += (state.cwd,) if name == "pushd" else ()
                state.cwd = UNKNOWN if UNKNOWN in folder else posixpath.normpath(posixpath.join(state.cwd, folder))
            case ["popd", *_] if state.folders:
                state.cwd, state.folders = state.folders[-1], state.folders[:-1]
            case ["shift", *count] if "".join(count).isdecimal() or not count:
                state.variables["@"] = state.variables.get("@", ())[int("".join(count) or 1) :]
            case ["set", "--", *arguments]:
                state.variables["@"] = tuple(arguments)
            case ["read" | "mapfile" | "readarray" | "getopts", *names]:
                state.variables.update(dict.fromkeys(names, (UNKNOWN,)))
                return None
            case ["eval", *arguments]:
                self._follow(" ".join(arguments), origin)
            case ["source" | ".", name, *_]:
                if path := self.checkout.relative(state.cwd, name):
                    self._follow_file(path)
            case _:
                return ...
        return True

    def _printed(self, words: list[str]) -> str:
        """The output of the commands with which scripts find their own folder."""
        match [word for word in words if word != "--"]:
            case ["echo", *arguments]:
                return " ".join(arguments)
            case ["pwd", *_]:
                return self.state.cwd
            case ["git", "rev-parse", "--show-toplevel"]:
                return self.checkout.top.as_posix()
            case ["dirname", path] if UNKNOWN not in path:
                return posixpath.dirname(path) or "."
            case ["realpath", path] | ["readlink", "-f", path]:
                return posixpath.normpath(posixpath.join(self.state.cwd, path))
        return UNKNOWN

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

    def _start(self, program: Program, origin: Origin, text: str) -> bool:
        """Follow or record a program, and say whether it accounts for the whole command."""
        kind, arguments, env = program
        call = Call(origin, text, tuple(arguments), self.state.cwd, tuple(sorted(env.items())))
        everything = call._replace(arguments=(".",), cwd=".")
        child = State.started(self.state.cwd, env)
        child.variables["@"] = tuple(arguments[1:])
        if kind is Kind.PYTEST:
            self.calls.append(call)
        elif kind is Kind.TESTGEN:
            if lane := re.search(r"^run\b.* --lane[ =](\S+)", " ".join(arguments)):
                self.calls.append(call._replace(arguments=("--testgen-lane", lane[1])))
        elif kind is Kind.OPAQUE:
            if arguments[0] != "make" or self._may_make_tests(arguments):
                self.calls.append(everything._replace(doubt=f"what {arguments[0]} runs is not followed"))
        elif kind is Kind.TOX:
            self._tox(call)
        elif kind in (Kind.SHELL, Kind.CIBUILDWHEEL):
            with self.subshell(child):
                self._follow(arguments[0] if kind is Kind.SHELL else wheel_test(self.checkout, env), origin)
        elif not (path := self.checkout.relative(self.state.cwd, arguments[0])):
            name = posixpath.basename(arguments[0])
            if kind is Kind.SCRIPT and name.endswith(".sh") and is_about_tests(name):
                self.calls.append(everything._replace(doubt="the script was not found in the repository"))
            return False
        elif kind is Kind.SCRIPT:
            child.variables["0"] = ((self.checkout.top / path).as_posix(),)
            with self.subshell(child):
                self._follow_file(path)
        elif _TEST_FILE.fullmatch(posixpath.basename(path)):
            self.calls.append(call._replace(arguments=(arguments[0],), doubt="it runs the file as a script"))
        elif is_about_tests(posixpath.basename(path)) and _STARTS_PYTEST.search(self._peek(path)):
            self.calls.append(everything._replace(doubt="it starts pytest from Python"))
        else:
            return False
        return True

    def _may_make_tests(self, arguments: Sequence[str]) -> bool:
        """Most projects that call make do so to build and test C."""
        folder = arguments[arguments.index("-C") + 1] if "-C" in arguments[:-1] else "."
        path = self.checkout.relative(self.state.cwd, f"{folder}/Makefile")
        return path is None or bool(
            re.search(r"pytest|tox|nox|unittest|\.sh\b|^include", self._peek(path), re.I | re.M)
        )

    def _peek(self, path: str) -> str:
        return (self.checkout.top / path).read_text("latin-1")

    def _tox(self, call: Call) -> None:
        try:
            for environment in tox.environments(self.checkout, call.cwd, call.arguments, dict(call.env)):
                with self.subshell(State.started(environment.cwd, environment.env)):
                    for origin, command in environment.commands:
                        self._follow(command, origin)
        except ValueError as error:
            self.calls.append(call._replace(arguments=(".",), cwd=".", doubt=f"tox's configuration {error}"))
