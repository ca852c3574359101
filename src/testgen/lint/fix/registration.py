"""Whether pytest accepts a mark. One that is not registered can be an error that stops the whole file."""

from __future__ import annotations

from collections.abc import Iterable

from testgen.config.pytest_config import is_true
from testgen.config.settings import Settings
from testgen.lint.fix.edits import Refusal
from testgen.lint.scopes import Scopes, called
from testgen.runtime.machine import GPU_KINDS
from testgen.syntax import ir

_BUILT_IN = ("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings")
_UNKNOWN_MARK_IS_A = ("", "Warning", "UserWarning", "PytestWarning", "PytestUnknownMarkWarning")


def check_registered(scopes: Scopes, marks: Iterable[str], path: str, plugins: Iterable[str]) -> None:
    """For marks to be written in the file `path`, to which these plugins apply. Raises Refusal."""
    settings = scopes.project.settings
    for mark in marks:
        if mark in (*_BUILT_IN, *settings.pytest.markers) or not _is_strict(settings):
            continue
        # A conftest's own hook runs only after the conftest is imported.
        if not any(_registers(scopes, plugin, mark) for plugin in plugins if plugin != path):
            raise Refusal(f"pytest would refuse the mark {mark!r}; add it to `markers` in pytest's configuration")


def _registers(scopes: Scopes, plugin: str, mark: str) -> bool:
    nodes = list(ir.walk(scopes.body(plugin)))
    if not any(called(node) == "addinivalue_line" for node in nodes):
        return False
    if plugin.endswith("_testgen_runtime.py"):
        options = scopes.project.settings.options.conftest
        guards = (options.gpu_mark, "multi_gpu", *GPU_KINDS[1:]) if options.guards else ()
        return mark in (*guards, *options.markers, *options.marks)
    # The lines may be built in a loop, from a table of names.
    registering = [node for node in nodes if called(node) == "addinivalue_line" or isinstance(node, ir.DictDisplay)]
    texts = [each.value for node in registering for each in ir.walk(node) if isinstance(each, ir.Const)]
    texts += [each.value for each in nodes if isinstance(each, ir.Const) and ":" in str(each.value)]
    return any(str(text).partition(":")[0].partition("(")[0].strip() == mark for text in texts)


def _is_strict(settings: Settings) -> bool:
    """In pytest's configuration, or in any lane."""
    worlds = [settings.base, *(step.world for lane in settings.lanes for step in lane.steps)]
    words = list(settings.pytest.addopts)
    filters: list[str] = []
    for world in worlds:
        env = dict(world.env)
        words += [*world.args, *env.get("PYTEST_ADDOPTS", "").split()]
        filters += filter(None, env.get("PYTHONWARNINGS", "").split(","))
    keys = dict(settings.pytest.others)
    lines = keys.get("filterwarnings", ())
    filters += lines.splitlines() if isinstance(lines, str) else lines
    for earlier, word in zip(["", *words], words, strict=False):
        key, _, value = word.removeprefix("--override-ini=").removeprefix("-o").partition("=")
        if word in ("--strict", "--strict-markers") or (key in ("strict", "strict_markers") and is_true(value)):
            return True
        if earlier in ("-W", "--pythonwarnings") or word.startswith("-W"):
            filters.append(word.removeprefix("-W"))
        elif key in ("--pythonwarnings", "filterwarnings"):
            filters.append(value)
    return is_true(keys.get("strict_markers", keys.get("strict"))) or _makes_it_an_error(filters)


def _makes_it_an_error(filters: list[str]) -> bool:
    """The last filter that covers the warning decides. One with a message may cover it, or not."""
    for text in reversed([text for text in filters if text.strip()]):
        action, message, category, *place = (part.strip() for part in f"{text}::".split(":"))
        if category.rpartition(".")[2] not in _UNKNOWN_MARK_IS_A:
            continue
        if action and "error".startswith(action):
            return True
        if not message and not any(place):
            return False
    return False
