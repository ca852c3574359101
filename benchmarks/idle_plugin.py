"""What the installed plugin costs a pytest run that does not use it."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# The difference between two whole runs drowns in their noise, so this times the plugin's own part in one.
PROBE = """
import time, pytest

spent = 0.0

def timed(function):
    def call(*args, **kwargs):
        global spent
        start = time.process_time()
        try:
            return function(*args, **kwargs)
        finally:
            spent += time.process_time() - start
    return call

class Probe:
    def pytest_addoption(self, pluginmanager):
        self.manager = pluginmanager

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self):
        self.manager.rewrite_hook.mark_rewrite("testgen")  # as pytest does for an installed plugin
        timed(self.manager.import_plugin)("testgen.pytest_plugin")
        jobs = self.manager.get_plugin("testgen-jobs")
        jobs._describe = timed(jobs._describe)

assert pytest.main(["-p", "no:testgen", "-p", "no:cacheprovider", "-q"], plugins=[Probe()]) == 0
print(spent, time.process_time())
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_one.py").write_text("def test_one(): pass\n")
        Path(folder, "testgen.toml").write_text("[lanes.cpu]\nshards = 4\n")
        for place, ci in (("on a laptop", ""), ("in CI", "true")):
            env = {**os.environ, "CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": ""}
            command = [sys.executable, "-c", PROBE]
            outputs = [subprocess.check_output(command, cwd=folder, env=env, text=True) for _ in range(runs)]
            own, whole = (statistics.median(float(out.split()[n]) for out in outputs) * 1000 for n in (-2, -1))
            print(f"{place}: {own:.1f} ms of a {whole:.0f} ms run (required: under 10 ms)")


if __name__ == "__main__":
    main()
