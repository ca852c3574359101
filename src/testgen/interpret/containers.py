"""Lists, dicts and sets. An element that may be absent is a `Maybe`, so one doubt does not lose the rest."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence

from testgen import limits
from testgen.interpret.core import Machine, Mutable, Unsupported, Value
from testgen.interpret.facts import Facts
from testgen.interpret.values import (
    MISSING,
    MORE,
    UNKNOWN,
    AtLeast,
    Builtin,
    Maybe,
    OneOf,
    Unknown,
    anything,
    facts_of,
    is_exact,
    join,
    sure,
    unknown,
    vaguely,
)

_SIZED = ("Iterable", "Collection", "Sized", "Container")


def length(elements: list[Value]) -> Value:
    doubtful = [element for element in elements if type(element) is Maybe]
    return AtLeast(facts_of(*doubtful), len(elements) - len(doubtful)) if doubtful else len(elements)


def is_nonempty(elements: Iterable[Value]) -> bool | None:
    answer: bool | None = False
    for element in elements:
        if type(element) is not Maybe:
            return True
        answer = None
    return answer


def in_order(m: Machine, source: Value) -> list[Value]:
    """The elements, for a use that depends on their positions. Those of a set could stand anywhere."""
    unordered = m.unordered
    elements = m.elements(source)
    if m.unordered == unordered:
        return elements
    any_one = index(m, elements, UNKNOWN)
    return [any_one if is_exact(elements) else Maybe(any_one, facts_of(each), many=True) for each in elements]


def _is_plain(key: slice) -> bool:
    return all(type(bound) in (int, type(None)) for bound in (key.start, key.stop, key.step))


def window(elements: Sequence[Value], key: slice) -> list[Value]:
    if (key == slice(None) or is_exact(elements)) and _is_plain(key):
        return list(elements[key]) if key.step != 0 else []
    return [anything(key.start, key.stop, key.step, *elements[:20])]


def index(m: Machine, elements: Sequence[Value], key: Value) -> Value:
    if not isinstance(key, int):
        if 0 < len(elements) <= limits.OPTIONS.most:
            return join([sure(element) for element in elements], facts_of(key))
        return vaguely(m, elements, facts_of(key))
    if not is_exact(before := elements[: key + 1] if key >= 0 else elements[key:]):
        return vaguely(m, elements, facts_of(*before))
    return elements[key] if -len(elements) <= key < len(elements) else m.fail("IndexError")


class List(Mutable[list[Value]]):
    """`kind` is `list`, `iterator` or `view`. `unordered` says that its order came from a set, and so can change."""

    __slots__ = ("kind", "name", "past_end", "unordered")
    lineage = ("list", "List", "Sequence", "MutableSequence", *_SIZED)

    def __init__(self, m: Machine, elements: Iterable[Value], unordered: bool = False, kind: str = "list") -> None:
        super().__init__(m.heap, list(elements))
        m.steps -= len(self.data) >> 4
        self.unordered, self.kind = unordered, kind
        self.name: Value = MISSING
        """A generator's `__name__`."""
        self.past_end: Callable[[int], None] | None = None
        """Hears of an index that is too large, if no handler catches the error."""

    @property
    def is_iterator(self) -> bool:
        return self.kind == "iterator" or self.name is not MISSING

    @property
    def is_list(self) -> bool:
        return self.kind == "list" and self.name is MISSING

    def parts(self) -> Iterable[Value]:
        return self.data

    def facts_within(self) -> Facts:
        return facts_of(*(element for element in self.data[:50] if isinstance(element, Unknown)))

    def attr(self, m: Machine, name: str) -> Value:
        method = getattr(self, f"_{name}", None) if hasattr(list, name) else None
        return Builtin(method) if method else self.name if name == "__name__" else MISSING

    def item(self, m: Machine, key: Value) -> Value:
        if self.unordered and key != slice(None):
            return List(m, [anything()]) if type(key) is slice else index(m, self.data, UNKNOWN)
        if type(key) is slice:
            return List(m, window(self.data, key), self.unordered)
        found = index(m, self.data, key)
        if self.past_end and type(key) is int and key >= len(self.data):
            self.past_end(key)
        return found

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        data = m.heap.edit(self)
        new = [] if value is MISSING else m.elements(value) if type(key) is slice else [value]
        if type(key) is slice and (key == slice(None) or (_is_plain(key) and key.step is None and is_exact(data))):
            data[key] = new
        elif type(key) is int and is_exact(data) and -len(data) <= key < len(data):
            data[key : key + 1 or None] = new
        else:
            data[:] = [Maybe(vaguely(m, [*data, *new], facts_of(key)), facts_of(key), many=True)]

    def elements(self, m: Machine) -> list[Value]:
        m.unordered += self.unordered
        return list(self.data)

    def truth(self, m: Machine) -> bool | None:
        return is_nonempty(self.data)

    def _append(self, m: Machine, value: Value) -> None:
        m.heap.edit(self).append(value)

    def _extend(self, m: Machine, values: Value) -> None:
        more = m.elements(values)
        m.heap.edit(self).extend(more if len(more) + len(self.data) <= limits.ELEMENTS.most else [anything()])

    def _insert(self, m: Machine, position: Value, value: Value) -> None:
        if type(position) is int and is_exact(self.data[:position]):
            m.heap.edit(self).insert(position, value)
        else:
            self.set_item(m, position, value)

    def _pop(self, m: Machine, position: Value = -1) -> Value:
        value = self.item(m, position)
        self.set_item(m, position, MISSING)
        return value

    def _index(self, m: Machine, value: Value) -> Value:
        for position, element in enumerate(m.elements(self)):
            if (equal := m.truth(m.compare("==", element, value))) is not False:
                return position if equal else unknown(element, value)
        return m.fail("ValueError")

    def _count(self, m: Machine, value: Value) -> Value:
        matches = [m.truth(m.compare("==", element, value)) for element in m.elements(self)]
        return unknown(self, value) if None in matches else matches.count(True)

    def _remove(self, m: Machine, value: Value) -> None:
        self.set_item(m, self._index(m, value), MISSING)

    def _sort(self, m: Machine, **keywords: Value) -> None:
        self.set_item(m, slice(None), m.call(m.builtin("sorted"), [self], keywords))
        self.unordered &= self.owner != m.heap.owner  # another module's list is frozen, this flag included

    def _reverse(self, m: Machine) -> None:
        m.heap.edit(self).reverse()

    def _clear(self, m: Machine) -> None:
        m.heap.edit(self).clear()

    def _copy(self, m: Machine) -> List:
        return List(m, self.data, self.unordered)


