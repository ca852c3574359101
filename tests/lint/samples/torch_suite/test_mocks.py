from unittest import mock

import support
import torch


def test_helper_is_mocked():
    with mock.patch("support.make_batch"):
        support.forward()


def test_mock_has_ended():
    with mock.patch("support.make_batch"):
        pass
    support.forward()


def test_device_is_given_to_a_mock():
    model = mock.Mock()
    support.Trainer(use_gpu=True).fit(model)
    model.to.assert_called_once_with(torch.device("cuda:0"))


@mock.patch("torch.cuda.synchronize")
def test_the_only_use_is_mocked(synchronize):
    torch.cuda.synchronize()


@mock.patch("torch.cuda.synchronize")
def test_another_use_is_not_mocked(synchronize):
    support.make_batch()
    torch.cuda.synchronize()


def test_mocked_probe_only_changes_a_name(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert torch.device("cuda" if torch.cuda.is_available() else "cpu").type == "cuda"


@mock.patch("torch.cuda.is_available", return_value=True)
def test_mocked_probe_defeats_the_guard(is_available):
    if torch.cuda.is_available():
        support.make_batch()


def test_method_is_mocked():
    with mock.patch.object(torch.Tensor, "cuda"):
        torch.ones(1).cuda()
