"""The profiles agree with the libraries: with no GPU, a call is said to need one if and only if it raises.

Each table in `calls` is tried wherever its library is installed. No table says what is expected; the library does.
"""

import importlib.util
import json
import sys
from pathlib import Path

import pytest

from testgen.analysis.suite import analyse
from testgen.config.settings import load_settings
from testgen.model import Need

HERE = Path(__file__).parent
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}


@pytest.mark.parametrize("library", [table.stem for table in sorted((HERE / "calls").glob("*.txt"))])
def test_a_call_needs_a_gpu_if_it_raises_without_one(repo, library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"needs {library}; a build for CPUs will do")
    done = repo.run(sys.executable, HERE / "outcomes.py", HERE / "calls" / f"{library}.txt", env=NO_GPU, timeout=900)
    assert done.returncode == 0, done.stderr
    real = json.loads(done.stdout.splitlines()[-1])
    errors = real["errors"]
    assert any(errors.values())
    assert not all(errors.values())

    tests = "".join(f"def test_{number}():\n    {call}\n" for number, call in enumerate(errors))
    repo.write({"pytest.ini": "", "test_calls.py": real["prelude"] + tests})
    needs = [test.need for test in analyse(load_settings(repo.root)).tests]
    wrong = [
        f"{need.value}: {call} {error}"
        for (call, error), need in zip(errors.items(), needs, strict=True)
        if need not in ((Need.REQUIRED,) if error else (Need.NONE, Need.OPTIONAL))
    ]
    assert not wrong, "\n".join(wrong)
