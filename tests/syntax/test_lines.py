import pytest

from testgen.syntax.lines import without_prose

LONG = "word " * 50


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("a = 1  # b\rc = '#'; d", ["a", "=", "1", "c", "=", "'#';", "d"]),
        (f'def f():\r\n    """{LONG}"""\r\n    g()', ["def", "f():", "g()"]),
        (f'f"""{LONG}{{x.cuda()}}"""', ['f"""word', *["word"] * 49, '{x.cuda()}"""']),
    ],
)
def test_only_prose_is_left_out(source, words):
    assert without_prose(source).split() == words


def test_no_line_of_a_string_can_pass_for_a_statement():
    assert without_prose('s = """\ndef f():"""\n').splitlines() == ['s = """ def f():"""']


@pytest.mark.parametrize("source", ['f"{x["#"]}".cuda()', 'f"{\nx}" + "#".cuda()', "'unclosed # x.cuda()"])
def test_a_source_whose_strings_are_not_clear_is_refused(source):
    assert without_prose(source) is None
