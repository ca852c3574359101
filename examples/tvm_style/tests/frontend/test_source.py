import os

import pytest

import kernelc


# Printing source needs no device. This folder is not in `mark-explicit`, so both cases run in the CPU lane.
@pytest.mark.parametrize("target", ["llvm", "cuda"])
def test_source_names_its_target(target):
    assert kernelc.emit("add", target).startswith(f"// {target}")


def test_only_ci_uses_the_mirror():
    assert (kernelc.DOWNLOAD_FOLDER == "mirror") == (os.environ.get("CI") == "true")
