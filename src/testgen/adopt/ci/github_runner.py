"""Follows the steps of one GitHub job."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from testgen.adopt.ci import documents
from testgen.adopt.ci.documents import items, origin_of, spelled, table
from testgen.adopt.ci.github_expressions import Partial, holds, render
from testgen.adopt.ci.github_triggers import input_defaults
from testgen.adopt.hardware import device_keys, platform_of
from testgen.adopt.jobs import UNKNOWN, WORKSPACE, Call, Checkout, shown
from testgen.adopt.shell.commands import STARTS_PYTEST, Shell
from testgen.adopt.shell.programs import is_about_tests
from testgen.config.filters import contains

Table = Mapping[str, Any]

MAX_NESTING = 5

_ENV_FILE, _OUTPUT_FILE, _ELSEWHERE = "/github/env", "/github/output", "/another/repository"
_SCRIPT_INPUTS = ("script", "run", "command", "commands")
"""The inputs in which other repositories' actions and workflows take shell text."""
_RUNNER_OS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}
_SET_BY_GITHUB = re.compile(r"(GITHUB|RUNNER)_\w+")


class Place(NamedTuple):
    """Where a list of steps stands: in a job, or in a composite action."""

    context: Table
    plain: Table | None
    """The `github` context of a plain change, or None if these steps do not run for one."""
    defaults: Table
    env: Mapping[str, str]
    """What the step that uses the action gives it."""
    depth: int


