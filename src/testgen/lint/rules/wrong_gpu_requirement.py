from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, about
from testgen.lint.placement import describe, most, wrong_guard
from testgen.lint.rule import rule


@rule(Severity.ERROR)
def wrong_gpu_requirement(context: Context) -> Iterator[Finding]:
    """A test guards for another kind of device, for fewer than it uses, or for an older one than it needs.

    The guard lets it start on a machine where it then fails. Guards are tried on a machine with one GPU, on one with
    many, on one with a device fewer than the test uses, and on each lane's own. `--fix` raises the guard's count.

    Bad:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    def test_copy():
        torch.ones(2, device="cuda:0").to("cuda:1")
    ```

    Good:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs 2 CUDA devices")
    def test_copy():
        torch.ones(2, device="cuda:0").to("cuda:1")
    ```
    """
    base = context.suite.base
    for test, placements in context.placed(lambda placement: wrong_guard(placement, base)):
        if mismatch := wrong_guard(placements[0], base):
            seen, why = mismatch
            # A machine that is too small shows only the uses up to the first that fails.
            needed = placements[0].case.devices
            uses = describe(needed if most(needed) > most(seen.uses) or not seen.uses else seen.uses)
            cases = [placement.case for placement in placements]
            yield about(test, f"uses {uses}, but {why}", cases, seen.evidence, f"skip it unless there {_are(uses)}")


def _are(devices: str) -> str:
    return f"are {devices}" if devices[0].isdigit() else f"is {devices}"
