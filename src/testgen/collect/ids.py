"""The ids that pytest gives to parameter sets. An id that the source does not decide is None, never a guess."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence

from testgen.index.outlines import defines_class
from testgen.interpret import strings
from testgen.interpret.classes import CONTENTS, Instance
from testgen.interpret.core import Entered, Machine, Thing, Value
from testgen.interpret.functions import Bound
from testgen.interpret.host import Host
from testgen.interpret.library.functional import call_within
from testgen.interpret.modules import ROOT
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import (
    MISSING,
    SCALARS,
    UNKNOWN,
    OneOf,
    Result,
    Unknown,
    is_class_name,
    join,
)

IdHook = Callable[[Value, str], Value]
"""`pytest_make_parametrize_id`: it takes a value and its argument's name."""
_LONGEST_TEXT = 100
"""From pytest 9.2, a longer string is named by its position."""
_SCALAR_CLASSES = frozenset(f"builtins.{name}" for name in ("str", "bytes", "int", "float", "complex"))
_CONTROL = {code: f"\\x{code:02x}" for code in (*range(32), 127)} | {9: "\\t", 10: "\\n", 13: "\\r"}


def escape(m: Machine, text: str | bytes) -> str:
    if isinstance(text, bytes):
        return text.decode("ascii", "backslashreplace").translate(_CONTROL)
    if m.project.settings.pytest.disable_test_id_escaping_and_forfeit_all_rights_to_community_support:
        return text
    return text.encode("unicode_escape").decode("ascii").translate(_CONTROL)


def from_value(m: Machine, value: Value) -> Value:
    """A value's own id: text, `MISSING` if pytest would use its position, or unknown."""
    if isinstance(value, Deferred) and is_class_name(value.name):
        return MISSING  # an instance, whose class need not be parsed
    if isinstance(value, External) and _is_defined_as_named(m, value):
        return value.attrs[-1]
    value = m.demand(value)
    if isinstance(value, str | bytes):
        return UNKNOWN if isinstance(value, str) and ROOT in value else escape(m, value)
    if type(value) in SCALARS:
        return MISSING if value is ... or type(value) is range else str(value)
    if isinstance(value, OneOf):
        return join([from_value(m, option) for option in value.options], value.facts)
    if type(value) is Result:
        return m.library.name_of(f"{value.origin}()") or UNKNOWN
    if isinstance(value, Bound) and isinstance(value.function, External):
        return UNKNOWN  # an outside base may have it, as a method or as data
    if isinstance(value, External):
        return UNKNOWN if value.inherited else m.library.name_of(value.name) or UNKNOWN
    if isinstance(value, Host) and isinstance(value.value, re.Pattern):
        return escape(m, value.value.pattern)
    if isinstance(value, Instance):
        return _from_instance(m, value)
    return _as_name(m, m.find(value, "__name__")) if isinstance(value, Thing) else MISSING


def _as_name(m: Machine, name: Value) -> Value:
    name = m.demand(name)
    return name if isinstance(name, str | Unknown) else UNKNOWN if isinstance(name, External) else MISSING


def _from_instance(m: Machine, instance: Instance) -> Value:
    if type(contents := instance.data.get(CONTENTS)) is str:
        return escape(m, contents)
    if "_name_" in instance.data:
        return strings.to_text(m, instance)
    if _SCALAR_CLASSES.intersection(instance.cls.base_names(m)):
        return UNKNOWN
    if "__name__" in instance.data or instance.cls.own(m, "__name__") is not MISSING:
        return _as_name(m, m.find(instance, "__name__"))
    if (fallback := instance.special(m, "getattr")) is MISSING:
        return MISSING
    return _as_name(m, call_within(m, Entered(None, lambda raised: True), fallback, ["__name__"], {}))


def _is_defined_as_named(m: Machine, value: External) -> bool:
    """Whether a reference is to a `class` statement of the same name, which can be seen without evaluating."""
    return bool(len(value.attrs) == 1 and value.home and defines_class(m.project, value.home, value.attrs[0]))


def part_id(
    m: Machine, value: Value, argument: str, position: int | None, function: Value, hooks: Sequence[IdHook]
) -> str | None:
    given = None if function is None else m.force(function, [value], {})
    if given is not None and (found := from_value(m, given)) is not MISSING:
        return found if type(found) is str else None
    for hook in hooks:
        if (given := hook(value, argument)) is not None:
            return given if type(given) is str else None
    found = from_value(m, value)
    if type(found) is str and len(found) > _LONGEST_TEXT:
        found = _shortened(m, m.demand(value), found)
    if found is MISSING:
        return None if position is None else f"{argument}{position}"
    return found if type(found) is str else None


def _shortened(m: Machine, value: Value, full: str) -> Value:
    strategy = m.project.settings.pytest.parametrize_long_str_id_strategy
    if strategy == "legacy" or not isinstance(value, str | bytes) or len(value) <= _LONGEST_TEXT:
        return full
    data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
    return hashlib.sha256(data).hexdigest() if strategy == "sha256" else MISSING


def unique(ids: list[Value]) -> list[Value]:
    counts = Counter(each for each in ids if type(each) is str)
    present, suffixes = counts.copy(), Counter[str]()
    result: list[Value] = []
    for each in ids:
        if type(each) is str and counts[each] > 1:
            stem = f"{each}_" if each[-1:].isdigit() else each
            while present[renamed := f"{stem}{suffixes[each]}"]:
                suffixes[each] += 1
            suffixes[each] += 1
            present[each] -= 1
            present[renamed] += 1
            each = renamed
        result.append(each)
    return result