class Runner:
    def __init__(self, checkout: Checkout, path: str, workflow: Table, job: Table, context: Table) -> None:
        self.shell = Shell(checkout, outside=_SET_BY_GITHUB)
        self.shell.mounts[WORKSPACE] = checkout.top.as_posix()
        self.path = path
        self.python = ""
        self.calls: dict[bool, list[Call]] = {True: [], False: []}
        """Under True, those that are made for a plain change. Under False, all."""
        runs_on = render(job.get("runs-on"), context)
        given = [value for key, value in table(job, "with").items() if re.match("runner|runs.on|gpu.arch.type", key)]
        labels = [*items(table(runs_on).get("labels", runs_on)), table(runs_on).get("group"), *given]
        labels.append(table(job, "container").get("options"))
        self.labels = " ".join(spelled(label) for value in labels for label in items(render(value, context))).strip()
        system = UNKNOWN if UNKNOWN in self.labels else _RUNNER_OS[platform_of(self.labels)]
        self.context = {**context, "runner": Partial(os=system), "steps": Partial()}
        self.env = {"CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": WORKSPACE, "RUNNER_OS": system}
        self.env |= {"GITHUB_ENV": _ENV_FILE, "GITHUB_OUTPUT": _OUTPUT_FILE}
        self.env["GITHUB_EVENT_NAME"] = context["github"]["event_name"]
        for scope in (workflow, table(job, "container"), job):
            self.env |= _variables(scope, self.context)

    def machine(self, name: str) -> str:
        """A job's name, such as `multi-gpu`, hints at hardware only if its runner may have some."""
        equipped = "self-hosted" in self.labels or device_keys(self.labels)
        return f"{self.labels} {name}" if equipped else self.labels

    def steps(self, steps: list[Any], place: Place) -> None:
        for step in map(table, steps):
            env = {**self.env, **place.env}
            own = _variables(step, {**place.context, "env": Partial(env)})
            scope = {**place.context, "env": Partial(env | own)}
            if (runs := holds(step.get("if"), scope)) is False:
                continue
            gates = place.plain is not None and holds(step.get("if"), {**scope, "github": place.plain}) is not False
            given = {key: spelled(render(value, scope)) for key, value in table(step, "with").items()}
            self.python = given.get("python-version") or self.python
            uses = spelled(step.get("uses"))
            if file := self._composite(uses, place.depth):
                action = documents.load(self.shell.checkout.read(file), file)
                folder = posixpath.dirname((self.shell.checkout.top / file).as_posix())
                inputs, github = {**input_defaults(action), **given}, Partial(scope["github"], action_path=folder)
                context = {**place.context, "inputs": inputs, "github": github, "steps": Partial()}
                passed = {**place.env, **own, "GITHUB_ACTION_PATH": folder}
                inner = Place(context, place.plain if gates else None, {}, passed, place.depth + 1)
                self.steps(items(table(action, "runs").get("steps")), inner)
            elif uses.startswith("actions/checkout"):
                self._check_out(given)
            else:
                self._step({**place.defaults, **step}, scope, bool(runs))
                made = [call for call in self.shell.calls if not contains(_ELSEWHERE, call.cwd)]
                self.calls[False] += made
                self.calls[True] += made if gates else []
                self.shell.calls.clear()

    def _step(self, step: Table, scope: Table, certain: bool) -> None:
        uses, env = spelled(step.get("uses")), scope["env"]
        cwd = posixpath.join(WORKSPACE, spelled(render(step.get("working-directory", "."), scope)))
        inputs = () if uses.startswith("actions/github-script") else map(table(step, "with").get, _SCRIPT_INPUTS)
        scripts = [(script, spelled(render(script, scope))) for script in (step.get("run"), *inputs) if script]
        if uses.startswith("pypa/cibuildwheel"):
            scripts.append((step["uses"], "cibuildwheel"))
        elif not scripts and _may_run_tests(uses):
            self._guess(step["uses"], "what this action or workflow runs is not in the repository")
        for written, text in scripts:
            if "run" in step and re.match("python", spelled(step.get("shell"))):
                if STARTS_PYTEST.search(text):
                    self._guess(written, "it starts pytest from Python")
                continue
            if platform_of(self.labels) == "win32":
                text = re.sub(r"\\(?=\w)", "/", re.sub(r"[`^]\n", "\\\\\n", text))
            self.shell.run([(origin_of(written, self.path), text)], env, cwd)
            changes = dict(self._written(_ENV_FILE, text, cwd))
            self.env |= changes if certain else dict.fromkeys(changes, UNKNOWN)
            outputs = Partial(self._written(_OUTPUT_FILE, text, cwd))
            scope["steps"][spelled(step.get("id"))] = Partial(outputs=outputs if certain else Partial())

    def _guess(self, written: str, doubt: str) -> None:
        self.shell.calls.append(Call(origin_of(written, self.path), shown(written), (".",), doubt=doubt))

    def _written(self, file: str, script: str, cwd: str) -> Iterator[tuple[str, str]]:
        """What a step wrote to one of GitHub's files of `NAME=value` lines."""
        lines = iter(self.shell.appended.pop(file, ()))
        for line in lines:
            if block := re.fullmatch(r"([\w-]+)<<(.+)", line):
                yield block[1], "\n".join(takewhile(block[2].__ne__, lines))
            elif pair := re.fullmatch(r"([\w-]+)=(.*)", line):
                yield pair[1], pair[2]
            elif UNKNOWN in line:  # to set a variable, the step or a file that it names has to spell the name
                files = filter(None, (self.shell.file(f"{cwd}/{word}") for word in re.findall(r"[\w./-]+", script)))
                text = "\n".join([script, *map(self.shell.checkout.peek, files)])
                yield from ((name, UNKNOWN) for name in re.findall(r"""(?<![\w$])([A-Z][A-Z\d_]*)["'=]""", text))

    def _check_out(self, given: Mapping[str, str]) -> None:
        """Tests that run in a checkout of another repository are not this one's."""
        folder = posixpath.normpath(posixpath.join(WORKSPACE, given.get("path", ".")))
        top, mounts = self.shell.checkout.top.as_posix(), self.shell.mounts
        if folder == WORKSPACE:
            return
        name = given.get("repository", UNKNOWN)
        if UNKNOWN in name or posixpath.basename(name).lower() == posixpath.basename(top).lower():
            mounts.pop(WORKSPACE, None)
            mounts[folder] = top
        else:
            mounts[folder] = mounts[top + folder.removeprefix(WORKSPACE)] = _ELSEWHERE

    def _composite(self, uses: str, depth: int) -> str | None:
        files = (self.shell.file(f"{WORKSPACE}/{uses}/action.{suffix}") for suffix in ("yml", "yaml"))
        return next(filter(None, files), None) if uses.startswith("./") and depth < MAX_NESTING else None


def _may_run_tests(uses: str) -> bool:
    name = posixpath.basename(uses.partition("@")[0]).lower()
    about_results = re.search("report|result|summary|comment|publish|upload|setup|install|annotat|coverage|cache", name)
    return not about_results and (is_about_tests(name) or "tox" in name)


def _variables(scope: Table, context: Table) -> dict[str, str]:
    return {spelled(name): spelled(render(value, context)) for name, value in table(scope, "env").items()}
