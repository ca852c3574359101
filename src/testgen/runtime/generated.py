"""The hooks of the generated `_testgen_runtime.py`, which start only what the project has configured."""

from __future__ import annotations

from collections.abc import Iterable

import pytest

from testgen.runtime.backends import BackendHooks
from testgen.runtime.configured import PROJECT, PROJECT_JOBS, PROJECT_ROOT
from testgen.runtime.guards import GuardHooks, InferredMarkHooks, guard_markers
from testgen.runtime.lane_devices import PROBES_PLUGIN
from testgen.runtime.plugin import register_jobs
from testgen.runtime.probes import ProjectProbes
from testgen.runtime.session import SessionHooks
from testgen.runtime.targets import TargetHooks, target_markers


def plugin_names(plugins: str | Iterable[str] | None) -> list[str]:
    """A conftest's own `pytest_plugins`, in any form that pytest accepts, as a list."""
    if not plugins:
        return []
    return plugins.split(",") if isinstance(plugins, str) else list(plugins)


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    register_jobs(pluginmanager, lambda config: (PROJECT_ROOT, PROJECT_JOBS))


def pytest_configure(config: pytest.Config) -> None:
    markers = {}
    if PROJECT["ci_hooks"] or PROJECT["disable_tf32"] or PROJECT["backend"]:
        config.pluginmanager.register(SessionHooks())
    if not config.pluginmanager.has_plugin(PROBES_PLUGIN):
        config.pluginmanager.register(ProjectProbes(), PROBES_PLUGIN)
    if PROJECT["guards"]:
        markers.update(guard_markers())
        config.pluginmanager.register(GuardHooks())
    if PROJECT["inferred_marks"]:
        config.pluginmanager.register(InferredMarkHooks())
    if PROJECT["backends"] or PROJECT["marks"]:
        markers.update({name: f"may skip: {rule['reason']}" for name, rule in PROJECT["marks"].items()})
        config.pluginmanager.register(BackendHooks())
    if PROJECT["targets"]:
        markers.update(target_markers())
        config.pluginmanager.register(TargetHooks())
    markers.update(PROJECT["markers"])
    for name, description in markers.items():
        config.addinivalue_line("markers", f"{name}: {description}")
