import pytest

import kernelc


def test_add(target, dev, operands):
    assert kernelc.build("add", target)(dev, *operands) == [5, 5]


@pytest.mark.exclude_targets("nvptx", "vulkan")
@pytest.mark.parametrize("length", [0, 4])
def test_lengths(target, dev, length):
    assert kernelc.build("mul", target)(dev, [2] * length, [3] * length) == [6] * length


@pytest.mark.parametrize_targets("c", "llvm -mcpu=native", "cuda")
@pytest.mark.known_failing_targets("c")
def test_pow(target, dev, operands):
    assert kernelc.build("pow", target)(dev, *operands) == [8, 9]


@pytest.mark.slow
@pytest.mark.requires_cuda(count=2)
def test_two_devices_agree(operands):
    kernel = kernelc.build("sub", "cuda")
    assert kernel(kernelc.Device("cuda"), *operands) == kernel(kernelc.Device("cuda"), *operands)
