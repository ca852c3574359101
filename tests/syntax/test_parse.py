import ast
from pathlib import Path

import libcst
import pytest

import testgen
from testgen import limits
from testgen.syntax import ir
from testgen.syntax.parse import parse
from testgen.syntax.parse_quickly import parse_quickly

SOURCE = '''\
"""A docstring
def not_code(): ...
"""
name = "é"; other = (
    1,  # testgen: ignore[rule] why
)

@decorator(
    "#",
)
class A:
    async def f(self, a=lambda: 0): return \\
        1
    if a:
        def g(): ...
    elif b:
        def h(): ...
    else:
        try:
            def i(): ...
        except E:
            def j(): ...
'''


def test_definitions_have_python_s_own_lines():
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    real = {node.lineno for node in ast.walk(ast.parse(SOURCE)) if isinstance(node, kinds)}
    module = parse(SOURCE.encode())

    assert {node.line for node in ir.walk(module.body) if isinstance(node, ir.Def | ir.ClassDef)} == real
    assert [(comment.line, comment.text.strip()) for comment in module.comments] == [(5, "ignore[rule] why")]


@pytest.mark.parametrize(
    "saved",
    [
        f"\n{SOURCE}".encode("utf-8-sig"),
        f"\n{SOURCE}".replace("\n", "\r\n").encode(),
        f"# coding: latin-1\n{SOURCE}".encode("latin-1"),
        f"\n{SOURCE}".rstrip().encode(),
    ],
    ids=["bom", "crlf", "latin-1", "no last newline"],
)
def test_the_way_that_a_file_is_saved_changes_nothing(saved):
    assert parse(saved) == parse(f"\n{SOURCE}".encode())


@pytest.mark.parametrize(
    "source",
    [
        "type Pair[T] = tuple[T, T]\ndef f[T](x: T): ...",
        "try: ...\nexcept* A: ...",
        "match x:\n    case [1, *rest] | {'a': A(b=rest)} if rest: ...",
        "x = f'{f'{1}'}'\ndef f(): ...",
        "x = t'{a}'",
        "with (a as b, c as d): ...",
    ],
)
def test_newer_syntax_is_accepted(source):
    assert parse(source.encode()).problem is None


@pytest.mark.parametrize(
    ("source", "line"), [(b"a = 1\ndef f(:\n", 2), (b"print 'a'", 1), (b"a = '\xff'", 1), (b"\0", 1)]
)
def test_a_mistake_has_its_position(source, line):
    assert parse(source).problem.line == line


RARE_FORMS = """\
def f(a, /, b=1, *c, d: int = -2, **e) -> None:
    global g
    del a, b[1:, ::2]
    x = "a" f"{a!r:>{b}} {{" "c" f"{d=}" f"{d:}"
    y: int = yield from (n async for n in a if n if not n or b and c and d)
    with a as (b, c), d:
        z = {**a, 1: lambda *q: (yield)}
    match a:
        case 1 | None | b.c as d if (e := d): pass
        case [1, *rest] | {"a": A(0, b=rest), **more}: pass
        case _: raise B from None
"""
OWN_SOURCES = sorted(Path(testgen.__file__).parent.glob("[si]*/*.py"))


@pytest.mark.parametrize(
    "source",
    [SOURCE.encode(), RARE_FORMS.encode(), *(path.read_bytes() for path in OWN_SOURCES)],
    ids=["common", "rare", *(f"{path.parent.name}/{path.name}" for path in OWN_SOURCES)],
)
def test_both_parsers_give_the_same_ir(source):
    assert repr(parse_quickly(source)) == repr(parse(source))  # as text, since nodes of two types can be equal


def test_a_repeated_expression_keeps_what_depends_on_its_place():
    source = b"def f():\n    g(lambda: 1, (yield))\ndef h():\n    g(lambda: 1, (yield))\n"

    assert [node.code.generator for node in parse(source).body] == [True, True]
    assert repr(parse(source)) == repr(parse_quickly(source))


def test_a_repeated_expression_counts_towards_the_limit_on_nesting():
    half = limits.NESTING.most // 2 + 1
    inner = "a" + ".b" * half

    assert parse(f"{inner}\n".encode()).problem is None
    assert "nests more than" in parse(f"{inner}\n{inner}{'.c' * half}\n".encode()).problem.message


@pytest.mark.parametrize("source", [b"f(a, a)", b"f(a, a", b"x = b'a' 'b'"])
def test_libcst_is_left_as_fixes_need_it(source):
    parse(source)

    first, second = libcst.parse_expression("f(a, a)").args
    assert isinstance(first.value, libcst.Name)
    assert first.value is not second.value
