"""Which lanes a changed CI file runs. The answer is known only if every command in it is."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

import yaml

from testgen.analysis.changes import Change
from testgen.config.filters import normalise, split_arguments
from testgen.config.settings import Settings

_CI_FILE = re.compile(r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml")
_SCRIPT_KEYS = ("run", "script", "before_script", "after_script")
_SEPARATOR = re.compile(r"[;\n]|&&|\|\|?")
_RUNNER = r"(?:\w+=\S* +)*(?:sudo +|(?:uv|poetry|pdm|pipx) run +|uvx +|python[\d.]* -m +)?"
_RUNS_NO_TEST = re.compile(
    _RUNNER + r"(?:echo|printf|cat|cd|ls|mkdir|cp|mv|rm|export|set|exit|git|gh|curl|jq|apt|apt-get|pip3?"
    r"|uv (?:pip|sync)|poetry install|ruff|black|isort|flake8|mypy|pylint|codespell|pre-commit|sphinx-build|mkdocs"
    r"|build|twine|coverage (?:combine|report|xml|html)|testgen (?:lint|verify))(?: [^`(]*)?"
)
_RUNS_LANE = re.compile(_RUNNER + r"(?:testgen run|pytest)\b.* --(?:testgen-)?lane[= ]['\"]?([\w.-]+)['\"]?(?: .*)?")
_RUNS_PYTEST = re.compile(_RUNNER + r"pytest((?: [^$`]*)?)")
# An action or workflow of the repository, or one whose name says that it may run tests.
_MAY_RUN_TESTS = re.compile(r"^\.|\.ya?ml|^docker:|test|tox|nox|run|retry|cibuildwheel", re.IGNORECASE)


def is_ci_file(path: str) -> bool:
    return bool(_CI_FILE.fullmatch(path))


def lanes_run_by(settings: Settings, change: Change) -> set[str] | None:
    """Before or after the change. None if that is not known."""
    if change.before is None and not change.added:
        return None
    path = settings.rootdir / change.path
    lanes: set[str] = set()
    for text in (change.before or b"", path.read_bytes() if path.is_file() else b""):
        try:
            commands = list(_commands(yaml.load(text, yaml.BaseLoader), set()))
        except (yaml.YAMLError, RecursionError):
            return None
        for command in commands:
            if named := _RUNS_LANE.fullmatch(command):
                lanes.add(named[1])
            elif alike := _lanes_like(settings, command):
                lanes |= alike
            elif not _RUNS_NO_TEST.fullmatch(command):
                return None
    return lanes if lanes <= {lane.name for lane in settings.lanes} else None


def _lanes_like(settings: Settings, command: str) -> set[str]:
    """The lanes with a step that selects just what a plain call of pytest does, as those that `init` writes do."""
    call = _RUNS_PYTEST.fullmatch(command)
    if call is None:
        return set()
    try:
        given, others = split_arguments(shlex.split(call[1]))
    except ValueError:
        return set()
    paths = {normalise(word) for word in others if not word.startswith("-") and (settings.rootdir / word).exists()}
    wanted = paths, given.select or "", given.keyword or ""
    return {
        lane.name
        for lane in settings.lanes
        for step in lane.steps
        if ({*step.paths}, step.select, step.keyword) == wanted
    }


def _commands(node: object, seen: set[int]) -> Iterator[str]:
    """Each shell command, and `?` for anything else that may run tests. Aliases are read once."""
    if isinstance(node, str) or id(node) in seen:
        return
    seen.add(id(node))
    for item in node if isinstance(node, list) else ():
        yield from _commands(item, seen)
    for key, value in node.items() if isinstance(node, dict) else ():
        if key in ("include", "trigger", "workflow_call") and not _is_matrix(value):
            yield "?"  # it shares jobs and variables with other files
        elif (key == "on" and "workflow_call" in value) or (key == "uses" and _MAY_RUN_TESTS.search(str(value))):
            yield "?"
        elif key == "with":  # an action's inputs, whose `script` is not the shell's
            continue
        elif key in _SCRIPT_KEYS and not isinstance(value, dict):
            for script in value if isinstance(value, list) else [value]:
                pieces = _SEPARATOR.split(script.replace("\\\n", " ")) if isinstance(script, str) else ["?"]
                yield from (piece.strip() for piece in pieces if piece.strip() and not piece.strip().startswith("#"))
        else:
            yield from _commands(value, seen)


def _is_matrix(value: object) -> bool:
    """GitHub's `include` adds rows to a matrix, whereas GitLab's names files."""
    sources = {"local", "project", "remote", "template", "component"}
    return isinstance(value, list) and all(isinstance(row, dict) and sources.isdisjoint(row) for row in value)
