"""From settings to a report: analyses the suite, asks each rule, and drops what the project has accepted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from testgen.analysis.guesses import guesses
from testgen.analysis.lane_paths import check_lane_paths, repository_paths
from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import Selection
from testgen.config.expressions import terms
from testgen.config.filters import contains, normalise
from testgen.config.lanes import assumed_lanes
from testgen.config.settings import Settings
from testgen.errors import UserError, did_you_mean
from testgen.lint.context import Context
from testgen.lint.findings import Finding, Report, Severity, Undecided
from testgen.lint.placement import judged_worlds, most, with_one_too_few
from testgen.lint.references import needs_the_repository
from testgen.lint.request import Request
from testgen.lint.rule import Rule, load_rule, rule_names
from testgen.lint.rules.stale_test_reference import stale_test_reference
from testgen.lint.rules.unused_suppression import unused_suppression
from testgen.lint.suppressions import rule_name
from testgen.model import Case, Need, Outcome, Suite, Test, TestFile
from testgen.project.files import Files


def lint(settings: Settings, request: Request, files: Files) -> Report:
    """Everything that the report depends on is recorded in `files`."""
    return judge(gather(settings, request, files))


def gather(settings: Settings, request: Request, files: Files) -> Context:
    rules = _chosen_rules(settings, request)
    configured = bool(settings.lanes) and request.gpu_select is None and request.cpu_select is None
    lanes = settings.lanes if configured else assumed_lanes(settings.base, request.gpu_select, request.cpu_select)
    steps = [step for lane in lanes for step in lane.steps]
    selections = tuple(Selection(settings, step) for step in steps)
    paths = request.paths
    if configured and not paths:  # a test that no lane runs may well lie outside `testpaths`
        here = settings.relative(".")
        paths = tuple(repository_paths(settings)) if here == "." or here.startswith("..") else (here,)
    suite = analyse(settings, paths, judged_worlds(settings.base, steps), files=files)
    suite = _with_one_too_few(settings, suite, files)
    if not any("::" in path for path in paths):
        check_lane_paths(settings, steps, suite)
    context = Context(settings, suite, lanes, selections, files, configured, paths, rules)
    if stale_test_reference in context.active_rules and "." not in paths and needs_the_repository(context):
        worlds = [step.world for step in steps]
        return replace(context, elsewhere=analyse(settings, repository_paths(settings), worlds, False, files))
    return context


def _with_one_too_few(settings: Settings, suite: Suite, files: Files) -> Suite:
    """Try each case that needs three devices or more on a machine with one fewer, where its guard must skip it."""
    wanted = {
        (test.path, with_one_too_few(suite.base, case))
        for test in suite.tests
        for case in test.cases
        if case.id and case.need is Need.REQUIRED and most(case.devices) > 2
    }
    if not wanted:
        return suite
    paths, worlds = (sorted(set(column), key=repr) for column in zip(*wanted, strict=True))
    tried = analyse(settings, paths, worlds, files=files)
    behaviours = {case.id: case.behaviours for test in tried.tests for case in test.cases if case.id}

    def extended(case: Case) -> Case:
        world = with_one_too_few(suite.base, case)
        seen = behaviours.get(case.id or "", {}).get(world)
        return case._replace(behaviours={world: seen, **case.behaviours}) if seen else case

    def extended_file(file: TestFile) -> TestFile:
        return file._replace(tests=tuple(test._replace(cases=tuple(map(extended, test.cases))) for test in file.tests))

    return suite._replace(files=tuple(extended_file(file) if file.path in paths else file for file in suite.files))


def judge(context: Context) -> Report:
    options = context.settings.options.lint
    severities = {rule_name(name): Severity(level) for name, level in options.severity.items()}
    ignored = _ignored_by_path(context.settings)
    findings = []
    # Which suppressions are unused is known only after every other rule.
    for rule in sorted(context.active_rules, key=lambda rule: rule is unused_suppression):
        for found in rule.check(context):
            finding = found._replace(rule=rule.name, severity=severities.get(rule.name, rule.severity))
            if not context.suppressions.hides(finding) and not ignored(finding):
                findings.append(_pointed(context, finding))
    findings.sort(key=lambda finding: (finding.path, finding.line, finding.rule))
    guessed = guesses(context.settings, context.suite, context.selections, context.files)
    only_guessed = {test.id: Undecided(test.id, test.line, guess.reason) for guess in guessed for test in guess.tests}
    undecided = tuple(filter(None, (_undecided(context, test) or only_guessed.get(test.id) for test in context.tests)))
    notes = (*_notes(context), *(guess.warning for guess in guessed))
    return Report(tuple(findings), undecided, len(context.suite.files), len(context.tests), notes)


def _chosen_rules(settings: Settings, request: Request) -> tuple[Rule, ...]:
    options, place = settings.options.lint, settings.place / "lint"
    _names(options.severity, (place / "severity").error)
    chosen = _names(options.select or ["default"], (place / "select").error)
    chosen -= _names(options.ignore, (place / "ignore").error)
    if request.select:
        chosen = _names(request.select, lambda message: UserError(f"--select: {message}"))
    chosen -= _names(request.ignore, lambda message: UserError(f"--ignore: {message}"))
    return tuple(load_rule(name) for name in rule_names() if name in chosen)


def _names(words: Iterable[str], error: Callable[[str], UserError]) -> set[str]:
    names: set[str] = set()
    for word in filter(None, map(rule_name, ",".join(words).split(","))):
        if word in ("all", "default"):
            names.update(name for name in rule_names() if word == "all" or load_rule(name).default)
        elif word in rule_names():
            names.add(word)
        else:
            raise error(f"there is no rule {word!r}{did_you_mean(word, rule_names())}")
    return names


def _ignored_by_path(settings: Settings) -> Callable[[Finding], bool]:
    table = settings.options.lint.per_path_ignore
    if not table:
        return lambda finding: False
    from pathspec import GitIgnoreSpec

    place = settings.place / "lint" / "per-path-ignore"
    entries = []
    for pattern, words in table.items():
        try:
            spec = GitIgnoreSpec.from_lines([normalise(pattern)])
        except ValueError as error:
            raise place.error(str(error)) from None
        entries.append((normalise(pattern), spec, _names(words, (place / pattern).error)))

    def ignored(finding: Finding) -> bool:
        subject = finding.test or finding.path
        return any(
            finding.rule in names and (contains(pattern, subject) or spec.match_file(subject.partition("::")[0]))
            for pattern, spec, names in entries
        )

    return ignored


def _pointed(context: Context, finding: Finding) -> Finding:
    """A finding about a whole line points at where its code starts."""
    if finding.column > 1:
        return finding
    return finding._replace(column=context.outlines[finding.path].indent(finding.line) + 1)


def _undecided(context: Context, test: Test) -> Undecided | None:
    if test.need is Need.UNKNOWN:
        evidence = next((case.evidence for case in test.cases if case.need is Need.UNKNOWN), ())
        return Undecided(test.id, test.line, evidence[-1].message if evidence else "its cases cannot be listed")
    placements = context.placements.get(test.id, ())
    for seen in (seen for found in placements for seen in found.others.values()):
        asks_the_build = seen.facts and all(context.catalog.find("builds", fact) for fact in seen.facts)
        if seen.outcome is Outcome.UNKNOWN and seen.uses and asks_the_build:
            return Undecided(test.id, test.line, f"it needs a GPU, and {seen.facts[0]} can be true without one")
    doubt = next((found.doubt for found in placements if found.doubt and found.case.need is Need.REQUIRED), "")
    return Undecided(test.id, test.line, f"it needs a GPU, and {doubt}") if doubt else None


def _notes(context: Context) -> Iterator[str]:
    if context.configured or not context.split:
        return
    named = {term.name for selection in context.selections if selection.step.select for term in terms(selection.marks)}
    named -= set(context.settings.pytest.markers)
    for test in context.tests:
        if not named:
            break
        named -= {mark.name for case in test.cases for seen in case.behaviours.values() for mark in seen.marks}
    for name in sorted(named):
        yield f"the mark {name!r} is not in pytest's `markers`, and none of these tests has it; it counts all the same"
