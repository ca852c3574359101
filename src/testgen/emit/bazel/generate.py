"""From a project's settings to the text of its BUILD files."""

from __future__ import annotations

import dataclasses
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from testgen.analysis.lane_paths import check_lane_paths, repository_paths
from testgen.analysis.suite import analyse
from testgen.config.lanes import Lane, assumed_lanes
from testgen.config.settings import Settings
from testgen.emit.bazel.build_file import INVITATION, merged
from testgen.emit.bazel.inputs import declared_inputs
from testgen.emit.bazel.lanes import TestLanes
from testgen.emit.bazel.layout import Layout
from testgen.emit.bazel.pip_labels import PipLabels
from testgen.emit.bazel.starlark import Call
from testgen.emit.bazel.targets import Targets
from testgen.emit.bazel.workspace import Workspace
from testgen.model import Suite
from testgen.plan import durations
from testgen.plan.timing_files import read_timings
from testgen.project.imports import join


class Generated(NamedTuple):
    files: dict[Path, str | None]
    """None for a file that should not exist."""
    notes: list[str]


def generate(settings: Settings, timing_files: Sequence[str] = ()) -> Generated:
    notes: list[str] = []
    workspace = Workspace(settings)
    lanes = settings.lanes or assumed_lanes(settings.base)
    suite = _suite(settings, workspace, lanes)
    fresh = read_timings(settings, suite, timing_files, notes.append)
    test_lanes = TestLanes(settings, suite, lanes, durations.merged(durations.stored_durations(settings), fresh))
    tests = {file.path: test_lanes.arguments(file) for file in sorted(suite.files, key=lambda file: file.path)}
    files = declared_inputs(settings, workspace, suite)
    layout = Layout(workspace, files, {path for file in files.values() for path in file.data})
    pip = PipLabels(settings, workspace.root)
    targets = Targets(settings, layout, pip, files, tests)
    if settings.options.bazel.lint:
        _add_lint(settings, layout, pip, targets, tests)

    texts: dict[Path, str | None] = {}
    for package in sorted({*workspace.build_files, *targets.rules, *layout.exports}):
        file, rules = workspace.build_file(package), sorted(targets.rules[package], key=lambda rule: rule.name)
        exports = layout.missing_exports(package)
        if not file.managed:
            notes += _closed_package_notes(file.path.relative_to(workspace.root), package, targets, exports)
        elif rules or exports or (file.generated and workspace.is_own(package)):
            texts[file.path] = merged(file, [Call("exports_files", {"": exports}), *rules] if exports else rules)
    if idle := [path for path in tests if not tests[path]]:
        notes.append(f"no lane selects a test of {_some(idle)}, so no target runs {'them' if idle[1:] else 'it'}")
    return Generated(texts, [*notes, *test_lanes.notes(), *pip.notes()])


def _suite(settings: Settings, workspace: Workspace, lanes: Sequence[Lane]) -> Suite:
    """The whole project's, from whichever folder the command runs."""
    steps = [step for lane in lanes for step in lane.steps]
    paths = repository_paths(settings) if settings.lanes else ()
    outside = [posixpath.relpath(folder, workspace.rootdir) for folder in workspace.outside]
    options = dataclasses.replace(settings.options, exclude=(*settings.options.exclude, *(f"/{f}" for f in outside)))
    whole = dataclasses.replace(settings, cwd=settings.rootdir, options=options)
    suite = analyse(whole, paths, [step.world for step in steps], needs=not settings.lanes)
    check_lane_paths(settings, steps, suite)
    files = (file for file in suite.files if workspace.has(join(workspace.rootdir, file.path)))
    return suite._replace(files=tuple(file for file in files if file.tests or not file.complete))


def _add_lint(
    settings: Settings, layout: Layout, pip: PipLabels, targets: Targets, tests: Mapping[str, object]
) -> None:
    """One target for the whole suite, since lanes' paths and the rules about lists of tests need to see it all."""
    label = layout.new_label("testgen_lint")
    own = [settings.relative(settings.place.file), settings.options.lint.baseline]
    inputs = [path for path in own if path and (settings.rootdir / path).is_file()]
    config, *others = dict.fromkeys([settings.pytest.file or inputs[0], *inputs])
    arguments = {
        "name": label.name,
        "srcs": {
            *(targets.use_library(path, label.package) for path in tests),
            *(layout.use_file(path, label.package) for path in others),
        },
        "config": layout.use_file(config, label.package),
        "testgen": pip.label("testgen"),
    }
    targets.rules[label.package].append(Call("testgen_lint_test", arguments))


def _closed_package_notes(path: Path, package: str, targets: Targets, exports: set[str]) -> Iterator[str]:
    rules = targets.rules[package]
    used = {label.name.removesuffix(".lib") for label in targets.used if label.package == package}
    lacking = [
        f":{rule.name}" for rule in rules if rule.function != "py_library" or rule.name.removesuffix(".lib") in used
    ]
    if lacking := [*lacking, *(f"exports_files of {name}" for name in sorted(exports))]:
        yield (
            f"{path.as_posix()} was written by hand and is left alone, but lacks {_some(lacking)}."
            f" To let testgen add rules beside yours, put the line `{INVITATION}` in it"
        )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
