"""Follows a test into the script that it starts on several devices, as with `torchrun --nproc-per-node=4 train.py`."""

from __future__ import annotations

import posixpath

from testgen.devices.catalog import Catalog
from testgen.devices.events import DeviceMissing
from testgen.interpret.containers import List
from testgen.interpret.core import Invocation, Machine, Module, Raised, Value
from testgen.interpret.library.paths import as_text
from testgen.interpret.modules import ROOT, top_frame
from testgen.interpret.values import sure
from testgen.project.imports import join

STARTS_A_PROCESS = frozenset(
    {"os.system", *(f"subprocess.{name}" for name in ("run", "call", "check_call", "check_output", "Popen"))}
)


def follow_launch(m: Machine, catalog: Catalog, call: Invocation) -> None:
    """The script is evaluated as its last rank. A child that lacks its device is taken to fail the test."""
    words = _words(m, call.args[0] if call.args else call.keywords.get("args"))
    launchers = (catalog.find("launchers", posixpath.basename(word)) for word in words)
    launcher = next(filter(None, launchers), None)
    scripts = (join(word.removeprefix(f"{ROOT}/")) for word in words if word.endswith(".py"))
    script = next((path for path in scripts if m.project.files.kind(path) == "file"), None) if launcher else None
    if launcher is None or script is None:
        return
    options = {word.replace("_", "-"): following for word, following in zip(words, [*words[1:], ""], strict=True)}
    count = options.get(launcher.value, "")
    ranks = int(count) if count.isdecimal() and not is_every_gpu(m, int(count)) else 1
    environment = m.external("os.environ")
    for name, value in (("RANK", ranks - 1), ("LOCAL_RANK", ranks - 1), ("WORLD_SIZE", ranks)):
        m.call(m.attr(environment, "setdefault"), [name, str(value)], {})
    module = Module(m, script)
    m.store(module, "__name__", "__main__")
    m.store(module, "__file__", f"{ROOT}/{script}")
    m.frames.append(top_frame(module))
    try:
        m.block(m.project.syntax(script).body, m.frames[-1])
    except Raised as raised:
        if isinstance(raised, DeviceMissing):  # any other only ends the child, as `sys.exit(0)` does
            raise
    finally:
        m.frames.pop()


def is_every_gpu(m: Machine, count: int) -> bool:
    """Such a count was most likely asked of the machine, and so is no requirement."""
    return count == m.oracle.count("gpu")


def _words(m: Machine, command: Value) -> list[str]:
    """With `--option=value` as two, and nothing for what is not known."""
    command = m.demand(command)
    if type(command) is str:
        return command.replace("=", " ").split()
    parts = m.elements(command) if isinstance(command, List | tuple) else []
    texts = (as_text(m, m.demand(sure(part))) for part in parts)
    return [word for text in texts for word in (text.split("=") if type(text) is str else [""])]
