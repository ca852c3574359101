"""What the tests themselves say about lanes: which marks set GPU tests apart, and which variables they read."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from testgen.adopt.proposal import ProposedLane
from testgen.config.settings import Settings
from testgen.model import Need, Suite
from testgen.project.files import Files

_BUILT_IN = {"parametrize", "skip", "skipif", "xfail", "usefixtures", "filterwarnings"}
_DEVICE_WORD = re.compile(r"gpu|cuda|rocm|mps|metal|vulkan|opencl|xpu|tpu|accelerator", re.IGNORECASE)
_SERVICE_VARIABLE = re.compile(rb"""["'](CI|GITHUB_ACTIONS|GITLAB_CI)["']""")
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


def lanes_from_marks(marks: Marks) -> list[ProposedLane]:
    """For a repository whose CI could not be found."""
    comments = ("From the tests, since no call of pytest was found. Change it to what CI does.",)
    if not marks.needing:
        return [ProposedLane("cpu", {}, comments)]
    if not marks.selecting:
        return [ProposedLane("cpu", {}, comments), ProposedLane("gpu", {"gpus": 1}, comments)]
    select = " or ".join(marks.selecting)
    return [
        ProposedLane("cpu", {"select": f"not ({select})" if marks.selecting[1:] else f"not {select}"}, comments),
        ProposedLane("gpu", {"select": select, "gpus": 1}, comments),
    ]


def service_variables(settings: Settings, suite: Suite) -> frozenset[str]:
    """Those that a CI service sets, and that a test file or one of its plugins names."""
    paths = {path for file in suite.files for path in (file.path, *file.plugins)}
    sources = (Files(settings.rootdir).read(path) or b"" for path in paths)
    return frozenset(name.decode() for source in sources for name in _SERVICE_VARIABLE.findall(source))
