"""Cheap signs that code is about devices. They decide what is worth following, and are never evidence of a need."""

from __future__ import annotations

import re
from functools import cache

from testgen.syntax import ir

_WORDS = (
    r"cuda|gpu|rocm|cupy|cudf|cuml|nccl|nvidia|triton|vulkan|opencl|accelerator"
    r"|(?<![a-z])(?:mps|xpu|tpu|xla|metal|hip|sm_?\d\d)(?![a-z])"
)
GPU_WORD = re.compile(_WORDS, re.IGNORECASE)
BUILD_SUPPORT = "<build support>"
"""Marks an unknown answer about what a library was built with."""
is_device_name = cache(re.compile(r"device|(?<![a-z])(?:dev|ctx|target)s?$").search)
_WORTH_FOLLOWING = re.compile(
    rf"{_WORDS}|^(?:skip|skipTest|importorskip|SkipTest|breakpoint|set_trace)$|_cpu_offload$", re.IGNORECASE
)
_PROSE = re.compile(r"""\"\"\".*?\"\"\"|'''.*?'''|"[^"\n ]* [^"\n]*"|\#[^\n]*""", re.DOTALL)
_DEFINITION = re.compile(r"^(?:(class) |( {0,4})(?:async )?def |(?=\w+(?::[^=\n]*)? = ))(\w+)", re.MULTILINE)
_SIGNS = re.compile(
    r"\.cuda\(|torch\.cuda\.(?!is_|device_count|amp|empty_cache|manual_seed)|(?:(?<![=!])=|\bto\(|device\(|return)\s*f?"
    r"[\"'](?:cuda|gpu|mps|xpu|nccl)\b|gpus=|\b(?:cupy|cp|cudf)\.|\[grid\]\("
)
_OWN_GUARD = re.compile(r"is_available\(|is_cuda|device_count\(|[=!]= [\"']cuda")
_STOPS = re.compile(r"pytest\.(?:importor)?skip|[sS]kipTest|set_trace|breakpoint\(")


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


def _is_sign(code: str) -> bool:
    """Code that checks for a GPU before it uses one adapts by itself, and gives its caller no need."""
    return bool(_STOPS.search(code) or (_SIGNS.search(code) and not _OWN_GUARD.search(code)))


def definitions_worth_following(source: bytes) -> set[str]:
    """The functions, methods and classes of a module that may use a GPU or skip, or name another that does.

    It reads text, since its purpose is to spare parsing the module.
    """
    text = source.decode(errors="replace")
    if not _SIGNS.search(text) and not _STOPS.search(text):
        return set()
    text = _PROSE.sub("", text)
    starts = list(_DEFINITION.finditer(text))
    pieces: list[tuple[str, str, str]] = []
    owner = ""
    for start, end in zip(starts, [*(each.start() for each in starts[1:]), len(text)], strict=False):
        owner = start[3] if start[1] else owner if start[2] else ""
        pieces.append((owner, start[3], text[start.start() : end]))
    found = {piece for piece in pieces if _is_sign(piece[2])}
    for _ in range(2):
        names = {name for _, name, _ in found if not name.startswith("__")}
        if names:
            mention = re.compile(rf"\b(?:{'|'.join(names)})\b")
            found |= {piece for piece in pieces if mention.search(piece[2])}
    return {each for owner, name, _ in found for each in (owner, f"{owner}.{name}" if owner else name)}
