import pytest
import torch


def test_fixture_allocates(batch):
    pass


def test_fixture_only_names(device):
    assert device.type == "cuda"


def test_uses_the_named_device(device):
    torch.ones(1, device=device)


def test_fixture_guards(guarded_device):
    torch.ones(1, device=guarded_device)


def test_fixture_has_parameters(each_device):
    torch.ones(1, device=each_device)


@pytest.mark.usefixtures("batch")
def test_fixture_by_mark():
    pass


@pytest.mark.parametrize("device", ["cpu"])
def test_fixture_replaced_by_a_parameter(batch):
    pass


class TestOverridden:
    @pytest.fixture
    def device(self):
        return torch.device("cpu")

    def test_fixture_allocates(self, batch):
        pass


class TestAutouse:
    @pytest.fixture(autouse=True)
    def model(self):
        self.layer = torch.nn.Linear(1, 1).cuda()

    def test_never_mentions_a_device(self):
        assert self.layer
