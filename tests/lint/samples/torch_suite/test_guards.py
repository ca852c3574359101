import pytest
import torch
from support import (
    HAS_CUDA,
    make_batch,
    only_cuda,
    requires_gpu,
    requires_gpu_library,
    run_if,
    skip_on_gpu,
    skip_without_gpu,
)


@requires_gpu
def test_mark_in_a_variable():
    make_batch()


@run_if(gpus=1)
def test_mark_from_a_function():
    make_batch()


@only_cuda
def test_wrapper():
    make_batch()


def test_helper_skips():
    skip_without_gpu()
    make_batch()


def test_returns_early():
    if not HAS_CUDA:
        return
    make_batch()


def test_branch():
    if torch.cuda.is_available():
        make_batch()


@pytest.mark.parametrize("name", ["cpu", pytest.param("cuda", marks=requires_gpu)])
def test_guarded_parameter(name):
    make_batch(device=name)


@pytest.mark.xfail(not HAS_CUDA, reason="needs a GPU")
def test_expected_to_fail():
    make_batch()


@pytest.mark.skip(reason="broken")
def test_always_skipped():
    make_batch()


@requires_gpu
class TestGuardedClass:
    def test_inside(self):
        make_batch()


@run_if(windows=False)
def test_same_function_other_keyword():
    make_batch()


@requires_gpu_library
def test_look_alike_name():
    make_batch()


@pytest.mark.cuda_graphs
def test_label_is_no_guard():
    make_batch()


@skip_on_gpu
def test_inverted_guard():
    make_batch()


@skip_on_gpu
def test_inverted_guard_used_rightly():
    make_batch(device="cpu")


@pytest.mark.skipif(not torch.cuda.is_available, reason="the probe is never called")
def test_probe_without_its_call():
    make_batch()


def test_guard_comes_too_late():
    batch = make_batch()
    skip_without_gpu()
    assert batch.is_cuda


@pytest.mark.parametrize("name", [pytest.param("cpu", marks=requires_gpu), "cuda"])
def test_guard_on_the_wrong_parameter(name):
    make_batch(device=name)
