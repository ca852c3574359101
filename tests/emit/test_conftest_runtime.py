import ast
import sys
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from testgen.emit.conftest_runtime import joined_runtime, literal

TREE = ast.parse(joined_runtime("generated"))


def bound_names(node):
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Expr):
        return []
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return [name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)]


def test_no_two_modules_bind_one_name():
    counts = Counter(name for node in TREE.body for name in bound_names(node))
    assert [name for name, count in counts.items() if count > 1] == []


def test_it_imports_only_pytest_and_the_standard_library():
    modules = {node.module for node in ast.walk(TREE) if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in ast.walk(TREE) if isinstance(node, ast.Import) for alias in node.names}
    assert {name.partition(".")[0] for name in modules} - set(sys.stdlib_module_names) == {"pytest"}


def test_it_is_ascii_so_that_no_header_can_change_its_meaning():
    assert joined_runtime("generated").isascii()


DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(DATA)
@settings(derandomize=True, database=None, deadline=None, max_examples=60)
def test_a_literal_reads_back_as_its_value(value):
    assert eval(literal(value), {"__builtins__": {"float": float}}) == value
