import pytest
from absl.testing import parameterized

import layerkit


@pytest.mark.requires_trainable_backend
class TrainerTest(parameterized.TestCase):
    @parameterized.parameters(([1, 3], 2), ([4], 4))
    def test_fit(self, values, bias):
        layerkit.fit(values)
        self.assertEqual(layerkit.WEIGHTS, {"bias": bias})

    @pytest.mark.multi_device
    def test_each_device_gets_a_part(self):
        self.assertEqual(layerkit.split([1, 2, 3, 4], 2), [[1, 3], [2, 4]])
