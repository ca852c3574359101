"""Cheap signs that code is about devices. They decide what is worth following, and are never evidence of a need."""

from __future__ import annotations

import re

from testgen.syntax import ir

_WORDS = r"cuda|gpu|rocm|cupy|cudf|cuml|nccl|nvidia|triton|vulkan|opencl|accelerator|(?<![a-z])(?:mps|xpu|tpu|xla|metal|hip|sm_?\d\d)(?![a-z])"
GPU_WORD = re.compile(_WORDS, re.IGNORECASE)
DEVICE_NAME = re.compile(r"device|(?<![a-z])(?:dev|ctx|target)s?$")
_WORTH_FOLLOWING = re.compile(
    rf"{_WORDS}|^(?:skip|skipTest|importorskip|SkipTest|breakpoint|set_trace)$|_cpu_offload$", re.IGNORECASE
)
_FILE_WORDS = (
    b"cuda",
    b"gpu",
    b"rocm",
    b"cupy",
    b"cudf",
    b"nccl",
    b"triton",
    b".mps",
    b"xpu",
    b"pytest",
    b"skiptest",
    b"set_trace",
    b"breakpoint(",
)


def mentions_gpu(source: bytes) -> bool:
    lowered = source.lower()
    return any(word in lowered for word in _FILE_WORDS)


def words_of(node: tuple[object, ...]) -> set[str]:
    """The names, attributes, keywords and short strings in a piece of code."""
    words = set()
    for part in ir.walk(node):
        if isinstance(part, ir.Name | ir.Attr):
            words.add(part[-1])
        elif isinstance(part, ir.Const) and isinstance(part.value, str) and len(part.value) < 16:
            words.add(part.value)
        elif isinstance(part, ir.Call):
            words.update(name for name, _ in part.keywords if name)
        elif isinstance(part, ir.Format):
            words.update(text for text in part.parts[:1] if isinstance(text, str) and len(text) < 16)
    return words


def is_worth_following(words: set[str]) -> bool:
    return any(map(_WORTH_FOLLOWING.search, words))


def functions_worth_following(module: ir.Module) -> set[str]:
    """The names of a module's functions that mention a GPU or a skip, or name another that does."""
    words: dict[str, set[str]] = {}
    for statement in module.body:
        for node in statement.body if isinstance(statement, ir.ClassDef | ir.If | ir.Try) else [statement]:
            if isinstance(node, ir.Def):
                words.setdefault(node.code.name, set()).update(words_of(node.code))
            elif isinstance(node, ir.Assign) and isinstance(node.targets[0], ir.Name) and node is statement:
                words.setdefault(node.targets[0].id, set()).update(words_of(node))
    found = {name for name, own in words.items() if is_worth_following({name, *own})}
    for _ in range(2):
        found |= {name for name, own in words.items() if not own.isdisjoint(found - {"__init__"})}
    return found
