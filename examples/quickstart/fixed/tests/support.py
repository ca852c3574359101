import pytest
import torch

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def make_layer(device="cuda"):
    return torch.nn.Linear(4, 2).to(device)
