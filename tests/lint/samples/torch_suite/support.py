import functools
import importlib.util
import sys
import unittest

import pytest
import torch

HAS_CUDA = torch.cuda.is_available()
BEST_DEVICE = "cuda" if HAS_CUDA else "cpu"

requires_gpu = pytest.mark.skipif(not HAS_CUDA, reason="needs a GPU")
requires_gpu_library = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs PyTorch")
skip_on_gpu = pytest.mark.skipif(HAS_CUDA, reason="is about machines with no GPU")


def run_if(gpus=0, windows=True):
    lacking = torch.cuda.device_count() < gpus or (not windows and sys.platform == "win32")
    return pytest.mark.skipif(lacking, reason="needs another machine")


def only_cuda(test):
    @functools.wraps(test)
    def guarded(*args, **kwargs):
        if not torch.cuda.is_available():
            raise unittest.SkipTest("needs CUDA")
        return test(*args, **kwargs)

    return guarded


def skip_without_gpu():
    if torch.cuda.device_count() == 0:
        pytest.skip("needs a GPU")


def make_batch(size=2, device="cuda"):
    return torch.ones(size, 4, device=device)


def forward(**options):
    return make_batch(**options).sum()


class Trainer:
    def __init__(self, use_gpu=False):
        self.device = torch.device("cuda:0" if use_gpu else "cpu")

    def fit(self, model):
        return model.to(self.device)
