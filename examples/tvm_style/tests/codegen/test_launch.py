import pytest

import kernelc


# This folder is in `mark-explicit`, so the cuda case gets the marks of its target.
@pytest.mark.parametrize(("target", "expected"), [("llvm", [6, 6]), ("cuda", [6, 6])])
def test_launch(target, dev, operands, expected):
    assert kernelc.build("mul", target)(dev, *operands) == expected
