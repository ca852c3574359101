import pytest

try:
    import torch
except ImportError:
    torch = None

requires_gpu = pytest.mark.skipif(torch is None or not torch.cuda.is_available(), reason="needs a GPU")
