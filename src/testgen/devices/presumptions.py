"""The assumption that lets product code be read with unknown data: what nobody named a GPU is not one.

So in `if x.is_cuda:` or `if device.type == "cuda":`, product code takes the other branch. The assumption lapses once
a GPU has been used, or its name has been handed over.
"""

from __future__ import annotations

from testgen.devices.cargo import Inspector
from testgen.devices.events import DataPlacement, DeviceState, Placement
from testgen.devices.handles import Handle, spelled
from testgen.devices.uses import is_undecided_device
from testgen.interpret.containers import List, Set
from testgen.interpret.core import Invocation, Machine, Value
from testgen.interpret.facts import AnyMachine
from testgen.interpret.references import External
from testgen.interpret.values import MISSING, Presumed, facts_of


def about_comparison(m: Machine, inspector: Inspector, unknown: Value, op: str, known: Value) -> bool | None:
    if op == "in" and isinstance(known, tuple | List | Set):
        candidates = m.elements(known)
    elif op in ("==", "in", "isinstance") and isinstance(known, str | Handle | External):
        candidates = [known]
    else:
        return None
    words = [parts[0] if (parts := spelled(m, each)) else "" for each in candidates]
    gpus = [
        word in inspector.catalog.spellings or _is_gpu_library(inspector, each)
        for word, each in zip(words, candidates, strict=True)
    ]
    if not any(gpus) and "cpu" not in words:
        return None
    facts = facts_of(unknown)
    may_name_gpu = m.trace.state(DeviceState).escaped or AnyMachine() in facts or is_undecided_device(facts)
    if may_name_gpu and DataPlacement() not in facts:
        return None
    if "cpu" in words:
        return True if Placement() in facts else None
    return False if all(gpus) else None


def _is_gpu_library(inspector: Inspector, value: Value) -> bool:
    """Such as `"cupy"` or `cupy.ndarray`. No object comes from one unless a GPU has been used."""
    name = value.name if isinstance(value, External) else value if type(value) is str else ""
    return name.partition(".")[0] in inspector.catalog.packages and inspector.signs.is_acting_name(name)


def about_call(m: Machine, inspector: Inspector, call: Invocation) -> Value:
    """The result of `name.startswith("cuda")`, or `MISSING`."""
    if call.name != ".startswith" or len(call.args) != 1:
        return MISSING
    likely = about_comparison(m, inspector, call.callee, "in", call.args[0])
    return MISSING if likely is None else Presumed(facts_of(call.callee), likely)
