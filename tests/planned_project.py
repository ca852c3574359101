"""What the tests of planning and of the plugin share."""

import json
import re
from collections import Counter
from contextlib import contextmanager

import pytest

from testgen import model
from testgen.cli.main import main
from testgen.runtime.ids import file_of, without_parameters


def files_of(ids, fixtures=None, marks=None, **options):
    """Analysed files that hold these cases. `fixtures` and `marks` are by test id."""
    files = {}
    for node_id in ids:
        test = without_parameters(node_id)
        behaviours = {model.World(): model.Behaviour(marks=tuple((marks or {}).get(test, ())))}
        files.setdefault(file_of(node_id), {}).setdefault(test, []).append(model.Case(node_id, behaviours))
    return [
        model.TestFile(
            path,
            tuple(
                model.Test(test, 1, tuple(cases), fixtures=tuple((fixtures or {}).get(test, ())), **options)
                for test, cases in tests.items()
            ),
        )
        for path, tests in files.items()
    ]


def plain_tests(count, name="test"):
    return "".join(f"def {name}_{number}(): pass\n" for number in range(count))


def write_manifest(repo, name="plan.json", lane="all", **keys):
    (repo.root / name).write_text(json.dumps({"version": 1, "lanes": {lane: {"shards": 2, "units": {}, **keys}}}))
    return f"--testgen-manifest={name}"


def lean_pytest(repo, *args, env=None, **options):
    """Real pytest, with no plugin but testgen and those that `args` name."""
    return repo.pytest("-p", "testgen", *args, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(env or {})}, **options)


def collected(repo, *args, **options):
    done = lean_pytest(repo, "--collect-only", "-q", *args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return re.findall(r"^\S+::.*", done.stdout, re.MULTILINE)


def each_shard(repo, count, *args):
    return [collected(repo, *args, f"--testgen-shard={shard}") for shard in range(count)]


def tally(shards):
    return Counter(node_id for shard in shards for node_id in shard)


@contextmanager
def inside(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield


def emit(repo, *args, cwd="."):
    with inside(repo.root / cwd):
        return main(["emit-manifest", "--jobs=1", *map(str, args)])
