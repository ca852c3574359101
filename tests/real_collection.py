"""Collects with real pytest: each line of input is a folder and arguments, and each line of output maps ids to marks.

It forks for each request, since starting pytest costs far more than collecting a snippet.
"""

import gc
import importlib
import json
import os
import sys

import pytest
from _pytest.config import default_plugins

PLUGINS = ["-p", "no:cacheprovider", "-p", "_hypothesis_pytestplugin"]


class Recorder:
    def __init__(self):
        self.items, self.errors = {}, []

    def pytest_collectreport(self, report):
        self.errors += [report.longreprtext] * report.failed

    def pytest_collection_finish(self, session):
        for item in session.items:
            self.items[item.nodeid] = sorted({mark.name for mark in item.iter_markers()} - {"parametrize"})


def answer(folder, *args):
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.chdir(folder)
    recorder = Recorder()
    try:
        status = pytest.main(["--collect-only", "-qqq", "--assert=plain", *PLUGINS, *args], [recorder])
        recorder.errors += [f"pytest ended with {status!r}"] * (status not in (0, 5))
    finally:
        print(json.dumps([recorder.items, recorder.errors]), file=replies, flush=True)
        os._exit(0)


if __name__ == "__main__":
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in default_plugins:
        importlib.import_module(f"_pytest.{name}")
    gc.freeze()
    for line in sys.stdin:
        if not os.fork():
            answer(*json.loads(line))
        os.wait()
