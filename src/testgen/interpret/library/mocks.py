"""`unittest.mock`, and the patching that pytest's `monkeypatch` and `mocker` share with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from testgen.interpret import names
from testgen.interpret.classes import Class
from testgen.interpret.containers import Dict
from testgen.interpret.core import Args, Attributes, Entered, Keywords, Machine, Model, Thing, Value
from testgen.interpret.exceptions import exception
from testgen.interpret.functions import Bound, Function, Wrapper
from testgen.interpret.heap import Cell
from testgen.interpret.library.functional import call_within
from testgen.interpret.library.system import Environ, Modules
from testgen.interpret.references import External
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, Result, call_if_fitting, sure
from testgen.interpret.world import VARIABLE

MOCKED = "<mocked>"
"""In `Machine.patches`, this prefix and a name say that something of that name is patched."""
INJECTED = "<injected>"
"""A note on a decorated function: how many positional arguments its patches pass it."""


class Mock(Attributes):
    """What a mock has recorded is unknown, since calls that are not followed may use it too."""

    __slots__ = ()

    def __init__(self, m: Machine, /, *args: Value, **attributes: Value) -> None:
        super().__init__(m.heap, {})
        for path, value in attributes.items():
            *owners, name = path.split(".")
            target: Value = self
            for owner in owners:
                target = m.attr(target, owner)
            m.set_attr(target, name, value)

    def attr(self, m: Machine, name: str) -> Value:
        if name not in self.data:
            if name.startswith(("__", "call", "mock_calls", "method_calls", "assert_")):
                return MISSING if name == "__name__" else UNKNOWN
            self.set_attr(m, name, Mock(m))
        return sure(self.data[name])

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.store(self, name, value)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        effect = self.data.get("side_effect") or self.data.get("wraps")
        if effect is None:
            return self.attr(m, "return_value")
        name = effect.origin if isinstance(effect, Result) else getattr(effect, "name", "")
        if name.endswith(("Error", "Exception")):
            raise exception(m, effect)
        return m.call(effect, args, keywords) if isinstance(effect, Function | Bound | External) else UNKNOWN

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        return UNKNOWN


Undo = Callable[[], None]


def overwrite(m: Machine, holder: Attributes, name: str, value: Value) -> Undo:
    old = holder.data.get(name, MISSING)
    m.store(holder, name, value)
    m.policy.stored(holder, value)
    return lambda: m.store(holder, name, old)


def replace(m: Machine, owner: Value, name: Value, value: Value, label: str = "") -> Undo:
    """Patch one attribute. A dotted name in `owner` is imported first."""
    if type(owner) is str:
        first, *rest = owner.split(".")
        label, owner = owner, names.import_module(m, first, m.frames[-1].module.path)
        for part in rest:
            owner = m.attr(owner, part)
    if type(name) is not str:
        return lambda: None
    undos = [overwrite(m, m.patches, f"{MOCKED}{label or getattr(owner, 'name', '')}.{name}", True)]
    for target in (owner, m.demand(owner)):
        if isinstance(target, External):
            undos.append(overwrite(m, m.patches, f"{target.name}.{name}", value))
        elif isinstance(target, Attributes):
            undos.append(overwrite(m, target, name, value))
    return lambda: undo_all(undos)


class Patch(Thing):
    __slots__ = ("apply", "injects")

    def __init__(self, apply: Callable[[Machine], Entered], injects: bool = False) -> None:
        self.apply, self.injects = apply, injects

    def enter(self, m: Machine) -> Entered:
        return self.apply(m)

    def attr(self, m: Machine, name: str) -> Value:
        return Builtin(lambda m: self.apply(m).value) if name in ("start", "__enter__") else UNKNOWN

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        wrapped = args[0] if args else UNKNOWN
        if isinstance(wrapped, Class):
            for base in [each for each in reversed(wrapped.mro(m)) if isinstance(each, Class)]:
                for name in [name for name in base.data if name.startswith("test")]:
                    if isinstance(method := base.data[name], Function | Wrapper):
                        wrapped.set_attr(m, name, self.call(m, [method], {}))
            return wrapped

        def run(m: Machine, args: Args, keywords: Keywords) -> Value:
            entered = self.apply(m)
            # The innermost patch supplies the first argument, and it is applied last.
            position = len(args) - sum(isinstance(arg, Injected) for arg in args)
            passed = [*args[:position], Injected(entered.value), *args[position:]] if self.injects else args
            if not (isinstance(wrapped, Wrapper) and INJECTED in wrapped.data):
                passed = [arg.value if isinstance(arg, Injected) else arg for arg in passed]
            return call_within(m, entered, wrapped, passed, keywords)

        wrapper = Wrapper(m, wrapped, run)
        before = m.find(wrapped, INJECTED)
        wrapper.data[INJECTED] = (before if type(before) is int else 0) + self.injects
        return wrapper


class Injected(Thing):
    """A patch's mock on its way through the other patches on the same function."""

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value


def _patch_object(
    m: Machine, target: Value, attribute: Value, new: Value = MISSING, *args: Value, **options: Value
) -> Patch:
    def apply(m: Machine) -> Entered:
        value = Mock(m, **options) if new is MISSING else new
        is_property = getattr(options.get("new_callable"), "name", "").endswith("PropertyMock")
        installed = m.call(m.builtin("property"), [value], {}) if is_property else value
        return Entered(value, None, replace(m, target, attribute, installed))

    return Patch(apply, injects=new is MISSING)


def _patch(m: Machine, target: Value, *args: Value, **options: Value) -> Patch:
    target = m.demand(target)
    options.pop("attribute", None)
    if type(target) is not str:
        return call_if_fitting(_patch_object, m, UNKNOWN, UNKNOWN, *args, **options)
    owner, _, name = target.rpartition(".")
    return call_if_fitting(_patch_object, m, owner, name, *args, **options)


def _patch_dict(m: Machine, target: Value, values: Value = (), clear: Value = False, **more: Value) -> Patch:
    def apply(m: Machine) -> Entered:
        mapping = m.external(target) if type(target) is str else m.demand(target)
        holder: Cell[Any] = mapping if isinstance(mapping, Dict) else m.patches
        saved = dict(holder.data)
        if clear is True and isinstance(mapping, Environ):
            kept = {key: value for key, value in saved.items() if not key.startswith(VARIABLE)}
            m.heap.apply({holder: {**kept, VARIABLE: True}})
        entries = m.call(m.builtin("dict"), [values], more)
        if isinstance(mapping, Dict | Environ | Modules) and isinstance(entries, Dict):
            for key, value in entries.data.items():
                mapping.set_item(m, key, value)
        return Entered(mapping, None, lambda: m.heap.apply({holder: saved}))

    return Patch(apply)


def _patch_multiple(m: Machine, target: Value, **values: Value) -> Patch:
    def apply(m: Machine) -> Entered:
        undos = [replace(m, target, name, value) for name, value in values.items()]
        return Entered(UNKNOWN, None, lambda: undo_all(undos))

    return Patch(apply)


def undo_all(undos: list[Undo]) -> None:
    for undo in reversed(undos):
        undo()


MODELS: dict[str, Model] = {
    "unittest.mock.patch": _patch,
    "unittest.mock.patch.object": _patch_object,
    "unittest.mock.patch.dict": _patch_dict,
    "unittest.mock.patch.multiple": _patch_multiple,
    **{
        f"unittest.mock.{name}": Mock
        for name in ("Mock", "MagicMock", "AsyncMock", "PropertyMock", "NonCallableMock", "create_autospec")
    },
}
