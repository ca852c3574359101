import pytest


def assert_close(actual, expected):
    assert actual == pytest.approx(expected, rel=1e-6)
