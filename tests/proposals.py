"""Small CI files, and short accounts of the lanes that init proposes for them."""

import textwrap

WORKFLOW = ".github/workflows/ci.yml"


def workflow(command, on="pull_request", job="runs-on: ubuntu-latest"):
    script = textwrap.indent(command, " " * 10)
    return {WORKFLOW: f"on: {on}\njobs:\n  test:\n    {job}\n    steps:\n      - run: |\n{script}\n"}


def summary(step):
    keys = {key: getattr(step, key) for key in ("paths", "ignore", "select", "keyword", "args", "env")}
    return {key: value for key, value in keys.items() if value}


def calls(lanes, gating=True):
    """The paths of every step of the lanes that gate, or of the others."""
    return sorted(" ".join(step.paths) for lane in lanes.values() if lane.gating is gating for step in lane.steps)
