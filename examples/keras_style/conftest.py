"""The project's own set-up, which `testgen emit-conftest` leaves as it is."""

import pytest

import layerkit


@pytest.fixture(autouse=True)
def fresh_weights():
    layerkit.WEIGHTS.clear()
