"""Tells from names and shapes what a piece of code does beside using symbols."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from testgen.index import strings, tables
from testgen.index.expressions import callee, last_name
from testgen.syntax import ir

BY_NAME = {
    **dict.fromkeys(("__doc__", "getdoc", "doctest", "pydoc", "getsource", "getsourcelines"), tables.READS_DOCS),
    **dict.fromkeys(("run_path", "spec_from_file_location"), tables.LOADS),
    **dict.fromkeys(
        ("get_type_hints", "get_annotations", "__annotations__", "annotation", "return_annotation"),
        tables.READS_ANNOTATIONS,
    ),
    **dict.fromkeys(("entry_points", "iter_entry_points", "load_entry_point"), tables.READS_ENTRY_POINTS),
    "__file__": tables.KNOWS_ITS_FOLDER,
}
"""The trait of code that mentions a name or an attribute."""

_SOURCE_READERS = re.compile(r"(.*\.)?(n?jit|jit\.\w+|prim_func|getsource\w*|_dynamo\.\w+)|torch\.(compile|export.*)")
# Decorators that call the function each time that they are called.
_TRANSPARENT = frozenset({
    "staticmethod", "classmethod", "property", "setter", "getter", "deleter", "abstractmethod", "overload", "final",
    "override", "contextmanager", "asynccontextmanager", "no_grad", "inference_mode", "abstractproperty",
    "singledispatch", "singledispatchmethod", "wraps", "deprecated",
})  # fmt: skip

_UNPICKLERS = re.compile(r"(\w*pickle|dill|joblib|torch)\.(loads?|Unpickler)|shelve\.open|yaml\.(unsafe_)?load")
_PICKLERS = re.compile(r"(\w*pickle|dill|joblib|torch)\.(dumps?|save)")
_CACHE = re.compile(r"(?i)cache|memoi[sz]|defaultdict")
_EMPTIES = re.compile(r"clear|empty|invalidate|reset")
_STARTERS = re.compile(r"(?i)run|call|open$|system|spawn|exec|cmd|command|shell|which|output")
_WRITING_METHODS = frozenset({"write_text", "write_bytes", "touch"})
_WRITERS = frozenset({"to_csv", "to_json", "savefig", "savetxt", "imwrite"})


def of_call(node: ir.Call) -> Iterator[str]:
    name = ir.dotted(node.function) or ""
    if name in ("exec", "eval"):
        yield tables.RUNS_TEXT
    elif _UNPICKLERS.fullmatch(name):
        yield tables.UNPICKLES
    elif _PICKLERS.fullmatch(name):
        yield tables.PICKLES
    elif _SOURCE_READERS.fullmatch(name):
        yield tables.READS_SOURCE
    if is_cache(name):
        yield tables.USES_CACHE


def of_decorator(node: ir.Expr) -> Iterator[str]:
    decorator = callee(node)
    if _SOURCE_READERS.fullmatch(ir.dotted(decorator) or ""):
        yield tables.READS_SOURCE
    if _is_kind_of_property(last_name(decorator)):
        yield tables.CACHES_IN_INSTANCE
    elif is_cache(ir.dotted(decorator) or ""):
        yield tables.USES_CACHE


def may_wrap(node: ir.Expr) -> bool:
    """Whether a decorator may put something else in the function's place, which need not call it."""
    name = last_name(callee(node))
    return name not in _TRANSPARENT and not _is_kind_of_property(name)


def _is_kind_of_property(name: str) -> bool:
    """Such as `cached_property`."""
    return "property" in name and name not in _TRANSPARENT


def is_cache(name: str) -> bool:
    return bool(_CACHE.search(name)) and not _EMPTIES.search(name)


def programs_in(node: ir.Call) -> list[str]:
    """The words of the command, if the call looks as if it starts one. `*` is a program that is computed."""
    if not (node.args and _STARTERS.search(last_name(node.function))) or last_name(node.function) == "open":
        return []
    command = node.args[0]
    parts = command.items if isinstance(command, ir.Display) else (command,)
    words = [word.rpartition("/")[2] for part in parts for word in strings.pattern(part).split()]
    is_python = bool(parts) and ir.dotted(parts[0]) == "sys.executable"
    return [word for position, word in enumerate(words[:8]) if "*" not in word or not (position or is_python)]


def written_by(node: ir.Call) -> ir.Expr | None:
    """The path of the file that a call only writes."""
    function, name = node.function, last_name(node.function)
    receiver = function.value if isinstance(function, ir.Attr) else None
    if name in _WRITING_METHODS:
        return receiver
    if name in _WRITERS and node.args:
        return node.args[0]
    if name == "open":
        keyword = dict(node.keywords).get("mode")
        if node.args and _is_writing(keyword or (node.args[1:] or (None,))[0]):
            return node.args[0]
        if _is_writing(node.args[0] if node.args else keyword):  # `path.open("w")`
            return receiver
    return None


def _is_writing(mode: ir.Expr | None) -> bool:
    return isinstance(mode, ir.Const) and mode.value in ("w", "wb", "wt", "x", "xb", "xt")


def only_written(code: ir.Code) -> frozenset[str]:
    """The variables of a function that are assigned, and then used only as paths to write to."""
    others: Counter[str] = Counter()
    written = set()
    for node in ir.walk(code.body):
        if isinstance(node, ir.Name):
            others[node.id] += 1
        elif isinstance(node, ir.Assign):
            others.subtract(target.id for target in node.targets if isinstance(target, ir.Name))
        elif isinstance(node, ir.Call) and isinstance(path := written_by(node), ir.Name):
            others[path.id] -= 1
            written.add(path.id)
    return frozenset(name for name in written if not others[name])
