"""Bytes to IR with the running Python's parser, which does not know the syntax of later versions."""

from __future__ import annotations

import ast
import io
import tokenize
import warnings

from testgen.syntax import ir
from testgen.syntax.lines import scan
from testgen.syntax.lower_ast import AstLowering


def parse_quickly(source: bytes) -> ir.Module | None:
    """None if this Python refuses the source. libcst then reads it, or says what is wrong with it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an invalid escape in the user's string is not ours to report
            body = AstLowering().block(ast.parse(source).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if b"testgen" not in source.lower():
        return ir.Module(body)
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
    _, comments = scan(source.decode(encoding, "replace"))
    return ir.Module(body, comments)
