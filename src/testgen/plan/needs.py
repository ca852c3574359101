"""The cases that steps leave out by their need: for a manifest, and for a pytest call that is under way."""

from __future__ import annotations

import json
import os
import posixpath
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import wants
from testgen.config.lanes import Step
from testgen.config.settings import Settings, load_settings
from testgen.errors import UserError
from testgen.model import Suite
from testgen.plan.manifests import ids_by_file
from testgen.project.files import Files
from testgen.runtime.needs import UnknownNeeds
from testgen.runtime.stored_needs import digest_of_needs


def unwanted_ids(step: Step, suite: Suite) -> list[str]:
    return [case.id for test in suite.tests for case in test.cases if case.id and not wants(step, test, case)]


def stored_needs(settings: Settings, suite: Suite, files: Files) -> dict[str, Any] | None:
    """A manifest's entry, if a step selects by need. `files` has recorded the suite's analysis."""
    steps = [step for lane in settings.lanes for step in lane.steps if step.needs]
    if not steps:
        return None
    read = {path for how, path in files.reads.footprint() if how == "read"}
    configuration = {settings.relative(settings.place.file), *filter(None, [settings.pytest.file])}
    others = sorted({path for path in read if not path.endswith(".py")} | configuration)
    folders = _source_folders(settings.rootdir, {path for path in read if (settings.rootdir / path).is_file()})
    return {
        "digest": digest_of_needs(settings.rootdir, folders, others),
        "folders": folders,
        "files": others,
        "unwanted": {step.label: ids_by_file(unwanted_ids(step, suite)) for step in steps},
    }


def _source_folders(root: Path, read: Collection[str]) -> list[str]:
    """Those above what was read, where a new conftest could appear, and every package below one of them."""
    folders = {folder.as_posix() for path in read for folder in PurePosixPath(path).parents}
    pending = list(folders)
    while pending:
        for marker in (root / (folder := pending.pop())).glob("*/__init__.py"):
            package = posixpath.normpath(f"{folder}/{marker.parent.name}")
            if package not in folders and not marker.parent.is_symlink():
                folders.add(package)
                pending.append(package)
    return sorted(folders)


def analysed_apart(root: Path, label: str, paths: Sequence[str]) -> list[str]:
    """In a fresh process: pytest's has imported the project, and may have started CUDA, so it must not fork workers."""
    command = [sys.executable, "-m", __name__, label]
    done = subprocess.run(command, cwd=root, input=json.dumps(paths), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UnknownNeeds(f"the analysis failed: {done.stderr.strip().rpartition(os.linesep)[2]}")
    return list(json.loads(done.stdout))


def _answer(label: str, paths: list[str]) -> list[str]:
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))  # each of which asks the same
    settings = load_settings(Path.cwd(), jobs=max(min(os.cpu_count() or 1, 8) // workers, 1))
    steps = [step for lane in settings.lanes for step in lane.steps]
    sources = [path for path in paths if path.endswith(".py")]
    suite = analyse(settings, sources, [step.world for step in steps]) if sources else Suite((), settings.base)
    return [node for step in steps if step.label == label for node in unwanted_ids(step, suite)]


if __name__ == "__main__":
    try:
        json.dump(_answer(sys.argv[1], json.load(sys.stdin)), sys.stdout)
    except UserError as error:
        sys.exit(str(error))
