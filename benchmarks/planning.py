"""Plans a made-up suite of 500,000 cases, from analysed records and a timing file to the manifest's text."""

from __future__ import annotations

import argparse
import json
import random
import resource
import tempfile
import time
from pathlib import Path

from testgen.config.settings import Settings, load_settings
from testgen.model import Behaviour, Case, Mark, Suite, Symbol, Test, TestFile
from testgen.plan.durations import durations_text
from testgen.plan.manifests import manifest_text
from testgen.plan.planner import Planned, Request, plan_suite


def made_up_suite(settings: Settings, cases: int) -> Suite:
    """One file holds 41% of the cases, and the others about 150 each. The planner's proofs read the sources."""
    rng = random.Random(0)
    worlds = [settings.base, *(step.world for lane in settings.lanes for step in lane.steps)]
    files: list[TestFile] = []
    left = cases
    while left:
        path = f"tests/area_{len(files) % 40}/test_module_{len(files)}.py"
        size = min(rng.randint(1, 300) if files else cases * 41 // 100, left)
        left -= size
        tests: list[Test] = []
        lines: list[str] = []
        while size:
            count = min(rng.choice([1, 1, 1, 4, 12, 40]), size)
            size -= count
            if len(tests) % 50 == 0:
                group = Symbol(path, f"TestGroup{len(tests) // 50}", len(lines) + 1)
                lines.append(f"class {group.name}:")
            function = f"test_behaviour_{len(tests)}"
            lines.append(f"    def {function}(self): ...")
            definition = Symbol(path, f"{group.name}.{function}", len(lines))
            name = f"{path}::{group.name}::{function}"
            ids = [f"{name}[float32-{number}]" for number in range(count)] if count > 1 else [name]
            behaviours = dict.fromkeys(worlds, Behaviour((Mark("parametrize"),)))
            listed = tuple(Case(node_id, behaviours) for node_id in ids)
            tests.append(Test(name, definition.line, listed, definition=definition, classes=(group,)))
        source = settings.rootdir / path
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text("\n".join(lines))
        files.append(TestFile(path, tuple(tests)))
    return Suite(tuple(files), settings.base)


def timed_plan(title: str, settings: Settings, suite: Suite, request: Request) -> Planned:
    start = time.process_time()
    planned = plan_suite(settings, suite, request)
    size = len(manifest_text(planned.document)) + len(durations_text(planned.durations))
    seconds = time.process_time() - start
    loads = planned.manifest.lanes["cpu"].seconds
    balance = max(loads) * len(loads) / sum(loads)
    print(f"{title}: {seconds:.1f} CPU s, balance {balance:.3f}, {size / 1e6:.1f} MB written")
    return planned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500_000)
    parser.add_argument("--shards", type=int, default=32)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "testgen.toml").write_text('[lanes.cpu]\nselect = "not gpu"\n')
        settings = load_settings(root)
        suite = made_up_suite(settings, args.cases)
        rng = random.Random(1)
        ids = [str(case.id) for test in suite.tests for case in test.cases]
        (root / "timings.json").write_text(json.dumps({node_id: rng.lognormvariate(-3, 2) for node_id in ids}))
        request = Request(shards=args.shards, timing_files=["timings.json"])
        old = timed_plan(f"plan {len(ids):,} cases", settings, suite, request).manifest

        first, *others = suite.files
        fewer = suite._replace(files=(first._replace(tests=first.tests[1:]), *others))
        new = timed_plan("replan without one test", settings, fewer, request._replace(previous=old)).manifest
    before, after = (manifest.lanes["cpu"].assignment for manifest in (old, new))
    kept = ids[len(first.tests[0].cases) :]
    moved = sum(before.shard_of(node_id) != after.shard_of(node_id) for node_id in kept)
    print(f"moved: {moved / len(kept):.2%}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
