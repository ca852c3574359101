"""What each file needs beside it in order to be imported and run."""

from __future__ import annotations

import sys
from typing import NamedTuple

from testgen.analysis.graph.sources import Sources
from testgen.config.settings import Settings
from testgen.index.tables import all_imports, all_uses
from testgen.model import Suite


class FileDependencies(NamedTuple):
    """Direct dependencies, sorted."""

    imports: tuple[str, ...] = ()
    """The repository's files that it imports anywhere, with the `__init__.py` files above them and above itself."""
    plugins: tuple[str, ...] = ()
    """For a test file: conftest files, plugins and the modules that define its fixtures."""
    data: tuple[str, ...] = ()
    external: tuple[str, ...] = ()
    """Top-level names that it imports from outside the repository and the standard library."""
    optional: tuple[str, ...] = ()
    """Those of `external` without which it can still be imported."""


def file_dependencies(settings: Settings, suite: Suite) -> dict[str, FileDependencies]:
    """For each test file, and each Python file that one leads to."""
    sources = Sources(settings, suite, {})
    found = {file.path: _of_file(sources, file.path) for file in suite.files}
    for file in suite.files:
        fixtures = {fixture.definition.path for test in file.tests for fixture in test.fixtures}
        plugins = tuple(sorted({*sources.plugins[file.path], *fixtures} - {file.path}))
        data = tuple(sorted({*found[file.path].data, *file.lists}))
        found[file.path] = found[file.path]._replace(plugins=plugins, data=data)
    pending = list(found.values())
    for dependencies in pending:
        for path in (*dependencies.imports, *dependencies.plugins):
            if path not in found:
                found[path] = _of_file(sources, path)
                pending.append(found[path])
    return dict(sorted(found.items()))


def _of_file(sources: Sources, path: str) -> FileDependencies:
    index = sources.indexes[path]
    modules, external = {path}, set()
    for origin, names, _ in all_imports(index):
        located = sources.locate(origin, path)
        modules.update(located, (sources.submodule(module, name) or module for module in located for name in names))
        first = origin.partition(".")[0]
        if first.isidentifier() and first not in sys.stdlib_module_names and not sources.locate(first, path):
            external.add(first)
    modules.update([package for module in modules for package in sources.packages_above(module)])
    named = {file for uses in all_uses(index) for each in uses.paths for file in sources.listing.match(each, path)}
    return FileDependencies(
        imports=tuple(sorted(module for module in modules - {path} if module in sources.now)),
        data=tuple(sorted(file for file in named if not file.endswith(".py"))),
        external=tuple(sorted(external)),
        optional=tuple(sorted(external - {module.partition(".")[0] for module in index.required})),
    )
