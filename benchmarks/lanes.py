"""Times lane verdicts on 100,000 cases, beside pytest's own evaluation of the same `-m` expression.

python benchmarks/lanes.py [CHECKOUT]  # with a checkout, also times how long init takes to read its CI
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from _pytest.mark.expression import Expression

from testgen.adopt.survey import survey
from testgen.analysis.verdicts import Selection
from testgen.config.settings import load_settings
from testgen.model import Behaviour, Case, Mark, Test, World

SELECT = "gpu and not slow"


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def tests(world: World) -> list[Test]:
    names = [f"tests/test_{number // 20}.py::test_{number}" for number in range(10_000)]
    marks = [(Mark("parametrize"), Mark(name)) for name in ("gpu", "slow", "skipif")]
    return [
        Test(name, 1, tuple(Case(f"{name}[{n}]", {world: Behaviour(marks[n % 3])}) for n in range(10)))
        for name in names
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "testgen.toml").write_text(f"lanes.a.select = {SELECT!r}")
        settings = load_settings(Path(folder))
        (step,) = settings.lanes[0].steps
        selection = Selection(settings, step)
    cases = [(test, case) for test in tests(step.world) for case in test.cases]
    expression = Expression.compile(SELECT)

    def by_pytest(case: Case) -> bool:
        names = {mark.name for mark in case.behaviours[step.world].marks}
        return expression.evaluate(lambda name, /, **_: name in names)

    own = seconds(lambda: [selection.verdict(test, case) for test, case in cases])
    reference = seconds(lambda: [by_pytest(case) for _, case in cases])
    print(f"{len(cases):,} verdicts: {own:.2f} s of CPU; pytest's expression alone: {reference:.2f} s")
    for checkout in sys.argv[1:]:
        project = load_settings(Path(checkout).resolve())
        print(f"reading the CI of {checkout}: {seconds(partial(survey, project)):.2f} s of CPU")


if __name__ == "__main__":
    main()
