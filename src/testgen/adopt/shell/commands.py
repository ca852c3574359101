"""Follows commands into scripts, containers, make and tox, and records those that run tests."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from testgen.adopt import make, tox
from testgen.adopt.jobs import UNKNOWN, Call, Checkout, Origin
from testgen.adopt.python_scripts import Runs, tests_run_by
from testgen.adopt.shell.builtins import Builtins
from testgen.adopt.shell.containers import Container, container
from testgen.adopt.shell.programs import Kind, Program, bazel_folders, identify, is_about_tests
from testgen.adopt.shell.state import State
from testgen.adopt.wheels import wheel_test

STARTS_PYTEST = re.compile(r"""pytest\.(console_)?main\(|["']-m["'],\s*["']pytest["']|[\[(]\s*["']pytest(["'],| -)""")

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_DEFINES_TESTS = re.compile(r"def test|class \w*Test")
_MAY_TEST = re.compile(r"pytest|py\.test|tox|nox|unittest|python|bazel|\.sh\b|^-?include|\$.MAKE", re.I | re.M)


class Shell(Builtins):
    """The shell of one job. `outside` matches the variables that its CI service may set."""

    def __init__(self, checkout: Checkout, outside: re.Pattern[str] | None = None) -> None:
        super().__init__(checkout, outside)
        self._container = Container({}, {})
        """The last that was started, which `docker exec` is taken to enter."""

    def start(self, words: Sequence[str], env: Mapping[str, str], origin: Origin, text: str) -> bool:
        for program in identify(words, env):
            call = Call(origin, text, tuple(program.arguments), self.state.cwd, tuple(sorted(program.env.items())))
            if self._start(program, call):
                return True
        if words[0] == UNKNOWN and re.match(r"\W*\w*pytest", text, re.IGNORECASE):
            self._guess(Call(origin, text, env=tuple(sorted(env.items()))), "the program is known only when CI runs")
        return False

    def enter(self, folder: str) -> str:
        """Where a declared working folder is. An image has its copy of the checkout under a name of its own."""
        path, top = self.located(folder), self.checkout.top.as_posix()
        if UNKNOWN in path or path == "/" or f"{path}/".startswith(f"{top}/"):
            return path
        parts = path.split("/")
        cut = next(n for n in range(2, len(parts) + 1) if os.path.isdir(posixpath.join(top, *parts[n:])))
        self.mounts["/".join(parts[:cut])] = top
        return self.located(folder)

    def _start(self, program: Program, call: Call) -> bool:
        """Say whether the program accounts for the whole command."""
        kind, arguments, env = program
        if kind is Kind.PYTEST:
            self.calls.append(call._replace(arguments=tuple(map(self._mounted, arguments))))
        elif kind is Kind.TESTGEN:
            if lane := re.search(r"^run\b.* --lane[ =](\S+)", " ".join(arguments)):
                self.calls.append(call._replace(arguments=("--testgen-lane", lane[1])))
        elif kind is Kind.OPAQUE:
            self._guess(call, f"what {arguments[0]} runs is not followed")
        elif kind is Kind.BAZEL:
            if folders := bazel_folders(arguments):  # a test under Bazel sees none of the job's variables
                self._guess(call._replace(env=()), "what bazel runs is not followed", folders)
        elif kind is Kind.TOX:
            self._tox(call)
        elif kind is Kind.MAKE:
            self._make(call)
        elif kind is Kind.CONTAINER:
            self._contain(call)
        elif kind in (Kind.SHELL, Kind.CIBUILDWHEEL):
            with self._child(self.state.cwd, env, arguments[2:]):
                self._follow(arguments[0] if kind is Kind.SHELL else wheel_test(self.checkout, env), call.origin)
        else:
            return self._script(call) if kind is Kind.SCRIPT else self._python(call)
        return True

    def _guess(self, call: Call, doubt: str, folders: Sequence[str] = (".",)) -> None:
        self.calls.append(call._replace(arguments=tuple(folders), cwd=".", doubt=doubt))

    def _mounted(self, word: str) -> str:
        """An argument, with the real path in place of one that goes through a mount."""
        option, value = re.split(r"(?<==)", word, maxsplit=1) if re.match("--[^=]+=", word) else ("", word)
        path = self.located(value)
        moved = path != posixpath.normpath(posixpath.join(self.state.cwd, value))
        return option + path if moved and os.path.exists(path.partition("::")[0]) else word

    @contextmanager
    def _child(self, cwd: str, env: Mapping[str, str], arguments: Sequence[str] = ()) -> Iterator[None]:
        state = State.started(cwd, env)
        state.variables["@"] = tuple(arguments)
        with self.subshell(state):
            yield

    def _script(self, call: Call) -> bool:
        name, *arguments = call.arguments
        if not (path := self.file(name)):
            if name.endswith(".sh") and is_about_tests(posixpath.basename(name)):
                self._guess(call, "the script was not found in the repository")
            return False
        if re.match(r"#!.*python", self.checkout.peek(path)):
            return self._python(call)
        with self._child(self.state.cwd, dict(call.env), arguments):
            self.state.variables["0"] = ((self.checkout.top / path).as_posix(),)
            self._follow_file(path)
        return True

    def _python(self, call: Call) -> bool:
        name, *arguments = call.arguments
        if not (path := self.file(name)):
            return False
        text = self.checkout.peek(path)
        if _TEST_FILE.fullmatch(posixpath.basename(path)) and _DEFINES_TESTS.search(text):
            call, runs = call._replace(arguments=(self.located(name),)), tests_run_by(text)
            if runs is Runs.NOTHING:
                call = call._replace(doubt="as a script, the file runs none of its tests", has_step=False)
            elif runs is Runs.UNKNOWN or set(arguments) - {"-v", "-q"}:
                call = call._replace(doubt="it runs the file as a script")
            self.calls.append(call)
        elif is_about_tests(posixpath.basename(path)) and STARTS_PYTEST.search(text):
            self._guess(call, "it starts pytest from Python")
        else:
            return False
        return True

    def _contain(self, call: Call) -> None:
        verb, *words = call.arguments
        before = self._container if verb == "exec" else Container({}, {})
        self._container = inside = container(words, dict(call.env), before, self.lines_of)
        outer, first = self.mounts, len(self.calls)
        known = {target: source for target, source in inside.mounts.items() if target and UNKNOWN not in source}
        self.mounts = {**outer, **{target: self.located(source) for target, source in known.items()}}
        with self._child(self.enter(inside.cwd or "."), inside.env):
            if inside.command:
                self.start(inside.command, inside.env, call.origin, call.text)
            elif "-d" not in words and is_about_tests(words[-1] if words else ""):
                self._guess(call._replace(env=tuple(sorted(inside.env.items()))), "the image's own command is not read")
        self.mounts = outer
        if inside.gpus:
            self.calls[first:] = [made._replace(machine="gpu") for made in self.calls[first:]]

    def _make(self, call: Call) -> None:
        env = dict(call.env)
        if not (invocation := make.invocation(call.cwd, call.arguments, env)):
            return None
        wanted = [goal for goal in invocation.goals if goal == UNKNOWN or is_about_tests(goal)]
        path = next(filter(None, (self.file(posixpath.join(invocation.cwd, name)) for name in invocation.files)), None)
        if path is None:
            if set(wanted) - {UNKNOWN}:
                self._guess(call, "the makefile is not in the repository")
        elif _MAY_TEST.search(self.checkout.peek(path)):  # most projects that call make do so to build and test C
            try:
                makefile = make.Makefile(self.checkout, path, invocation, env)
                commands = list(makefile.commands(invocation.goals))
            except (ValueError, RecursionError) as error:
                fault = error if isinstance(error, ValueError) else "has variables that refer to themselves"
                return self._guess(call, f"the makefile {fault}")
            for command in commands:
                with self._child(self.located(invocation.cwd), command.env):
                    self._follow(command.text, command.origin)
            if not all(map(makefile.knows, wanted)):
                self._guess(call, "the makefile's rule for this target was not found")
        return None

    def _tox(self, call: Call) -> None:
        try:
            environments = tox.environments(self.checkout, call.cwd, call.arguments, dict(call.env))
        except ValueError as error:
            return self._guess(call, f"tox's configuration {error}")
        for environment in environments:
            first = len(self.calls)
            for origin, command in environment.commands:
                with self._child(environment.cwd, environment.env):
                    self._follow(command, origin)
            self.calls[first:] = [made._replace(doubt=made.doubt or environment.doubt) for made in self.calls[first:]]
        return None
