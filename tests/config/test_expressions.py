import random

import pytest
from _pytest.mark.expression import Expression

from testgen.config.expressions import evaluate, parse, terms

MARKS = {"a": {}, "b": {"n": 1, "s": "x"}, "x[1]": {}}
TOKENS = ["a", "b", "c", "x[1]", "not", "and", "or", "(", ")", "b(n=1)", "b(n=-2)", "b(s='x', n=True)", "=", "'x'", "!"]


def has(name, **kwargs):
    return name in MARKS and all(MARKS[name].get(key) == value for key, value in kwargs.items())


def test_the_language_is_pytests():
    generator, valid = random.Random(5), 0
    for _ in range(6000):
        text = " ".join(generator.choices(TOKENS, k=generator.randint(1, 6)))
        try:
            expected = bool(Expression.compile(text).evaluate(has))
        except Exception:  # its type differs between pytest 8 and 9
            with pytest.raises(ValueError, match="not a valid expression"):
                parse(text)
        else:
            valid += 1
            assert evaluate(parse(text), lambda term: has(term.name, **dict(term.kwargs))) is expected, text
    assert valid > 500


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("open", None),
        ("not open", None),
        ("open and no", False),
        ("open or yes", True),
        ("open and yes", None),
        (" ", True),
    ],
)
def test_an_unknown_term_matters_only_where_it_could_change_the_answer(text, expected):
    assert evaluate(parse(text), lambda term: {"yes": True, "no": False}.get(term.name)) is expected


def test_terms_are_listed_in_order():
    assert [term.name for term in terms(parse("a and not (b(x=1) or c)"))] == ["a", "b", "c"]


def test_keywords_take_no_arguments():
    with pytest.raises(ValueError, match="no arguments"):
        parse("a(x=1)", keywords=True)


def test_deep_nesting_is_refused():
    with pytest.raises(ValueError, match="nested"):
        parse("(" * 5000 + "a" + ")" * 5000)
