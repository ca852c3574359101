import pytest
import torch
from support import make_layer, requires_gpu


def test_shape():
    assert make_layer("cpu")(torch.ones(4)).shape == (2,)


@pytest.mark.gpu
@requires_gpu
def test_half_precision():
    assert make_layer().half().weight.dtype == torch.float16


def test_bias():
    assert make_layer().bias.shape == (2,)


@requires_gpu
def test_gradient():
    layer = make_layer()
    layer(torch.ones(4, device="cuda")).sum().backward()
    assert layer.weight.grad is not None


@pytest.mark.gpu
@requires_gpu
def test_second_device():
    assert make_layer("cuda:1").weight.device.index == 1
