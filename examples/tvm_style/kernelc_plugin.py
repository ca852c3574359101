import pytest


@pytest.fixture
def operands():
    return [2, 3], [3, 2]
