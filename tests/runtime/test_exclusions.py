import pytest

from testgen.runtime.exclusions import exclusion_entries, exclusion_spellings


def test_entries_keep_their_line_numbers():
    assert exclusion_entries("# why\r\n\r\n  test_a  \r\n\t# more\ntest_b") == [(3, "test_a"), (5, "test_b")]


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("test_a  # flaky # really", "test_a"),
        ("test_a\t# flaky", "test_a"),
        ("test_a[bug #12]  # flaky", "test_a[bug #12]"),
        ("test_c#", "test_c#"),
        (r"tests\ops\test_a.py::test_b[a\nb]", r"tests/ops/test_a.py::test_b[a\nb]"),
        (r"test_b[a\nb]", r"test_b[a\nb]"),
    ],
)
def test_a_line_as_people_type_it(line, entry):
    assert exclusion_entries(line) == [(1, entry)]


def test_only_parameters_are_escaped():
    assert exclusion_spellings("test_é[é]") == ["test_é[é]", r"test_é[\xe9]"]
