"""What the tests themselves say about lanes: which marks set GPU tests apart."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from testgen.adopt.drafts import Table
from testgen.adopt.proposal import ProposedLane
from testgen.model import Need, Suite
from testgen.plan.description import filled

_BUILT_IN = {"parametrize", "skip", "skipif", "xfail", "usefixtures", "filterwarnings"}
_DEVICE_WORD = re.compile(r"gpu|cuda|rocm|mps|metal|vulkan|opencl|xpu|tpu|accelerator", re.IGNORECASE)
_SHARE = 0.5


class Marks(NamedTuple):
    selecting: tuple[str, ...]
    """The marks that set GPU tests apart."""
    needing: int
    """How many tests need a GPU."""
    unmarked: int
    """How many of them have none of those marks."""


def gpu_marks(suite: Suite) -> Marks:
    """A mark counts if it is named after a device, and most tests that have it may use one."""
    have: Counter[str] = Counter()
    use: Counter[str] = Counter()
    needing = []
    for test in suite.tests:
        for case in test.cases:
            names = {mark.name for seen in case.behaviours.values() for mark in seen.marks} - _BUILT_IN
            have.update(names)
            use.update(names if case.need is not Need.NONE else ())
            needing += [(test.id, names)] if case.need is Need.REQUIRED else []
    left = [names for _, names in needing]
    chosen = []
    for name, count in use.most_common():
        if _DEVICE_WORD.search(name) and count >= _SHARE * have[name] and any(name in names for names in left):
            chosen.append(name)
            left = [names for names in left if name not in names]
    unmarked = {test for test, names in needing if names.isdisjoint(chosen)}
    return Marks(tuple(chosen), len({test for test, _ in needing}), len(unmarked))


def lanes_from_marks(marks: Marks, has_ci: bool) -> list[ProposedLane]:
    """For a repository in which no call of pytest was found. With no CI, they are a plan and not a guess at one."""
    select = " or ".join(marks.selecting)
    tables: dict[str, Table] = {"cpu": {}}
    if select:
        tables["cpu"] = {"select": f"not ({select})" if marks.selecting[1:] else f"not {select}"}
    if marks.needing:
        tables["gpu"] = {"select": select, "gpus": 1}
    guess = "no call of pytest was found in the CI files" if has_ci else ""
    comments = ("From the tests, since no call of pytest was found. Change it to what CI does.",)
    return [ProposedLane(name, filled({"guess": guess, **table}), comments) for name, table in tables.items()]
