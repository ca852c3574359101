"""What a file's name and place say that it is for."""

from __future__ import annotations

import posixpath
from fnmatch import fnmatchcase

from testgen.config.pytest_config import CONFIG_FILES

_BUILD_INPUTS = (
    *CONFIG_FILES, "testgen.toml", "setup.py", "*.lock", "*requirements*.txt", "*constraints*.txt", "CMakeLists.txt",
    "*.cmake", "Makefile", "meson.build", "*.c", "*.cc", "*.cpp", "*.cxx", "*.h", "*.hpp", "*.cu", "*.cuh", "*.pyx",
    "*.pxd", "*.pxi", "*.rs",
)  # fmt: skip
_PROSE = (
    "*.md", "*.rst", "*.adoc", "*.png", "*.jpg", "*.jpeg", "*.gif", "*.svg", "*.ico", "*.webp", "*.pdf", "*.bib",
    "*.cff", "readme", "readme.txt", "licen[cs]e", "licen[cs]e[.-]*", "copying", "copyright", "notice", "notice.txt",
    "authors", "authors.txt", "changelog", "changelog.txt", "changes", "changes.txt", "codeowners",
)  # fmt: skip
# Settings of tools that take no part in a test run.
_HOUSEKEEPING = (
    ".gitignore", ".git-blame-ignore-revs", ".mailmap", ".editorconfig", ".pre-commit-config.yaml", "*readthedocs.y*ml",
    "mkdocs.y*ml", "*codecov.y*ml", "dependabot.y*ml", "renovate.json*", "funding.yml",
)  # fmt: skip
_ASIDE = frozenset({
    "doc", "docs", "example", "examples", "tutorials", "notebooks", "benchmark", "benchmarks", "asv_bench",
    "issue_template", ".vscode", ".idea",
})  # fmt: skip


def _is_named(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(posixpath.basename(path), pattern) for pattern in patterns)


def is_build_input(path: str) -> bool:
    """It shapes the build or the environment. That one test also reads it says nothing about the others."""
    return _is_named(path, _BUILD_INPUTS)


def is_prose(path: str) -> bool:
    return _is_named(path.lower(), _PROSE + _HOUSEKEEPING) and not path.endswith(".py")


def is_aside(path: str) -> bool:
    """It is in a folder of documentation, examples or benchmarks."""
    return not _ASIDE.isdisjoint(path.lower().split("/")[:-1])
