"""A manifest's jobs as a matrix for GitHub Actions."""

from __future__ import annotations

import json
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from testgen.errors import UserError
from testgen.runtime.manifest import LanePlan, Manifest

MAX_JOBS = 256
"""GitHub's limit on one matrix."""


def github_matrix(manifest: Manifest, changed: Sequence[str] | None) -> str:
    """One line of JSON. `changed` is paths from the top of the checkout; with None, every lane is triggered."""
    jobs = [
        {
            "lane": name,
            "shard": shard,
            "shards": lane.assignment.shards,
            "gating": lane.settings.get("gating", True),
            "gpu": _has_gpu(lane),
        }
        for name, lane in manifest.lanes.items()
        if not lane.skip and _is_triggered(lane, changed)
        for shard in range(lane.assignment.shards)
    ]
    if len(jobs) > MAX_JOBS:
        raise UserError(f"the matrix would have {len(jobs)} jobs, and GitHub allows {MAX_JOBS}; plan fewer shards")
    return json.dumps({"include": jobs}, separators=(",", ":"))


def _is_triggered(lane: LanePlan, changed: Sequence[str] | None) -> bool:
    patterns = lane.settings.get("when-changed")
    return not patterns or changed is None or any(GitIgnoreSpec.from_lines(patterns).match_files(changed))


def _has_gpu(lane: LanePlan) -> bool:
    devices = (device for step in lane.settings.get("devices", ()) for device in step)
    return any(device["kind"] != "cpu" and device["count"] and not device["remote"] for device in devices)
