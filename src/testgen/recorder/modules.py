"""The repository's modules that are loaded where the tracer does not see it: too early, or as compiled code."""

from __future__ import annotations

import marshal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import CodeType, ModuleType

import pytest

from testgen.recorder.checkout import Checkout

_START_SECONDS = 600
# It imports nothing that may be the repository's, pytest included, before its profiler is on.
_START_AGAIN = """
import cProfile, marshal, os, sys
output, sys.path[:], arguments, modules = marshal.load(sys.stdin.buffer)
profile = cProfile.Profile(subcalls=False, builtins=False)
profile.enable()
import pytest

def on_hook(name, *_):
    if name == "pytest_load_initial_conftests":
        for module in modules:
            __import__(module)
        profile.disable()
        with open(output, "wb") as file:
            marshal.dump([entry.code for entry in profile.getstats()], file)
        os._exit(0)

class Watcher:
    def pytest_addhooks(self, pluginmanager):
        pluginmanager.add_hookcall_monitoring(on_hook, lambda *_: None)

pytest.main(arguments, plugins=[Watcher()])
"""


def _loaded_files() -> dict[str, str]:
    """By the module's name. A lazy module would be loaded by any plain look at an attribute."""
    modules = {name: each for name, each in sys.modules.copy().items() if issubclass(type(each), ModuleType)}
    files = {name: object.__getattribute__(each, "__dict__").get("__file__") for name, each in modules.items()}
    return {name: file for name, file in files.items() if isinstance(file, str)}


def loaded_modules(checkout: Checkout) -> list[str]:
    return [name for name, file in _loaded_files().items() if name != "__main__" and checkout.sources_of(file)]


def compiled_sources(checkout: Checkout) -> tuple[str, ...]:
    """As Cython and mypyc make of plain Python."""
    extensions = (Path(file) for file in _loaded_files().values() if file.endswith(tuple(EXTENSION_SUFFIXES)))
    sources = (file.with_name(f"{file.name.partition('.')[0]}.py") for file in extensions)
    return tuple(sorted({path for source in sources for path in checkout.sources_of(str(source))}))


def run_at_start(config: pytest.Config, env: Mapping[str, str], modules: list[str]) -> list[CodeType] | None:
    """The code that ran before the recorder did, with the imports of these modules. None if that cannot be told.

    A project that is itself a plugin has been imported by then, so another process goes as far again, and no further.
    """
    arguments, folder = config.invocation_params.args, config.invocation_params.dir
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "code")
        given = marshal.dumps((str(output), list(map(str, sys.path)), list(map(str, arguments)), modules))
        command = [sys.executable, "-c", _START_AGAIN]
        try:
            subprocess.run(command, input=given, cwd=folder, env=env, capture_output=True, timeout=_START_SECONDS)
            codes: list[CodeType] = marshal.loads(output.read_bytes())
        except (OSError, EOFError, subprocess.TimeoutExpired):
            return None
        return codes
