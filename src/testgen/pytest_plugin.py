"""The installed pytest plugin: the runtime, fed from the project's configuration in place of generated data."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pytest

from testgen.runtime.plugin import register_jobs


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    register_jobs(pluginmanager, _describe_if_asked)


def _describe_if_asked(config: pytest.Config) -> tuple[Path, dict[str, Any]] | None:
    options = ("lane", "manifest", "shard", "shards", "ci")
    asked = any(config.getoption(f"testgen_{name}") is not None for name in options)
    if not asked and not (os.environ.get("CI") and _may_name_variables(config.rootpath)):
        return None
    from testgen.config.settings import load_settings
    from testgen.errors import UserError
    from testgen.plan.description import describe

    # pytest's own rootdir is no guide: it takes the FILE of `--testgen-manifest FILE` for a test path.
    start = config.rootpath if config.option.rootdir else config.invocation_params.dir
    paths = [os.path.abspath(path.partition("::")[0]) for path in config.option.file_or_dir]
    try:
        settings = load_settings(start, [] if config.option.rootdir else list(filter(os.path.exists, paths)))
        return settings.rootdir, describe(settings)
    except UserError as error:
        raise pytest.UsageError(f"testgen: {error}") from None


def _may_name_variables(start: Path) -> bool:
    """A glance, since loading the configuration would slow every run in CI."""
    files = (folder / name for folder in (start, *start.parents) for name in ("testgen.toml", "pyproject.toml"))
    texts = (file.read_bytes() for file in files if os.access(file, os.R_OK) and file.is_file())
    return any(key in text for text in texts for key in (b"count-variable", b"ci-service"))