class Dict(Mutable[dict[Value, Value]]):
    """An unknown key is stored as `MORE`. `factory` makes it a `defaultdict`."""

    __slots__ = ("factory",)
    lineage: tuple[str, ...] = ("dict", "Dict", "Mapping", "MutableMapping", *_SIZED)

    def __init__(self, m: Machine, entries: Iterable[tuple[Value, Value]] = (), factory: Value = None) -> None:
        super().__init__(m.heap, dict(entries))
        m.steps -= len(self.data) >> 2
        self.factory = factory

    def parts(self) -> Iterable[Value]:
        return self.data.values()

    def facts_within(self) -> Facts:
        return facts_of(*(value for value in self.data.values() if type(value) is Maybe))

    def attr(self, m: Machine, name: str) -> Value:
        method = getattr(self, f"_{name}", None) if hasattr(OrderedDict, name) or hasattr(set, name) else None
        return Builtin(method) if method else MISSING

    def lookup(self, m: Machine, key: Value, default: Value) -> Value:
        key = m.key(key)
        if type(key) is OneOf:
            return join([self.lookup(m, option, default) for option in key.options], key.facts)
        if isinstance(key, Unknown):
            if not m.in_body or not self.data:
                return unknown(key) if self.data else default
            possible = [value for each, value in self.data.items() if m.truth(m.compare("==", key, each)) is not False]
            return vaguely(m, [*possible, default], key.facts)
        found = self._entry(m, key)
        if found is MISSING:
            return vaguely(m, [self.data[MORE], default], facts_of(self.data[MORE])) if MORE in self.data else default
        if type(found) is Maybe:
            return found.value if default is MISSING else join([found.value, default], found.facts)
        return found

    def _entry(self, m: Machine, key: Value) -> Value:
        """A module's table may be a registry, which modules that are not yet evaluated add to."""
        if key not in self.data and self.owner and m.in_body and type(key) is str:
            m.policy.looked_for(key)
        return self.data.get(key, MISSING)

    def item(self, m: Machine, key: Value) -> Value:
        found = self.lookup(m, key, MISSING)
        if found is not MISSING:
            return found
        return m.fail("KeyError") if self.factory is None else self._setdefault(m, key, m.call(self.factory, [], {}))

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        data, key = m.heap.edit(self), m.key(key)
        if isinstance(key, Unknown):
            facts = facts_of(key, data.get(MORE))
            data[MORE] = Maybe(vaguely(m, [value, data.get(MORE)], facts), facts, many=True)
        elif value is MISSING:
            data.pop(key, None)
        elif type(value) is Maybe and key in data:
            data[key] = join([sure(data[key]), value.value], value.facts)
        else:
            data[key] = value

    def elements(self, m: Machine) -> list[Value]:
        return [_like(value, key) for key, value in self.data.items()]

    def contains(self, m: Machine, value: Value) -> Value:
        key = m.key(value)
        if isinstance(key, Unknown):
            return m.compare("in", key, tuple(self.elements(m))) if self.data else False
        found = self._entry(m, key)
        found = self.data.get(MORE, MISSING) if found is MISSING else found
        return unknown(found) if type(found) is Maybe else found is not MISSING

    def truth(self, m: Machine) -> bool | None:
        return is_nonempty(self.data.values())

    def update(self, m: Machine, source: Value = (), /, **keywords: Value) -> None:
        source = m.contents(source)
        if isinstance(source, Dict):
            entries = list(source.data.items())
        else:
            entries = []
            for entry in m.elements(source):
                pair = m.elements(sure(entry))
                known = len(pair) == 2 and is_exact(pair)
                entries.append((pair[0], _like(entry, pair[1])) if known else (MORE, anything(entry)))
        for key, value in (*entries, *keywords.items()):
            self.set_item(m, key, value)

    def _update(self, m: Machine, source: Value = (), /, **keywords: Value) -> None:
        self.update(m, source, **keywords)

    def _get(self, m: Machine, key: Value, default: Value = None) -> Value:
        return self.lookup(m, key, default)

    def _pop(self, m: Machine, key: Value, default: Value = MISSING) -> Value:
        value = self.item(m, key) if default is MISSING else self.lookup(m, key, default)
        self.set_item(m, key, MISSING)
        return value

    def _popitem(self, m: Machine, last: Value = True) -> Value:
        if not self.data:
            raise Unsupported
        key = list(self.data)[-1 if last else 0]
        return key, m.heap.edit(self).pop(key)

    def _move_to_end(self, m: Machine, key: Value, last: Value = True) -> None:
        moved = {m.key(key): self._pop(m, key)}
        m.heap.apply({self: self.data | moved if last else moved | self.data})

    def _setdefault(self, m: Machine, key: Value, default: Value = None) -> Value:
        value = self.lookup(m, key, default)
        self.set_item(m, key, value)
        return value

    def _keys(self, m: Machine) -> Value:
        return Keys(m, self.data.items())

    def _values(self, m: Machine) -> List:
        return List(m, self.data.values(), kind="view")

    def _items(self, m: Machine) -> List:
        return List(m, [_like(value, (key, sure(value))) for key, value in self.data.items()], kind="view")

    def _copy(self, m: Machine) -> Dict:
        return type(self)(m, self.data.items(), self.factory)

    def _clear(self, m: Machine) -> None:
        m.heap.edit(self).clear()


