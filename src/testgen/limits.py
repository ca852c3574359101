"""Every limit on analysis, with its reason. docs/limits.md shows this table, and `--stats` where each was hit.

A step is about one statement. Limits count steps, not seconds, so results are the same on every machine. Each budget
belongs to the thing that is evaluated: none is shared between tests, or shrinks as a file goes on.
"""

from __future__ import annotations

from typing import NamedTuple


class Limit(NamedTuple):
    most: int
    what: str
    """What is counted. It reads on from the number."""
    past: str
    """What happens past it."""
    reason: str

    def __str__(self) -> str:
        return f"{self.most:,} {self.what}"


_FILE = "The file is not analysed"
_VALUE = "That value is unknown"
_CALL = "The call's result is unknown, and so is the need if the call could use a GPU"
_MEMORY = "Bounds memory"

SOURCE_BYTES = Limit(4_000_000, "bytes in a source file", _FILE, "libcst needs some 200 times that in memory")
NESTING = Limit(400, "levels of nesting, chained operators or `elif`", _FILE, "Bounds the stack")
MODULE_STEPS = Limit(1_500_000, "steps to import a module", _FILE, "Ends an endless loop, and still fits large grids")
IMPORT_DEPTH = Limit(100, "modules that import each other in a chain", _FILE, "Bounds the stack")
CYCLE_ROUNDS = Limit(
    3,
    "evaluations of a module within one import cycle",
    "The last one stands until the cycle ends",
    "Modules that all import each other would take exponential time",
)
HOOK_STEPS = Limit(200_000, "steps in a hook", "The cases or marks that it affects are unknown", "Ends an endless loop")
HOOK_STEPS_PER_ITEM = Limit(3_000, "more steps for each item that a hook is given", "The same", "Such hooks loop")
CASES = Limit(100_000, "cases of a test", "Its cases are unknown", _MEMORY)

CASE_STEPS = Limit(100_000, "steps in a case", "Its need is unknown", "Ends an endless helper")
REFINING_STEPS = Limit(
    40_000,
    "steps to tell one test's cases apart",
    "Its other cases are evaluated with unknown data, and what depends on that is unknown",
    "A grid may have thousands of cases",
)
REASON_STEPS = Limit(
    2_000,
    "such steps before a skip's message is filled in for a case",
    "The message ends at its first parameter",
    "It is only shown",
)
PRODUCT_CALL_STEPS = Limit(
    6_000, "steps in a call from a test into product code", _CALL, "Enough to set up a trainer; more would run it"
)
PRESENT_DEVICE_STEPS = Limit(
    1_500,
    "steps in such a call that is safe, and is given only GPUs that the machine has",
    "The case counts as using them",
    "Nothing in it can fail, and the first use comes early",
)
PRODUCT_STEPS = Limit(20_000, "steps in all of a case's calls into product code", _CALL, "A test may call in a loop")
SAFE_CALL_STEPS = Limit(
    1_000,
    "steps in a safe call that is followed only for its value",
    _VALUE,
    "What takes longer rarely has a known value",
)
SUMMARY_STEPS = Limit(
    4_000, "steps to summarise a function", "It is followed in each test that calls it", "Most take under a hundred"
)
FACTORIES = Limit(
    60,
    "functions in a package that give objects with risky methods",
    "None of them is followed; a test that calls such a method by name on what one gave is unknown",
    "Where nearly every function gives one, following them all is following the whole program",
)
SETTERS = Limit(
    60,
    "functions in a package that lead to setting a global which can switch a GPU on, or to reading one",
    "Only those that do so themselves are followed; the others are taken not to depend on it",
    "Such a global is then a cache or a registry, and not a switch",
)
SPREAD = Limit(
    400,
    "functions in a package that may use a GPU where there is one, or may call a risky method",
    "All of the package's functions are taken to",
    "It is then near the truth, and spares reading the rest",
)
COLLECTION_CALL_STEPS = Limit(
    60_000, "steps in a call into product code during collection", _VALUE, "Such calls can build long lists of cases"
)
STATEMENT_PRODUCT_STEPS = Limit(
    120_000,
    "steps in all such calls of one statement or test",
    "Further calls count as followed only for their value",
    "A list of cases may call once for each",
)
PRODUCT_IMPORT_STEPS = Limit(
    10_000,
    "steps to import a product module in full",
    "Its further calls are unknown unless they are trivial",
    "Some compute large tables that no test's need depends on",
)
PRODUCT_DECORATOR_STEPS = Limit(
    300, "steps in a product decorator", "It is taken to keep what it decorates", "One that registers is short"
)
NESTED_DOUBTS = Limit(
    3,
    "unknown conditions on the way to a safe call that is followed only for its value",
    _VALUE,
    "It would be unknown anyway",
)
LOOP_STEPS = Limit(
    60,
    "steps to unroll a test's loop over plain data",
    "One round with an unknown value stands for the rest; a case that is then in doubt is unrolled in full",
    "Rounds that differ only in data rarely differ in devices",
)
WHILE_ROUNDS = Limit(
    2_000, "rounds of a `while` loop", "One round with unknown values stands for the rest", "Ends an endless loop"
)
CALL_DEPTH = Limit(60, "nested calls", _CALL, "Bounds the stack")
RECURSION = Limit(8, "levels of recursion", _CALL, "Recursion on unknown data has no end")
HELD_VALUES = Limit(
    2_000, "objects inside a call's arguments", "The call is followed, as if it were given a GPU", "They may be a graph"
)
SWITCH_VARIABLES = Limit(
    16, "variables tried as a file's opt-in switches", "Others are left unset", "Each costs one more collection"
)

ELEMENTS = Limit(200_000, "elements in a container", _VALUE, _MEMORY)
CHARACTERS = Limit(1_000_000, "characters in a string", _VALUE, _MEMORY)
BITS = Limit(4_096, "bits in a number", _VALUE, "Arithmetic on longer ones is slow")
OPTIONS = Limit(8, "alternatives for one value", "Any others are unknown", "Each operation is made on each")
BASES = Limit(50, "bases of a class", "What it inherits is unknown", "Ordering them takes quadratic time")
REFERENCE_HOPS = Limit(60, "imports between a name and its definition", _VALUE, "Ends a cycle")
ENDLESS_ELEMENTS = Limit(1_000, "elements of an endless iterator", "The rest are unknown", "Iterators are lists here")
MATCHED_CHARACTERS = Limit(500, "characters given to a regular expression", _VALUE, "Matching can be very slow")

TABLE = tuple(value for value in tuple(globals().values()) if isinstance(value, Limit))
