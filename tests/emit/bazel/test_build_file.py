import ast

import pytest

from testgen.emit.bazel.build_file import HEADER, MARK, merged, read_build_file
from testgen.emit.bazel.starlark import Call, render
from testgen.errors import UserError

LIBRARY = Call("py_library", {"name": "a"})
TEST = Call("testgen_test", {"name": "t"})
LOAD_LIBRARY = 'load("@rules_python//python:defs.bzl", "py_library")'
GENERATED = f'{MARK}\npy_library(\n    name = "a",\n)\n'


@pytest.fixture
def merge(tmp_path):
    def merge(text, *rules):
        (tmp_path / "BUILD").write_bytes(text.encode())
        return merged(read_build_file(tmp_path / "BUILD"), rules)

    return merge


def test_any_text_stays_one_string():
    text = 'a"b\\c\n")\nfail("x")\t\x00\x7f é'
    assert ast.literal_eval(render(text)) == text


def test_labels_are_in_buildifier_s_order():
    ordered = ["a.py", "a_b.py", ":z", "//a", "//a:z", "//a/b", "@pypi//a"]
    assert ast.literal_eval(render(set(ordered))) == ordered


def test_a_file_with_only_generated_rules_goes_with_them(merge):
    text = merge(HEADER, LIBRARY)
    assert text == f"{HEADER}\n\n{LOAD_LIBRARY}\n\n{GENERATED}"
    assert merge(text) is None


def test_an_empty_file_stays_a_package(merge):
    assert merge(merge("\n", LIBRARY)) == "# testgen: managed\n"


@pytest.mark.parametrize(
    "own",
    [
        '# testgen: managed\n\n# Mine.\nfilegroup(name = "mine")\n',
        '"""Words."""\n\n# testgen: managed\n\nX = 1\n',
        '# testgen: managed\n\nload("@rules_python//python:defs.bzl", "py_binary")\n\npy_binary(name = "b")\n',
        '# testgen: managed\n\nload("//:mine.bzl", "py_library")\n\npy_library(name = "b")\n',
        '# testgen: managed\n\nload("//:mine.bzl", py_library = "lib")  # why\n\npy_library(name = "b")\n',
    ],
)
def test_rules_come_and_go_without_a_trace_on_what_a_person_wrote(merge, own):
    text = merge(own, LIBRARY, TEST)
    loads = [node.value for node in ast.parse(text).body if ast.unparse(node).startswith("load(")]
    bound = [arg.value for load in loads for arg in load.args[1:]] + [
        word.arg for load in loads for word in load.keywords
    ]
    assert bound.count("py_library") == bound.count("testgen_test") == 1
    assert merge(text, LIBRARY, TEST) == text
    assert merge(text) == own


def test_a_rule_written_between_generated_ones_is_kept_with_its_load(merge):
    mine = '# Mine.\npy_library(name = "mine")'
    text = merge(HEADER, LIBRARY, TEST).replace(GENERATED, f"{GENERATED}\n{mine}\n")
    assert merge(text) == f"{HEADER}\n\n{LOAD_LIBRARY}\n\n{mine}\n"


@pytest.mark.parametrize(
    "own",
    [
        'load("@rules_python//python:defs.bzl", "py_binary"); MINE = []',
        'MINE = []; load("@rules_python//python:defs.bzl", "py_binary")',
        'load("@a//:a.bzl", "a"); MINE = [\n    a,\n]',
        'MINE = [\n]; load("@z//:z.bzl", "z")',
        '"""Words\n"""; MINE = []',
        f"{MARK}\nMINE = []",
    ],
)
def test_statements_that_share_a_line_or_follow_a_stray_mark_are_kept(merge, own):
    text = merge(f"# testgen: managed\n\n{own}\n", LIBRARY, TEST)
    assert own in text
    assert merge(text, LIBRARY, TEST) == text
    assert LOAD_LIBRARY in map(str.strip, text.splitlines())


@pytest.mark.parametrize("added", ["; MINE = [\n    1,\n]", "  # why"])
def test_what_follows_a_generated_rule_on_its_line_is_kept(merge, added):
    assert added.lstrip("; ") in merge(merge(HEADER, LIBRARY).rstrip() + added + "\n", TEST)


def test_a_bom_and_crlf_change_nothing(merge):
    text = merge(HEADER, LIBRARY)
    assert merge("\ufeff" + text.replace("\n", "\r\n"), LIBRARY) == text


def test_a_broken_file_is_named_with_its_line(merge):
    with pytest.raises(UserError, match="BUILD:2: is not valid Starlark"):
        merge("a = 1\n<<<<<<< HEAD\n")
