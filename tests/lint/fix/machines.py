"""Runs real pytest on machines that differ in their packages and GPUs, and prints what passed on each.

It is a script, so that each run can be a fork of one process that has already imported pytest.
"""

import gc
import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

FRAMEWORK = """
import os
GPUS, EARLY = int(os.environ["STAND_IN_GPUS"]), os.environ.get("SET_BEFORE_IMPORT")
dtype = "float32"

class cuda:
    is_available = staticmethod(lambda: GPUS > 0)
    device_count = staticmethod(lambda: GPUS)

class Array:
    def cuda(self):
        return ones(1, "cuda")

def set_default_dtype(name):
    global dtype
    dtype = name

def ones(size, device=DEFAULT):
    assert device == "cpu" or int(device.partition(":")[2] or 0) < GPUS, "no such GPU"
    return Array()
"""
PACKAGES = {"torch": f"DEFAULT = 'cpu'{FRAMEWORK}", "cupy": f"DEFAULT = 'cuda'{FRAMEWORK}", "triton": ""}
MACHINES = [((), 0), (("torch",), 0), (PACKAGES, 0), (("torch",), 1), (PACKAGES, 2)]


class Outcomes(dict):
    def pytest_collectreport(self, report):
        if report.nodeid.endswith(".py"):
            self[report.nodeid] = report.outcome

    def pytest_runtest_logreport(self, report):
        if self.get(report.nodeid, "passed") == "passed":
            self[report.nodeid] = report.outcome


def run(site, packages, gpus, path):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.environ["STAND_IN_GPUS"] = str(gpus)
        sys.path[:1] = [f"{site}/{name}" for name in packages]
        outcomes = Outcomes()
        options = ["-pno:cacheprovider", "--assert=plain", "--tb=no", "--continue-on-collection-errors"]
        pytest.main([*options, path], plugins=[outcomes])
        os.write(writer, json.dumps(outcomes).encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as stream:
        outcomes = json.load(stream)
    os.waitpid(child, 0)
    return {f"{list(packages)}, {gpus} GPUs, pytest {path}: {node}": outcome for node, outcome in outcomes.items()}


def main(paths):
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as site:
        for name, source in PACKAGES.items():
            Path(site, name).mkdir()
            Path(site, name, f"{name}.py").write_text(source)
        pytest.main(["-pno:cacheprovider", "--assert=plain", site])  # loads pytest's own plugins before the forks
        gc.freeze()
        outcomes = {}
        for packages, gpus in MACHINES:
            for path in paths:
                outcomes |= run(site, packages, gpus, path)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(sys.argv[1:])
