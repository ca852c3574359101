import pytest

from proposals import calls, summary
from testgen.model import Device

FILE = ".buildkite/pipeline.yml"


def test_steps_groups_and_matrices(propose):
    lanes = propose({FILE: """
        env: {ROOT: tests}
        agents: {queue: default}
        steps:
          - label: ":python: Unit {{matrix.backend}}"
            env: {BACKEND: "{{matrix.backend}}"}
            commands: [cd $ROOT, D=unit, pytest $$D]
            matrix:
              setup: {backend: [jax, numpy]}
              adjustments: [{with: {backend: numpy}, skip: true}, {with: {backend: torch}}]
          - wait
          - group: GPU
            steps:
              - {key: gpu, command: "pytest ${ROOT}/${PART:-slow} -m {{matrix}}", matrix: [a], agents: [queue=a100]}
              - {command: pytest never, skip: broken}
    """})  # fmt: skip
    assert (list(lanes), propose.listed) == (["unit-jax", "unit-torch", "gpu"], ["unit"])
    (step,) = lanes["unit-jax"].steps
    assert (step.paths, dict(step.env)["BACKEND"]) == (("tests/unit",), "jax")
    (step,) = lanes["gpu"].steps
    assert (step.paths, step.select, step.world.devices) == (("tests/slow",), "a", (Device("cuda"),))


def test_a_steps_own_variable_does_not_exist_at_upload(propose):
    (lane,) = propose({FILE: "- {env: {D: unit}, command: pytest tests/$D}"}).values()
    assert lane.steps[0].paths == ("tests",)
    assert lane.steps[0].guess


@pytest.mark.parametrize(
    ("before", "keys", "gating"),
    [
        ("wait", "branches: '!main'", True),
        ("wait", "branches: main release/*", False),
        ("wait", "if: build.pull_request.id != null && build.message !~ /skip/", True),
        ("wait", "if: build.branch == pipeline.default_branch || build.source == 'schedule'", False),
        ("wait", "if: build.env('NIGHTLY') == '1'", False),
        ("wait", "if: build.pull_request.labels includes 'gpu'", False),
        ("block: Go on?", "key: a", False),
        ("{block: Go on, branches: main}", "key: a", True),
        ("{block: Go on, key: ask}", "depends_on: []", True),
        ("{block: Go on, key: ask}", "depends_on: [{step: ask}]", False),
    ],
)
def test_gating(propose, before, keys, gating):
    (lane,) = propose({FILE: f"steps:\n- {before}\n- command: pytest\n  {keys}"}).values()
    assert lane.gating is gating


def test_the_docker_plugin_passes_only_its_own_variables(propose):
    (lane,) = propose({FILE: """
        - env: {MODE: a, BACKEND: b}
          plugins:
            - docker#v5: {image: "python:3.12", gpus: all, environment: [MODE], command: [pytest, -m, a or b]}
    """}).values()  # fmt: skip
    (step,) = lane.steps
    assert summary(step) == {"select": "a or b", "env": (("MODE", "a"),)}
    assert (step.world.devices, step.world.facts) == ((Device(),), (("python", "3.12"),))


def test_the_keys_of_a_generator(propose):
    lanes = propose({".buildkite/areas/unit.yaml": """
        steps:
          - key: unit
            device: h100
            num_devices: 2
            working_dir: /workspace/tests
            commands: [pytest unit /workspace/tests/slow]
            mirror: {amd: {device: mi300, optional: true}}
    """})  # fmt: skip
    assert (calls(lanes), propose.listed) == (["tests/unit tests/slow"], [])
    devices = {name: lane.steps[0].world.devices for name, lane in lanes.items()}
    assert devices == {"unit": (Device("cuda", 2),), "unit-amd": (Device("rocm", 2),)}


def test_aliases_that_multiply_steps_are_refused(propose):
    levels = [f"l{n + 1}: &l{n + 1} {{steps: [*l{n}, *l{n}]}}" for n in range(40)]
    (lane,) = propose({FILE: "\n".join(["l0: &l0 wait", *levels, "steps: [*l40, {command: pytest -x}]"])}).values()
    assert "more than 10,000 steps" in lane.steps[0].guess
