import pytest


@pytest.fixture
def vector():
    return [3.0, 4.0]
