"""Models of unittest's decorators and of the methods that a `TestCase` inherits."""

from __future__ import annotations

import operator
from collections.abc import Callable

from testgen.collect.marks import UNITTEST_SKIP, MarkValue, site, store_mark
from testgen.collect.pytest_api import expects_error, skip
from testgen.interpret import exceptions
from testgen.interpret.classes import Class
from testgen.interpret.functions import Function, Wrapper
from testgen.interpret.machine import Machine
from testgen.interpret.values import UNKNOWN, Builtin, Value

TEST_CASE = "unittest.TestCase"


def skip_decorator(m: Machine, condition: Value, reason: Value = "") -> Builtin:
    def decorate(m: Machine, target: Value) -> Value:
        if not isinstance(target, Class) and m.truth(condition) is not False:
            target = Wrapper(m, target)  # a new function, so that a base class's method is left alone
        store_mark(m, target, MarkValue(UNITTEST_SKIP, (condition,), {"reason": reason}, site(m)))
        return target

    return Builtin(decorate)


def _skip(m: Machine, reason: Value = "") -> Value:
    if isinstance(reason, Function | Wrapper):
        return m.call(skip_decorator(m, True), [reason], {})
    return skip_decorator(m, True, reason)


def _expected_failure(m: Machine, target: Value) -> Value:
    store_mark(m, target, MarkValue(UNITTEST_SKIP, (True,), {"reason": "it is expected to fail"}, site(m)))
    return target


def _assertion(expected: bool) -> Callable[..., None]:
    def model(m: Machine, case: Value, value: Value, msg: Value = None) -> None:
        m.trace.checks += 1
        if value is (not expected) and (m.frames[-1], m.frames[-1].line) in m.trace.probed:
            m.throw("AssertionError", "an assertion about the GPU fails")

    return model


def _count_assertion(holds: Callable[[int, int], bool]) -> Callable[..., None]:
    return lambda m, case, a, b, msg=None: _assertion(True)(
        m, case, type(a) is not int or type(b) is not int or holds(a, b)
    )


def call_afterwards(m: Machine, function: Value, /, *args: Value, **keywords: Value) -> None:
    """One that is added on an unknown condition is left out: it would count as proof."""
    if not m.in_doubt:
        m.trace.writes += 1
        m.trace.cleanups.append(lambda: m.call(function, args, keywords))


def _raises_regex(
    m: Machine, case: Value, expected: Value, pattern: Value, /, *args: Value, **keywords: Value
) -> Value:
    return expects_error(m, *args, **keywords)


MODELS: dict[str, Callable[..., Value]] = {
    "unittest.skip": _skip,
    "unittest.skipIf": skip_decorator,
    "unittest.skipUnless": lambda m, condition, reason="": skip_decorator(m, m.negate(condition), reason),
    "unittest.expectedFailure": _expected_failure,
    f"{TEST_CASE}.skipTest": lambda m, case, reason="": skip(m, reason),
    f"{TEST_CASE}.assertTrue": _assertion(True),
    f"{TEST_CASE}.assertFalse": _assertion(False),
    f"{TEST_CASE}.assertGreater": _count_assertion(operator.gt),
    f"{TEST_CASE}.assertGreaterEqual": _count_assertion(operator.ge),
    f"{TEST_CASE}.addCleanup": lambda m, case, /, *args, **keywords: call_afterwards(m, *args, **keywords),
    f"{TEST_CASE}.assertRaises": lambda m, case, expected, /, *args, **keywords: expects_error(m, *args, **keywords),
    f"{TEST_CASE}.enterContext": lambda m, case, manager: exceptions.enter(m, manager).value,
    f"{TEST_CASE}.enter_context": lambda m, case, manager: exceptions.enter(m, manager).value,
    **{f"{TEST_CASE}.assertRaises{how}": _raises_regex for how in ("Regex", "Regexp", "WithLiteralMatch")},
    **{
        f"{TEST_CASE}.{name}": lambda m, *args, **keywords: UNKNOWN
        for name in (
            "__init__",
            "setUp",
            "tearDown",
            "setUpClass",
            "tearDownClass",
            "addClassCleanup",
            "subTest",
        )
    },
}
