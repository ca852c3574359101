import pytest
import torch


@pytest.fixture
def device():
    return torch.device("cuda")


@pytest.fixture
def batch(device):
    return torch.ones(2, 4, device=device)


@pytest.fixture
def guarded_device():
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    return torch.device("cuda")


@pytest.fixture(params=["cpu", "cuda"])
def each_device(request):
    return request.param


@pytest.fixture(autouse=True)
def free_memory():
    yield
    torch.cuda.empty_cache()
