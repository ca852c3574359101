import pytest


@pytest.mark.parametrize("size", [1, 2, 3])
def test_conv(size):
    pass


@pytest.mark.gpu
def test_kernel():
    pass


class TestSteps:
    def test_save(self):
        pass

    def test_load(self):
        pass
