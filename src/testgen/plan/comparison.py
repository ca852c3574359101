"""What `emit-manifest --check` says: how a new plan differs from the committed one."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from testgen.runtime.ids import without_parameters
from testgen.runtime.manifest import LanePlan, Manifest
from testgen.runtime.proofs import Proofs


class Difference(NamedTuple):
    fails: bool
    """It fails the check even without `--strict`."""
    heading: str
    lines: tuple[str, ...] = ()


def compare(old: Manifest, new: Manifest, count_was_given: bool) -> list[Difference]:
    before, after = _listed(old), _listed(new)
    differences = [
        Difference(True, f"lane {name!r} is no longer configured") for name in old.lanes if name not in new.lanes
    ]
    if (old.paths, old.since) != (new.paths, new.since):
        differences.append(Difference(True, "the manifest was planned for other paths, or for one change"))
    for name, lane in new.lanes.items():
        if name not in old.lanes:
            differences.append(Difference(True, f"lane {name!r} is new", lane.tests))
            continue
        if keys := _changed_keys(old.lanes[name], lane, count_was_given):
            differences.append(Difference(True, f"the configuration of lane {name!r} changed: {', '.join(keys)}"))
        differences += _moves(name, old.lanes[name], lane, before, after)
    if added := sorted(after.keys() - before.keys()):
        lanes = {name: set(map(without_parameters, lane.tests)) for name, lane in new.lanes.items()}
        homes = (", ".join(name for name in lanes if test in lanes[name]) or "no lane" for test in added)
        differences.append(Difference(False, "new tests", tuple(map("{} (runs in {})".format, added, homes))))
    if removed := sorted(before.keys() - after.keys()):
        differences.append(Difference(False, "removed tests", tuple(removed)))
    for name, lane in new.lanes.items():
        if name in old.lanes and (drift := _drift(old.lanes[name], lane)):
            differences.append(Difference(False, f"lane {name!r} has drifted: {drift}"))
    if not differences and _plan_of(old) != _plan_of(new):
        differences.append(Difference(False, "some files or cases were added or removed"))
    return differences


def _plan_of(manifest: Manifest) -> Manifest:
    """Every edit to a test file expires a proof, and that alone must not fail a check."""
    return dataclasses.replace(manifest, digest="", proofs=Proofs())


def _listed(manifest: Manifest) -> dict[str, set[str]]:
    """Every test, with the ids that the manifest lists it under: its own, its cases', or both."""
    tests: dict[str, set[str]] = {}
    for ids in (manifest.unselected, *(ids for lane in manifest.lanes.values() for ids in (lane.tests, lane.skipped))):
        for node_id in ids:
            tests.setdefault(without_parameters(node_id), set()).add(node_id)
    return tests


def _changed_keys(old: LanePlan, new: LanePlan, count_was_given: bool) -> list[str]:
    before, after = _configuration(old, count_was_given), _configuration(new, count_was_given)
    return sorted({key for key, step in {**before, **after} if before.get((key, step)) != after.get((key, step))})


def _configuration(lane: LanePlan, with_count: bool) -> dict[tuple[str, object], object]:
    rules = lane.assignment
    shared = {"pins": list(rules.pins.items()), "keep-together": rules.keep_together, "method": (rules.md5, rules.slow)}
    return {
        **{(key, None): value for key, value in {**lane.settings, **shared}.items()},
        **{(key.replace("_", "-"), n): value for n, step in enumerate(lane.steps) for key, value in vars(step).items()},
        ("shards", "planned"): rules.shards if with_count or "shards" in lane.settings else None,
    }


def _moves(
    name: str, old: LanePlan, new: LanePlan, before: dict[str, set[str]], after: dict[str, set[str]]
) -> Iterator[Difference]:
    """The tests and cases that exist in both plans, and that the lane treats otherwise."""
    was, now = _states(old), _states(new)
    changes: dict[str, list[str]] = {}
    for test in sorted(before.keys() & after.keys()):
        # A test that is listed whole may have had any case.
        ids = sorted(i for i in before[test] | after[test] if {i, test} & before[test] and {i, test} & after[test])
        pairs = {node_id: (_state(was, [node_id]), _state(now, [node_id])) for node_id in ids}
        for node_id, states in (pairs or {test: (_state(was, before[test]), _state(now, after[test]))}).items():
            if states[0] != states[1]:
                verb, note = _VERBS[states]
                changes.setdefault(verb, []).append(node_id + "[...]" * (node_id == test and len(ids) > 1) + note)
    for verb in sorted(changes):
        yield Difference(True, f"tests that {verb} lane {name!r}", tuple(changes[verb]))


_VERBS = {
    (None, "runs"): ("enter", ""),
    (None, "skipped"): ("enter", " (but a mark skips it)"),
    ("skipped", "runs"): ("enter", " (no longer skipped)"),
    ("runs", None): ("leave", ""),
    ("runs", "skipped"): ("leave", " (now skipped)"),
    ("skipped", None): ("leave", " (a mark skipped it)"),
}


def _states(lane: LanePlan) -> dict[str, str]:
    return {**dict.fromkeys(lane.skipped, "skipped"), **dict.fromkeys(lane.tests, "runs")}


def _state(states: dict[str, str], cases: Iterable[str]) -> str | None:
    return min(filter(None, (states.get(case, states.get(without_parameters(case))) for case in cases)), default=None)


def _drift(old: LanePlan, new: LanePlan) -> str:
    if old.seconds == new.seconds:
        return ""
    before, after = (
        f"{plan.assignment.shards} shards of up to {max(plan.seconds, default=0)} s" for plan in (old, new)
    )
    return f"it has {before}, and a new plan has {after}"
