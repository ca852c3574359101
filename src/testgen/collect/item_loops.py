"""A hook's loop over the items, in which one round stands for those of all items that it could not tell apart.

A round stands for others if it read only what they have in common, and changed nothing but its item's marks and the
loop's own variables.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from testgen.collect.nodes import SAME_IN_A_CLASS, SAME_IN_A_TEST, Item, ItemReads
from testgen.interpret import branching
from testgen.interpret.branching import NEXT, Action
from testgen.interpret.containers import List
from testgen.interpret.core import Exit, Frame, Machine, RoundRunner, Value
from testgen.interpret.functions import Bound, Function
from testgen.interpret.heap import Changes
from testgen.interpret.values import MISSING, same
from testgen.syntax import ir


class Items(List):
    """The list that `pytest_collection_modifyitems` is given."""

    __slots__ = ("_loops",)

    def __init__(self, m: Machine, items: Iterable[Item], loops: Loops) -> None:
        super().__init__(m, items)
        self._loops = loops

    def round_runner(self, m: Machine, loop: ir.For, frame: Frame) -> RoundRunner | None:
        scratch = self._loops.scratch_of(loop, frame.code)
        return _Rounds(m, scratch, frame).run if scratch else None


class _Scratch(NamedTuple):
    """The variables of a loop whose values from an earlier round are never read."""

    item: str
    names: frozenset[str]
    searched: frozenset[str]
    """Those of the item's name and id that stand only on the right of `in`."""


class Loops:
    """What the syntax of each loop allows. A hook is the same for all files and worlds, so it is walked once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[ir.For, _Scratch | None]] = {}
        self._hooks: dict[int, tuple[ir.Code, bool]] = {}

    def scratch_of(self, loop: ir.For, code: ir.Code | None) -> _Scratch | None:
        """None if no round can stand for another."""
        if id(loop) not in self._known:
            scratch = None
            if type(loop.target) is ir.Name and _only_takes_attributes(item := loop.target.id, loop, code):
                scratch = _Scratch(item, frozenset([item, *_set_before_use(loop.body)]), _only_searched(item, loop))
            self._known[id(loop)] = loop, scratch
        return self._known[id(loop)][1]

    def only_goes_through_items(self, hook: Value) -> bool:
        """Whether it learns nothing of the items but in such loops, and so not how many there are."""
        function = hook.function if type(hook) is Bound else hook
        if type(function) is not Function:
            return False
        if id(function.code) not in self._hooks:
            self._hooks[id(function.code)] = function.code, self._has_only_loops(function.code)
        return self._hooks[id(function.code)][1]

    def _has_only_loops(self, code: ir.Code) -> bool:
        loops = [node for node in ir.walk(code.body) if type(node) is ir.For and ir.dotted(node.iterable) == "items"]
        names = {"items"}
        for loop in loops:
            scratch = self.scratch_of(loop, code)
            if scratch is None or _count("items", loop) > 1 or loop.otherwise:
                return False
            names |= scratch.names
        configs = [node for node in _attributes_of("session", code.body) if node.name == "config"]
        is_session_idle = _count("session", code.body) == len(configs)
        return is_session_idle and all(_count(name, code.body) == _count(name, tuple(loops)) for name in names)


class _Effect(NamedTuple):
    marks: list[Value] | None
    """All that the item has afterwards, if they changed."""
    variables: dict[str, Value]


class _Rounds:
    def __init__(self, m: Machine, scratch: _Scratch, frame: Frame) -> None:
        self.m, self.scope = m, frame.scope
        self.name, self._scratch, self._searched = scratch
        self._effects: dict[tuple[object, ...], _Effect] = {}

    def run(self, item: Value, round: Action) -> Exit:
        m = self.m
        if type(item) is not Item or (item.replaced is not None and item.replaced.data):
            self._effects.clear()
            return round()
        reads = m.trace.state(ItemReads)
        in_class, in_test = (item.parent, *item.data), (item.definition, *item.data)
        effect = self._effects.get(in_class) or self._effects.get(in_test)
        if effect is not None and not _would_be_found(item, reads):
            m.spend(1)
            if effect.marks is not None:
                m.heap.apply({item: effect.marks})
            variables = m.heap.edit(self.scope)
            variables.update(effect.variables)
            variables[self.name] = item
            return NEXT
        reads.attributes.clear()
        reads.only_searched = frozenset((id(item), name) for name in self._searched)
        try:
            fork = branching.explore(m, round)
        finally:
            reads.only_searched = frozenset()
        effect = self._effect_of(item, fork.paths[0].changes) if [path.exit for path in fork.paths] == [NEXT] else None
        names = {name if each == id(item) else "" for each, name in reads.attributes}
        if effect is None:
            self._effects.clear()
        if effect is not None and names <= SAME_IN_A_TEST:
            self._effects[in_class if names <= SAME_IN_A_CLASS else in_test] = effect
        else:
            item.unfold()
        return branching.resume(m, fork)

    def _effect_of(self, item: Item, changes: Changes) -> _Effect | None:
        """None if a later round could see what this one changed."""
        before, after = self.scope.data, changes.get(self.scope, {})
        if not changes.keys() <= {item, self.scope} or not before.keys() <= after.keys():
            return None
        if not all(name in self._scratch or same(before.get(name, MISSING), value) for name, value in after.items()):
            return None
        return _Effect(changes.get(item), {name: after[name] for name in self._scratch if name in after})


def _would_be_found(item: Item, reads: ItemReads) -> bool:
    """By something that earlier rounds have looked for in vain."""
    has_word = bool(reads.words) and item.has_any_word(reads.words)
    return has_word or (bool(reads.fragments) and item.has_any_fragment(reads.fragments))


def _count(name: str, node: tuple[object, ...]) -> int:
    return sum(type(each) is ir.Name and each.id == name for each in ir.walk(node))


def _attributes_of(name: str, body: ir.Block) -> list[ir.Attr]:
    return [node for node in ir.walk(body) if type(node) is ir.Attr and ir.dotted(node.value) == name]


def _only_takes_attributes(name: str, loop: ir.For, code: ir.Code | None) -> bool:
    """An item that is compared, looked up or passed on can be told from another without a read of its attributes."""
    inner_functions = [node for node in ir.walk(code.body) if type(node) is ir.Code] if code else []
    return _count(name, loop.body) == len(_attributes_of(name, loop.body)) and not _count(name, tuple(inner_functions))


def _only_searched(item: str, loop: ir.For) -> frozenset[str]:
    taken = Counter(ir.dotted(node) for node in _attributes_of(item, loop.body))
    ends = [node.rest[-1] for node in ir.walk(loop.body) if type(node) is ir.Compare]
    searched = Counter(ir.dotted(operand) for op, operand in ends if op in ("in", "not in"))
    return frozenset(name for name in ("name", "nodeid") if taken[f"{item}.{name}"] == searched[f"{item}.{name}"] > 0)


def _set_before_use(body: ir.Block) -> Iterator[str]:
    """The variables whose values from an earlier round are never read."""
    for position, node in enumerate(body):
        targets = node.targets if type(node) is ir.Assign else ()
        for target in targets:
            if type(target) is ir.Name and _count(target.id, body[: position + 1]) == 1:
                yield target.id
