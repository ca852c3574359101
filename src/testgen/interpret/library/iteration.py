"""Builtins and `itertools` over sequences. Iterators are lists here, cut off at a limit."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Callable, Iterable
from functools import cmp_to_key, wraps

from testgen import limits
from testgen.interpret import terms
from testgen.interpret.containers import Dict, List, Set, in_order, length
from testgen.interpret.core import Machine, Model, Thing, Unsupported, Value
from testgen.interpret.functions import Bound
from testgen.interpret.values import (
    MISSING,
    Maybe,
    anything,
    call_if_fitting,
    expect,
    facts_of,
    is_exact,
    sure,
    unknown,
    vaguely,
)

_MOST_FACTORS = 64
"""Of a product or a selection. With more, even two choices for each would pass the limit on elements."""


def listing(produce: Callable[..., Iterable[Value]], kind: str = "iterator") -> Callable[..., List]:
    @wraps(produce)
    def model(m: Machine, /, *args: Value, **keywords: Value) -> List:
        unordered = m.unordered
        produced = call_if_fitting(produce, m, *args, **keywords)
        found = list(itertools.islice(produced, limits.ELEMENTS.most + 1))
        m.spend(len(found) >> 3)
        if len(found) > limits.ELEMENTS.most:
            m.hit(limits.ELEMENTS)
            found = [anything()]
        return List(m, found, m.unordered != unordered, kind)

    return model


def _known_start(elements: list[Value]) -> list[Value]:
    return list(itertools.takewhile(lambda element: type(element) is not Maybe, elements))


def _row(parts: tuple[Value, ...]) -> Value:
    """A tuple that is there only if each of its parts is."""
    if is_exact(parts):
        return parts
    doubtful = [part for part in parts if type(part) is Maybe]
    return Maybe(tuple(map(sure, parts)), facts_of(*doubtful), any(part.many for part in doubtful))


def _zip(m: Machine, *sources: Value, strict: Value = False) -> Iterable[Value]:
    iterators = [source for source in sources if isinstance(source, List) and source.is_iterator]
    if len(set(iterators)) < len(iterators):  # they take turns
        return [anything()]
    columns = [in_order(m, source) for source in sources]
    rows = list(zip(*map(_known_start, columns), strict=False))
    rest = [column[len(rows) :] for column in columns]
    return (
        [*rows, Maybe(tuple(vaguely(m, r, facts_of(*r[:9])) for r in rest), facts_of(*(r[0] for r in rest)), True)]
        if rest and all(rest)
        else rows
    )


def _enumerate(m: Machine, source: Value, start: Value = 0) -> Iterable[Value]:
    unordered = m.unordered
    elements = m.elements(source)
    counted = _known_start(elements) if m.unordered == unordered else []
    return [
        _row((start + n if n < len(counted) and type(start) is int else unknown(element, start), element))
        for n, element in enumerate(elements)
    ]


def _map(m: Machine, function: Value, *sources: Value) -> Iterable[Value]:
    for row in [_row((element,)) for element in m.elements(sources[0])] if len(sources) == 1 else _zip(m, *sources):
        result = m.call(function, expect(sure(row), tuple), {})
        yield Maybe(result, row.facts, row.many) if type(row) is Maybe else result


def _filter(m: Machine, function: Value, source: Value, keep: bool = True) -> Iterable[Value]:
    for element in m.elements(source):
        test = m.demand(sure(element) if function is None else m.call(function, [sure(element)], {}))
        if (truth := m.truth(test)) in (keep, None):
            yield element if truth is keep else Maybe(element, facts_of(test))


def _count(value: Value) -> int:
    if type(value) is not int or not 0 <= value <= sys.maxsize:
        raise Unsupported
    return value


def _product(m: Machine, *sources: Value, repeat: Value = 1) -> Iterable[Value]:
    columns = [m.elements(source) for source in sources]
    repeat = _count(repeat)
    if repeat > _MOST_FACTORS or math.prod(map(len, columns)) ** repeat > limits.ELEMENTS.most:
        m.hit(limits.ELEMENTS)
        return [anything()]
    return map(_row, itertools.product(*columns, repeat=repeat))


def _selections(function: Callable[..., Iterable[tuple[Value, ...]]]) -> Callable[..., List]:
    def produce(m: Machine, source: Value, r: Value = None) -> Iterable[Value]:
        elements = in_order(m, source) if function is not itertools.permutations else m.elements(source)
        size = len(elements) if r is None else _count(r)
        return map(_row, function(elements, size)) if size <= _MOST_FACTORS else [anything()]

    return listing(produce)


def _islice(m: Machine, source: Value, *bounds: Value) -> Iterable[Value]:
    if not 0 < len(bounds) <= 3 or bounds[2:] == (0,):
        raise Unsupported
    elements, window = in_order(m, source), slice(*(None if bound is None else _count(bound) for bound in bounds))
    known = _known_start(elements)
    whole = len(known) == len(elements) or (window.stop is not None and window.stop <= len(known))
    return known[window] if whole else [anything(*elements[len(known) :][:9])]


def _zip_longest(m: Machine, *sources: Value, fillvalue: Value = None) -> Iterable[Value]:
    columns = [in_order(m, source) for source in sources]
    return itertools.zip_longest(*columns, fillvalue=fillvalue) if all(map(is_exact, columns)) else [anything()]


def _sorted(m: Machine, source: Value, *, key: Value = None, reverse: Value = False) -> List:
    unordered = m.unordered
    elements = m.elements(source)
    m.unordered = unordered
    m.spend(len(elements) >> 1)
    keyed = [(m.demand(e if key is None else m.call(key, [sure(e)], {})), e) for e in elements]

    def order(left: tuple[Value, Value], right: tuple[Value, Value]) -> int:
        if type(less := m.compare("<", left[0], right[0])) is not bool:
            raise Unsupported
        return -1 if less else 1

    try:
        if is_exact(elements) and type(reverse) is bool:
            return List(m, [element for _, element in sorted(keyed, key=cmp_to_key(order), reverse=reverse)])
    except Unsupported:
        pass  # the order is unknown
    return List(m, [Maybe(element, facts_of(rank)) for rank, element in keyed])


def _extreme(last: bool) -> Model:
    def model(m: Machine, *args: Value, key: Value = None, default: Value = MISSING) -> Value:
        ordered = _sorted(m, args[0] if len(args) == 1 else args, key=key, reverse=last).data
        return (ordered[0] if ordered else default) if is_exact(ordered) else unknown(*args, *ordered[:9])

    return model


def _quantifier(stops_on: bool) -> Model:
    def model(m: Machine, source: Value) -> Value:
        doubts: list[Value] = []
        for element in m.elements(source):
            value = m.demand(sure(element))
            truth = m.truth(value)
            if truth is stops_on and type(element) is not Maybe:
                return stops_on
            if truth in (stops_on, None):
                doubts += [element, value] if type(element) is Maybe else [value]
        if not doubts:
            return not stops_on
        return terms.connected(unknown(*doubts), "or" if stops_on else "and", doubts)

    return model


def _fold(m: Machine, source: Value, start: Value, combine: Callable[[Value, Value], Value]) -> Value:
    elements = m.elements(source)
    if not is_exact(elements):
        return unknown(*elements[:20])
    for element in elements:
        m.spend(1)
        start = element if start is MISSING else combine(start, element)
    return start


def _next(m: Machine, iterator: Value, default: Value = MISSING) -> Value:
    if not isinstance(iterator := m.demand(iterator), List) or not is_exact(iterator.data[:1]):
        return vaguely(m, iterator.data if isinstance(iterator, List) else (), facts_of(iterator))
    if iterator.data:
        return m.call(iterator.attr(m, "pop"), [0], {})
    return m.fail("StopIteration") if default is MISSING else default


def _len(m: Machine, value: Value) -> Value:
    value = m.contents(value)
    if isinstance(value, str | bytes | range):
        return unknown() if value[sys.maxsize :] else len(value)
    if isinstance(value, Thing) and isinstance(method := m.find(value, "__len__"), Bound):
        return m.call(method, [], {})
    unordered = m.unordered
    found = length(m.elements(value))
    m.unordered = unordered
    return found


def _range(m: Machine, *bounds: Value) -> Value:
    bounds = tuple(map(m.demand, bounds))
    numbers = [bound for bound in bounds if isinstance(bound, int)]
    valid = 0 < len(numbers) == len(bounds) <= 3 and numbers[2:] != [0]
    return range(*numbers) if valid else unknown(*bounds)


def _dict(m: Machine, /, *args: Value, **keywords: Value) -> Dict:
    made = Dict(m)
    call_if_fitting(made.update, m, *args, **keywords)
    return made


def _defaultdict(m: Machine, factory: Value = None, /, *args: Value, **keywords: Value) -> Dict:
    return Dict(m, _dict(m, *args, **keywords).data.items(), factory)


def _fromkeys(m: Machine, keys: Value, value: Value = None) -> Dict:
    return _dict(m, tuple(_row((key, value)) for key in m.elements(keys)))


def _chain(m: Machine, *sources: Value) -> Iterable[Value]:
    for source in sources:
        elements = m.elements(sure(source))
        yield from (Maybe(e, source.facts, source.many) for e in elements) if type(source) is Maybe else elements


def _compress(m: Machine, source: Value, selectors: Value) -> Iterable[Value]:
    for row in _zip(m, source, selectors):
        truth = m.truth(row[1]) if type(row) is tuple else None
        if truth is not False:
            yield m.item(row, 0) if truth else anything(row)


def _accumulate(m: Machine, source: Value, function: Value = None) -> Iterable[Value]:
    if not is_exact(elements := in_order(m, source)):
        return [anything()]
    return itertools.accumulate(elements, lambda a, b: m.call(function or m.external("operator.add"), [a, b], {}))


def _endless(elements: Iterable[Value]) -> Iterable[Value]:
    return [*itertools.islice(elements, limits.ENDLESS_ELEMENTS.most), anything()]


MODELS: dict[str, Model] = {
    "builtins.len": _len,
    "builtins.range": _range,
    "builtins.list": listing(lambda m, source=(): m.elements(source), "list"),
    "builtins.iter": listing(lambda m, source: m.elements(source)),
    "builtins.tuple": lambda m, source=(): tuple(m.elements(source)),
    "builtins.set": lambda m, source=(): Set.of(m, m.elements(source)),
    "builtins.frozenset": lambda m, source=(): Set.of(m, m.elements(source)),
    "builtins.dict": _dict,
    "builtins.dict.fromkeys": _fromkeys,
    "builtins.reversed": listing(lambda m, source: reversed(m.elements(source))),
    "builtins.zip": listing(_zip),
    "builtins.enumerate": listing(_enumerate),
    "builtins.map": listing(_map),
    "builtins.filter": listing(_filter),
    "builtins.sorted": _sorted,
    "builtins.min": _extreme(last=False),
    "builtins.max": _extreme(last=True),
    "builtins.any": _quantifier(stops_on=True),
    "builtins.all": _quantifier(stops_on=False),
    "builtins.sum": lambda m, source, start=0: _fold(m, source, start, lambda a, b: m.operate("+", a, b)),
    "builtins.next": _next,
    "math.prod": lambda m, source, start=1: _fold(m, source, start, lambda a, b: m.operate("*", a, b)),
    "functools.reduce": lambda m, f, source, start=MISSING: _fold(m, source, start, lambda a, b: m.call(f, [a, b], {})),
    "collections.OrderedDict": _dict,
    "collections.defaultdict": _defaultdict,
    "types.MappingProxyType": _dict,
    "itertools.product": listing(_product),
    "itertools.chain": listing(_chain),
    "itertools.chain.from_iterable": listing(lambda m, sources: _chain(m, *m.elements(sources))),
    "itertools.combinations": _selections(itertools.combinations),
    "itertools.combinations_with_replacement": _selections(itertools.combinations_with_replacement),
    "itertools.permutations": _selections(itertools.permutations),
    "itertools.islice": listing(_islice),
    "itertools.zip_longest": listing(_zip_longest),
    "itertools.filterfalse": listing(lambda m, function, source: _filter(m, function, source, keep=False)),
    "itertools.starmap": listing(
        lambda m, f, rows: (anything(r) if type(r) is Maybe else m.call(f, m.elements(r), {}) for r in m.elements(rows))
    ),
    "itertools.compress": listing(_compress),
    "itertools.accumulate": listing(_accumulate),
    "itertools.pairwise": listing(lambda m, source: _zip(m, (items := tuple(m.elements(source))), items[1:])),
    "itertools.repeat": listing(
        lambda m, value, times=None: (
            _endless(itertools.repeat(value)) if times is None else itertools.repeat(value, _count(times))
        )
    ),
    "itertools.cycle": listing(lambda m, source: _endless(itertools.cycle(m.elements(source)))),
    "itertools.count": listing(
        lambda m, start=0, step=1: _endless(itertools.count(expect(start, int), expect(step, int)))
    ),
}
