import functools

import pytest
import torch
from support import BEST_DEVICE, Trainer, forward, make_batch

GPU = torch.device("cuda", 0)
EXPECTED = {"cpu": 8, "cuda": 8}


def test_method():
    torch.ones(1).cuda()


def test_module_constant():
    torch.zeros(1).to(GPU)


def test_formatted_name():
    index = 0
    torch.zeros(1, device=f"cuda:{index}")


def test_helpers_default():
    make_batch()


def test_helper_told_otherwise():
    make_batch(device="cpu")


def test_keywords_passed_on():
    forward(size=3)


def test_keywords_passed_on_for_the_cpu():
    options = {"device": "cpu"}
    forward(**options)


def test_partial():
    functools.partial(make_batch, 3)()


def test_closure():
    def move(tensor):
        return tensor.to("cuda")

    [move(tensor) for tensor in (torch.ones(1),)]


def test_closure_that_is_never_called():
    def move(tensor):
        return tensor.to("cuda")

    assert callable(move)


def test_object_on_the_gpu():
    Trainer(use_gpu=True).fit(torch.nn.Linear(1, 1))


def test_object_that_only_names_the_gpu():
    assert Trainer(use_gpu=True).device.type == "cuda"


def test_adapts():
    assert forward(device=BEST_DEVICE) == EXPECTED[BEST_DEVICE]


def test_synchronize():
    torch.cuda.synchronize()


def test_seed():
    torch.cuda.manual_seed_all(0)


def test_expects_the_failure():
    with pytest.raises((AssertionError, RuntimeError)):
        make_batch()


def test_falls_back():
    try:
        make_batch()
    except (AssertionError, RuntimeError):
        make_batch(device="cpu")


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_one_parameter(name, size):
    make_batch(size, name)


@pytest.mark.parametrize(("use_gpu", "width"), [(False, 1), (True, 2)])
def test_one_row(use_gpu, width):
    Trainer(use_gpu).fit(torch.nn.Linear(width, 1))


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_parameter_is_only_parsed(name):
    assert torch.device(name).type == name