def _like(model: Value, value: Value) -> Value:
    """`value`, as doubtful as `model` is."""
    if type(model) is not Maybe:
        return value
    return model if model.many else Maybe(value, model.facts)


class Set(Dict):
    """The elements are the keys."""

    __slots__ = ()
    lineage: tuple[str, ...] = ("set", "frozenset", "Set", *_SIZED)

    def parts(self) -> Iterable[Value]:
        return self.data.keys()

    @staticmethod
    def of(m: Machine, elements: Iterable[Value]) -> Set:
        made = Set(m)
        for element in elements:
            made.set_item(m, sure(element), _like(element, True))
        return made

    def elements(self, m: Machine) -> list[Value]:
        found = super().elements(m)
        if all(type(element) is int for element in found):
            return list(set(found))  # whole numbers hash to themselves, so their order is the same in every run
        m.unordered += len(found) > 1
        return found

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        if op not in ("|", "&", "-", "^", "<=", ">="):
            return MISSING
        right = other if isinstance(other, Set) else Set.of(m, m.elements(other))
        if op == "|":
            return Set(m, [*right.data.items(), *self.data.items()])
        if not is_exact(self.data.values()) or not is_exact(right.data.values()):
            return unknown(self, right)
        if op in ("<=", ">="):
            return self.data.keys() <= right.data.keys() if op == "<=" else self.data.keys() >= right.data.keys()
        if op == "^":
            return Set.of(m, [key for key in self.data | right.data if (key in self.data) != (key in right.data)])
        return Set(m, [(key, True) for key in self.data if (key in right.data) == (op == "&")])

    def _add(self, m: Machine, value: Value) -> None:
        self.set_item(m, value, True)

    def _discard(self, m: Machine, value: Value) -> None:
        self.set_item(m, value, MISSING)

    _remove = _discard

    def _update(self, m: Machine, /, *others: Value, **keywords: Value) -> None:
        m.heap.edit(self).update(self._union(m, *others).data)

    def _union(self, m: Machine, *others: Value) -> Set:
        return Set.of(m, [element for source in (self, *others) for element in m.elements(source)])

    def _intersection(self, m: Machine, other: Value) -> Value:
        return self.operate(m, "&", other)

    def _difference(self, m: Machine, other: Value) -> Value:
        return self.operate(m, "-", other)

    def _symmetric_difference(self, m: Machine, other: Value) -> Value:
        return self.operate(m, "^", other)

    def _intersection_update(self, m: Machine, *others: Value) -> None:
        self._narrow(m, "&", others)

    def _difference_update(self, m: Machine, *others: Value) -> None:
        self._narrow(m, "-", others)

    def _narrow(self, m: Machine, op: str, others: Iterable[Value]) -> None:
        for other in others:
            m.heap.apply({self: Set.of(m, m.elements(self.operate(m, op, other))).data})

    def _pop(self, m: Machine, key: Value = MISSING, default: Value = MISSING) -> Value:
        if not self.data:
            raise Unsupported
        taken = in_order(m, self)[0]
        m.heap.apply({self: {MORE: anything()} if len(self.data) > 1 else {}})
        return sure(taken)

    def _issubset(self, m: Machine, other: Value) -> Value:
        return self.operate(m, "<=", other)

    def _issuperset(self, m: Machine, other: Value) -> Value:
        return self.operate(m, ">=", other)

    def _isdisjoint(self, m: Machine, other: Value) -> Value:
        return m.negate(self.operate(m, "&", other))


class Keys(Set):
    """A dict's keys: a set that keeps its order."""

    __slots__ = ()
    lineage = ("KeysView", "Set", *_SIZED)

    def elements(self, m: Machine) -> list[Value]:
        return Dict.elements(self, m)
