import pytest
from support import requires_gpu
from vectors import gpu


@pytest.mark.gpu
@requires_gpu
def test_norm():
    assert gpu.norm([3.0, 4.0]) == 5


def test_norm_of_zero():
    assert gpu.norm([0.0]) == 0


@requires_gpu
def test_norm_of_negatives():
    assert gpu.norm([-3.0, -4.0]) == 5
