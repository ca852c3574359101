"""A manifest's jobs as a matrix for GitHub Actions."""

from __future__ import annotations

import json
from collections.abc import Collection

from testgen.errors import UserError
from testgen.runtime.manifest import LanePlan, Manifest

MAX_JOBS = 256
"""GitHub's limit on one matrix."""


def github_matrix(manifest: Manifest, untriggered: Collection[str] = ()) -> str:
    """One line of JSON. It is without the lanes that are skipped or that nothing has triggered."""
    jobs = [
        {
            "lane": name,
            "shard": shard,
            "shards": lane.assignment.shards,
            "gating": lane.settings.get("gating", True),
            "gpu": _has_gpu(lane),
        }
        for name, lane in manifest.lanes.items()
        if not lane.skip and name not in untriggered
        for shard in range(lane.assignment.shards)
    ]
    if len(jobs) > MAX_JOBS:
        raise UserError(f"the matrix would have {len(jobs)} jobs, and GitHub allows {MAX_JOBS}; plan fewer shards")
    return json.dumps({"include": jobs}, separators=(",", ":"))


def _has_gpu(lane: LanePlan) -> bool:
    devices = (device for step in lane.settings.get("devices", ()) for device in step)
    return any(device["kind"] != "cpu" and device["count"] and not device["remote"] for device in devices)
