"""What happens once in each pytest process, before collection."""

from __future__ import annotations

import os

import pytest

from testgen.runtime.configured import PROJECT
from testgen.runtime.current_backend import current_backend, current_framework
from testgen.runtime.frameworks import disable_tf32
from testgen.runtime.probes import device_count
from testgen.runtime.references import resolve_reference


class SessionHooks:
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if os.environ.get("CI", "").lower() == "true":
            for hook in PROJECT["ci_hooks"]:
                resolve_reference(hook)()
        if not session.config.option.collectonly:
            _set_up_gpu()


def _set_up_gpu() -> None:
    framework = current_framework() if PROJECT["disable_tf32"] else ""
    hooks = PROJECT["backends"].get(current_backend(), {}).get("gpu_setup", ())
    if (framework or hooks) and device_count("gpu") and not device_count("tpu"):
        if framework:
            disable_tf32(framework)
        for hook in hooks:
            resolve_reference(hook)()
