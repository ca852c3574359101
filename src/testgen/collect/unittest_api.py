"""Models of unittest's decorators and of the methods that a `TestCase` inherits."""

from __future__ import annotations

from testgen.collect.events import CaseState
from testgen.collect.marks import UNITTEST_SKIP, MarkValue, site, store_mark
from testgen.collect.pytest_api import expects_error, skip
from testgen.interpret import exceptions, statements
from testgen.interpret.classes import Class
from testgen.interpret.core import Machine, Model, Thing, Value
from testgen.interpret.functions import Function, Wrapper
from testgen.interpret.values import UNKNOWN, Builtin, call_if_fitting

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


def _assertion(expected: bool) -> Model:
    return lambda m, case, value, msg=None: statements.check(m, value, expected)


def _comparison(op: str) -> Model:
    def model(m: Machine, case: Value, first: Value, second: Value, *args: Value, **keywords: Value) -> None:
        """Objects are not looked into, unless they are notable."""
        worth_it = all(not isinstance(each, Thing) or m.policy.is_notable(each) for each in (first, second))
        statements.check(m, m.compare(op, first, second) if worth_it else UNKNOWN)

    return model


def call_afterwards(m: Machine, function: Value, /, *args: Value, **keywords: Value) -> None:
    """One that is added on an unknown condition is left out: it would count as proof."""
    if not m.in_doubt:
        m.trace.state(CaseState).cleanups.append(lambda: m.call(function, args, keywords))


def _raises_regex(
    m: Machine, case: Value, expected: Value, pattern: Value, /, *args: Value, **keywords: Value
) -> Value:
    return expects_error(m, expected, pattern, args, keywords)


_COMPARISONS = {"Equal": "==", "NotEqual": "!=", "Greater": ">", "GreaterEqual": ">=", "Less": "<", "LessEqual": "<="}
MODELS: dict[str, Model] = {
    "unittest.skip": _skip,
    "unittest.skipIf": skip_decorator,
    "unittest.skipUnless": lambda m, condition, reason="": skip_decorator(m, m.negate(condition), reason),
    "unittest.expectedFailure": _expected_failure,
    f"{TEST_CASE}.skipTest": lambda m, case, reason="": skip(m, reason),
    f"{TEST_CASE}.assertTrue": _assertion(True),
    f"{TEST_CASE}.assertFalse": _assertion(False),
    **{f"{TEST_CASE}.assert{name}": _comparison(op) for name, op in _COMPARISONS.items()},
    f"{TEST_CASE}.addCleanup": lambda m, case, /, *args, **keywords: call_if_fitting(
        call_afterwards, m, *args, **keywords
    ),
    f"{TEST_CASE}.assertRaises": lambda m, case, expected, /, *args, **keywords: expects_error(
        m, expected, None, args, keywords
    ),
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
