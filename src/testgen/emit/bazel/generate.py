"""From a project's settings to the text of its BUILD files."""

from __future__ import annotations

import dataclasses
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from testgen.analysis.file_dependencies import FileDependencies
from testgen.analysis.lane_paths import check_lane_paths, repository_paths
from testgen.analysis.suite import analyse
from testgen.collect.discovery import matches
from testgen.config.filters import contains
from testgen.config.lanes import Lane, assumed_lanes
from testgen.config.settings import Settings
from testgen.emit.bazel.build_file import INVITATION
from testgen.emit.bazel.inputs import declared_inputs
from testgen.emit.bazel.lanes import TestLanes
from testgen.emit.bazel.layout import Layout
from testgen.emit.bazel.pip_labels import PipLabels
from testgen.emit.bazel.plugins import unprovided_fixtures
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


def generate(settings: Settings, timing_files: Sequence[str] = (), paths: Sequence[str] = ()) -> Generated:
    """With `paths`, only the packages there, and those that their tests depend on, are brought up to date."""
    notes: list[str] = []
    workspace = Workspace(settings)
    lanes = settings.lanes or assumed_lanes(settings.base)
    suite = _suite(settings, workspace, lanes, paths)
    fresh = read_timings(settings, suite, timing_files, notes.append)
    test_lanes = TestLanes(settings, suite, lanes, durations.merged(durations.stored_durations(settings), fresh))
    files, indexes = declared_inputs(settings, workspace, suite)
    tests = {file.path: test_lanes.arguments(file, files) for file in sorted(suite.files, key=lambda file: file.path)}
    layout = Layout(workspace, files, {path for file in files.values() for path in file.data})
    pip = PipLabels(settings, workspace.root)
    targets = Targets(settings, layout, pip, files, tests)
    if settings.options.bazel.lint:
        _add_lint(settings, layout, pip, targets, tests)

    texts: dict[Path, str | None] = {}
    packages = {*workspace.build_files, *targets.rules, *layout.exports}
    for package in sorted(_concerned(settings, layout, files, packages, paths) if paths else packages):
        file, rules = workspace.build_file(package), sorted(targets.rules[package], key=lambda rule: rule.name)
        exports = layout.missing_exports(package)
        if not file.managed:
            notes += _closed_package_notes(file.path.relative_to(workspace.root), package, targets, exports)
        elif rules or exports or (file.generated and workspace.is_own(package)):
            texts[file.path] = workspace.merged(
                file, [Call("exports_files", {"": exports}), *rules] if exports else rules
            )
    if idle := [path for path in tests if not tests[path]]:
        notes.append(f"no lane selects a test of {_some(idle)}, so no target runs {'them' if idle[1:] else 'it'}")
    fixtures = {name for file in suite.files for name in unprovided_fixtures(file, indexes[file.path], pip.locked)}
    if fixtures:
        notes.append(f"no locked plugin is known to give the fixtures {_some(sorted(fixtures))}; see bazel.extra")
    return Generated(texts, [*notes, *test_lanes.notes(), *pip.notes()])


def _concerned(
    settings: Settings, layout: Layout, files: Mapping[str, FileDependencies], packages: set[str], paths: Sequence[str]
) -> set[str]:
    reached = [path for path in files if any(contains(start, path) for start in paths)]
    seen = set(reached)
    for path in reached:
        new = {*files[path].imports, *files[path].plugins} - seen
        reached += new
        seen |= new
    held = {*reached, *(each for path in reached for each in files[path].data), settings.pytest.file or "conftest.py"}
    under = {package for package in packages if any(contains(layout.from_root(start), package) for start in paths)}
    return under | (packages & {layout.file(path).package for path in held})


def _suite(settings: Settings, workspace: Workspace, lanes: Sequence[Lane], only: Sequence[str]) -> Suite:
    """The whole project's, from whichever folder the command runs.

    With `only`, it is those paths and the tests that have rules already, since they share libraries and exports.
    """
    steps = [step for lane in lanes for step in lane.steps]
    paths = repository_paths(settings) if settings.lanes else []
    if only:
        adopted = (path for path in workspace.generated_sources() if matches(settings.pytest.python_files, path))
        paths = [*only, *(path for path in adopted if not any(contains(start, path) for start in only))]
    outside = [posixpath.relpath(folder, workspace.rootdir) for folder in workspace.outside]
    options = dataclasses.replace(settings.options, exclude=(*settings.options.exclude, *(f"/{f}" for f in outside)))
    whole = dataclasses.replace(settings, cwd=settings.rootdir, options=options)
    needs = not settings.lanes or any(step.needs for step in steps)
    suite = analyse(whole, paths, [step.world for step in steps], needs)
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
