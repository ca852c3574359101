from absl.testing import parameterized

import layerkit
from conftest import skip_if_backend


class ReduceTest(parameterized.TestCase):
    @parameterized.named_parameters(("sum", "sum", 6), ("min", "min", 1), ("max", "max", 3))
    def test_reduce(self, name, expected):
        self.assertEqual(layerkit.reduce(name, [1, 2, 3]), expected)

    @skip_if_backend("graph", "a graph needs a static shape")
    def test_empty(self):
        self.assertEqual(layerkit.reduce("sum", []), 0)
