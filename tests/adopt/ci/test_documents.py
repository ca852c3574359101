"""A CI file of the wrong shape must never crash init."""

import copy
import json
import random

import pytest

from proposals import WORKFLOW

STEP = {"id": "a", "if": "matrix.n > 0", "run": "pytest $T", "env": {"T": "tests"}, "working-directory": "."}
SAMPLES = {
    WORKFLOW: {
        "on": {"pull_request": {"paths": ["src/**.py"]}, "workflow_dispatch": {"inputs": {"a": {"default": 1}}}},
        "jobs": {
            "a": {
                "needs": ["b"],
                "runs-on": {"labels": ["gpu"]},
                "strategy": {"matrix": {"n": [1, 2], "include": [{"n": 3}], "exclude": [{"n": 1}]}},
                "steps": [{"uses": "actions/checkout@v4", "with": {"path": "x"}}, STEP, {"uses": "a/pytest@v1"}],
            },
            "b": {"uses": "a/b/test.yml@v1", "with": {"runner": "gpu", "script": "pytest"}},
        },
    },
    ".gitlab-ci.yml": {
        "include": [{"local": "other.yml", "inputs": {"a": 1}}],
        "workflow": {"rules": [{"if": "$A =~ /b/", "variables": {"A": "b"}}]},
        "default": {"tags": ["gpu"], "image": {"name": "python:3.12"}},
        "a": {"extends": ["b"], "inherit": {"default": ["tags"]}, "parallel": {"matrix": [{"N": [1, 2]}]}},
        "b": {"script": ["pytest"], "only": {"refs": ["main"], "variables": ["$A"]}, "except": ["tags"]},
        "c": {"trigger": {"include": [{"artifact": "x"}]}},
    },
    ".buildkite/pipeline.yml": {
        "env": {"A": "${B:-c}"},
        "steps": [
            {"block": "Go", "key": "go", "branches": "main"},
            {"group": "g", "steps": [{"commands": ["pytest"], "depends_on": [{"step": "go"}], "parallelism": 2}]},
            {"command": "pytest {{matrix.a}}", "matrix": {"setup": {"a": ["."]}, "adjustments": [{"with": {"a": 1}}]}},
            {"plugins": [{"docker#v5": {"command": ["pytest"], "environment": ["A"]}}], "mirror": {"x": {"gpu": 1}}},
        ],
    },
}
ODD = [None, True, 0, "", "²", "/", "../..", "${{ x", [], [[]], [None], {}, {"1": {}}, [{"a": None}], "a", "b"]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("path", SAMPLES)
def test_any_value_may_be_of_any_type(propose, repo, path):
    chance = random.Random(0)
    for _ in range(40):
        document = copy.deepcopy(SAMPLES[path])
        for container, key in chance.sample(list(places(document)), 3):
            container[key] = copy.deepcopy(chance.choice(ODD))
        (repo.root / "testgen.toml").unlink(missing_ok=True)
        lanes = propose({path: json.dumps(document)})
        assert all(lane.steps for lane in lanes.values())
