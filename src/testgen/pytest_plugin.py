"""The installed pytest plugin: the runtime, fed from the project's configuration in place of generated data."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from testgen.runtime.plugin import register_jobs

if TYPE_CHECKING:
    from testgen.config.settings import Settings


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    register_jobs(pluginmanager, _describe_if_asked)
    parser.getgroup("testgen").addoption("--testgen-record", metavar="FILE", help="write a record of this run")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The recorder must see what the first conftest imports."""
    options = early_config.known_args_namespace
    if name := getattr(options, "testgen_record", None):
        with pytest.MonkeyPatch.context() as patch:
            # pytest rewrites the assertions in all of a plugin's package, and so would not use the installed bytecode.
            rewriter: object = early_config.pluginmanager.rewrite_hook
            patch.setattr(sys, "meta_path", [finder for finder in sys.meta_path if finder is not rewriter])
            from testgen.recorder.plugin import Recorder

        path = early_config.invocation_params.dir / name
        if path.is_dir():
            raise pytest.UsageError(f"testgen: --testgen-record needs a file, and {name} is a folder")
        early_config.pluginmanager.register(Recorder(_settings(early_config, options), path))


def _describe_if_asked(config: pytest.Config) -> tuple[Path, dict[str, Any]] | None:
    options = ("lane", "manifest", "shard", "shards", "ci")
    asked = any(config.getoption(f"testgen_{name}") is not None for name in options)
    if not asked and not (os.environ.get("CI") and _may_name_variables(config.rootpath)):
        return None
    from testgen.plan.description import describe

    settings = _settings(config, config.option)
    return settings.rootdir, {**describe(settings), "needs-analysis": partial(_unwanted, settings.rootdir)}


def _settings(config: pytest.Config, options: argparse.Namespace) -> Settings:
    from testgen.config.settings import load_settings
    from testgen.errors import UserError

    # pytest's own rootdir is no guide: it takes the FILE of `--testgen-manifest FILE` for a test path.
    start = config.rootpath if options.rootdir else config.invocation_params.dir
    paths = [os.path.abspath(path.partition("::")[0]) for path in options.file_or_dir]
    try:
        return load_settings(start, [] if options.rootdir else list(filter(os.path.exists, paths)))
    except UserError as error:
        raise pytest.UsageError(f"testgen: {error}") from None


def _unwanted(root: Path, label: str, paths: Sequence[str]) -> list[str]:
    from testgen.plan.needs import analysed_apart

    return analysed_apart(root, label, paths)


def _may_name_variables(start: Path) -> bool:
    """A glance, since loading the configuration would slow every run in CI."""
    files = (folder / name for folder in (start, *start.parents) for name in ("testgen.toml", "pyproject.toml"))
    texts = (file.read_bytes() for file in files if os.access(file, os.R_OK) and file.is_file())
    return any(key in text for text in texts for key in (b"count-variable", b"ci-service"))
