"""Bytes to IR. libcst can kill the process on hostile input, so this runs only in a worker."""

from __future__ import annotations

import ast
import warnings

import libcst as cst

from testgen import limits
from testgen.syntax import ir
from testgen.syntax.lines import scan
from testgen.syntax.lower_statements import StatementLowering
from testgen.syntax.shared_nodes import parse_with_shared_nodes


def parse(source: bytes) -> ir.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # an invalid escape in the user's string is not ours to report
        try:
            return _lower(source)
        except RecursionError:
            problem = ir.Problem(1, 1, f"nests more than {limits.NESTING.most} levels deep, which is the limit")
        except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, SyntaxError, ValueError) as error:
            problem = _locate(source, error)
    return ir.Module(problem=problem)


def _lower(source: bytes) -> ir.Module:
    tree = parse_with_shared_nodes(source)
    starts, comments = scan(source.decode(tree.encoding))
    lines = iter([*starts, -1])
    body = StatementLowering(lambda node: next(lines, 0)).block(tree.body)
    if next(lines, 0) != -1:  # the scan cannot follow every f-string that nests its own quotes
        from libcst.metadata import MetadataWrapper, PositionProvider

        tree = cst.parse_module(source)
        positions = MetadataWrapper(tree, unsafe_skip_copy=True).resolve(PositionProvider)
        body = StatementLowering(lambda node: positions[node].start.line).block(tree.body)
    return ir.Module(body, comments)


def _locate(source: bytes, error: Exception) -> ir.Problem:
    """libcst points past the mistake; Python's own parser points at it."""
    try:
        ast.parse(source)
    except SyntaxError as precise:
        return ir.Problem(max(precise.lineno or 1, 1), max(precise.offset or 1, 1), f"does not parse: {precise.msg}")
    except (ValueError, RecursionError, MemoryError):
        pass
    message = str(getattr(error, "message", error)).splitlines()[0][:200]
    return ir.Problem(getattr(error, "raw_line", 1), 1, f"is not accepted by libcst: {message}")
