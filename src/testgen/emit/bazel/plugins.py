"""What tests get from pytest's plugins with no import: fixtures, and files that are found by their names."""

from __future__ import annotations

import glob
import posixpath
from collections.abc import Collection, Iterator

from testgen.config.settings import Settings
from testgen.index.tables import ModuleIndex, all_uses
from testgen.model import TestFile

OTHER_PLUGINS = {
    "allure_pytest": (),
    "anyio": ("anyio_backend", "anyio_backend_name", "free_tcp_port", "free_udp_port"),
    "faker": ("faker",),
    "flaky": (),
    "hypothesis": (),
    "inline_snapshot": (),
    "jaxtyping": (),
    "pyfakefs": ("fs", "fs_class", "fs_module", "fs_session"),
    "requests_mock": ("requests_mock",),
    "respx": ("respx_mock",),
    "snapshottest": ("snapshot",),
    "syrupy": ("snapshot",),
    "time_machine": ("time_machine",),
    "typeguard": (),
}
"""Those whose names do not start with `pytest`, and their fixtures."""

_FIXTURES = {
    **OTHER_PLUGINS,
    "pytest": (
        *("cache", "capfd", "capfdbinary", "caplog", "capsys", "capsysbinary", "capteesys", "doctest_namespace"),
        *("monkeypatch", "pytestconfig", "pytester", "record_property", "record_testsuite_property", "recwarn"),
        *("record_xml_attribute", "request", "subtests", "testdir", "tmp_path", "tmp_path_factory", "tmpdir"),
        "tmpdir_factory",
    ),
    "pytest_regressions": tuple(
        f"{kind}_regression" for kind in ("data", "dataframe", "file", "image", "ndarrays", "num")
    ),
    "pytest_xdist": ("worker_id", "testrun_uid"),
}

_BY_THE_TEST_FILE = (
    "__snapshots__/{stem}.*",  # syrupy
    "__snapshots__/{stem}/**",
    "snapshots/{stem}/**",  # pytest-snapshot
    "snapshots/snap_{stem}.py",  # snapshottest
    "{stem}/**",  # pytest-datadir and pytest-regressions
    "cassettes/{stem}/**",  # pytest-recording
    "_regtest_outputs/{stem}.*",  # pytest-regtest
    "baseline_images/{stem}/**",  # matplotlib's image_comparison
)
_BY_WHAT_IT_USES = {
    "shared_datadir": "data/**",  # pytest-datadir
    "lazy_shared_datadir": "data/**",
    "vcr": "cassettes/*.*",  # pytest-vcr
    "mpl_image_compare": "baseline/**",  # pytest-mpl
}


def files_by_convention(settings: Settings, file: TestFile, index: ModuleIndex) -> list[str]:
    """Folders are also returned; the caller keeps the files."""
    folder, name = posixpath.split(file.path)
    stem = glob.escape(name.removesuffix(".py"))
    marks = {
        mark.name for t in file.tests for case in t.cases for seen in case.behaviours.values() for mark in seen.marks
    }
    used = marks | _requested(index)
    patterns = [pattern.format(stem=stem) for pattern in _BY_THE_TEST_FILE]
    patterns += [pattern for key, pattern in _BY_WHAT_IT_USES.items() if key in used]
    found = (m for p in patterns for m in glob.iglob(p, root_dir=settings.rootdir / folder, recursive=True))
    paths = {posixpath.normpath(posixpath.join(folder, match.replace("\\", "/"))) for match in found}
    return sorted(
        path for path in paths if "__pycache__" not in path and (not path.endswith(".py") or "/snap_" in path)
    )


def unprovided_fixtures(file: TestFile, index: ModuleIndex, locked: Collection[str]) -> Iterator[str]:
    """Those that its tests ask for, and that neither the repository nor a locked plugin is known to have."""
    provided = {name for plugin in ("pytest", *locked) for name in _FIXTURES.get(plugin, ())}
    # Most plugins name their fixtures after themselves, as pytest-mock does `mocker`.
    stems = [name.removeprefix("pytest_") for name in locked if name.startswith("pytest_")]
    for test in (
        test for test in file.tests if test.complete and test.definition and test.definition.path == file.path
    ):
        written = index.definitions.get(test.definition.name.replace(".", "::")) if test.definition else None
        if written is not None and not written.decorated:  # a decorator such as `patch` may fill parameters
            given = {name for case in test.cases for name, _ in case.parameters} | {each.name for each in test.fixtures}
            wanted = set(written.parameters) - given - provided - {"self", "cls", "args", "kwargs"}
            yield from (name for name in wanted if not any(stem in name for stem in stems))


def _requested(index: ModuleIndex) -> set[str]:
    parameters = {name for definition in index.definitions.values() for name in definition.parameters}
    return parameters.union(*(uses.fixtures for uses in all_uses(index)))
