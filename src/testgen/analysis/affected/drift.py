"""How the checkout has moved on since a run was recorded."""

from __future__ import annotations

from collections.abc import Sequence

from testgen.analysis.changes import Change, changes_from
from testgen.config.settings import Settings
from testgen.records.runs import Run, content_digest


def drift(settings: Settings, runs: Sequence[Run], known: Sequence[Change]) -> list[Change] | None:
    """The changes since runs of one commit and the same edited files, or None if git does not have the commit.

    `known` are other changes, whose earlier versions may be those that the runs saw.
    """
    found = changes_from(settings, runs[0].commit) if runs[0].commit else None
    if found is None:
        return None
    changes = {change.path: change for change in found}
    earlier = {change.path: change.before for change in known if change.before is not None}
    for path, digest in runs[0].edited.items():
        file = settings.rootdir / path
        now = content_digest(file.read_bytes()) if file.is_file() else None
        is_leftover = now is None and path not in changes and not path.endswith(".py")
        if now == digest or (is_leftover and not any(path in case.used for run in runs for case in run.cases)):
            changes.pop(path, None)
        elif path in earlier and content_digest(earlier[path]) == digest:
            changes[path] = Change(path, earlier[path])
        else:
            changes[path] = Change(path, added=digest is None, opaque=digest is not None)
    return list(changes.values())
