import pytest
from vectors.norms import length

torch = pytest.importorskip("torch")


def test_agrees_with_torch(vector):
    assert torch.tensor(vector).norm().item() == pytest.approx(length(vector))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_agrees_with_cuda(vector):
    assert torch.tensor(vector, device="cuda").norm().item() == pytest.approx(length(vector))
