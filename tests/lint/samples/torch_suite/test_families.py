import unittest

import torch


class LayerChecks:
    device = "cpu"

    def _test_width(self, width):
        return torch.nn.Linear(width, 1, device=self.device)

    def test_narrow(self):
        self._test_width(1)

    def test_wide(self):
        self._test_width(8)


class CpuLayerTest(LayerChecks, unittest.TestCase):
    pass


class CudaLayerTest(LayerChecks, unittest.TestCase):
    device = "cuda"


@unittest.skipUnless(torch.cuda.is_available(), "needs CUDA")
class GuardedLayerTest(LayerChecks, unittest.TestCase):
    device = "cuda"


class HeirOfGuardedTest(GuardedLayerTest):
    def test_more(self):
        self._test_width(2)


class SetUpAllocatesTest(unittest.TestCase):
    def setUp(self):
        self.weights = torch.ones(1, device="cuda")

    def test_weights(self):
        self.assertEqual(self.weights.numel(), 1)


class SetUpGuardsTest(unittest.TestCase):
    def setUp(self):
        if not torch.cuda.is_available():
            self.skipTest("needs CUDA")

    def test_weights(self):
        torch.ones(1).cuda()


class OffloadChecks:
    @unittest.skipIf(not torch.cuda.is_available(), "needs CUDA")
    def test_offload(self):
        torch.ones(1).cuda().cpu()

    def move(self):
        torch.ones(1).cuda()


class KeepsTheGuardTest(OffloadChecks, unittest.TestCase):
    pass


class DropsTheGuardTest(OffloadChecks, unittest.TestCase):
    def test_offload(self):
        super().move()
