import json

import pytest
from pathspec import GitIgnoreSpec

from proposals import WORKFLOW, calls, workflow
from testgen.model import Device


def test_a_github_matrix_with_include_exclude_and_conditions(propose):
    lanes = propose({WORKFLOW: """
        on: [push, pull_request]
        env: {SHARED: 1}
        jobs:
          test:
            runs-on: ${{ matrix.runner || 'ubuntu-latest' }}
            strategy:
              matrix:
                backend: [jax, torch, numpy]
                python: [3.10]
                exclude: [{backend: numpy}]
                include:
                  - {backend: torch, extra: true}
                  - {backend: cupy, python: "3.12", runner: linux-l4-2gpu}
            steps:
              - uses: actions/setup-python@v5
                with: {python-version: "${{ matrix.python }}"}
              - run: echo "BACKEND=${{ matrix.backend }}" >> "$GITHUB_ENV"
              - run: pytest unit
                working-directory: tests
              - if: matrix.extra == true && !contains(env.BACKEND, 'jax')
                run: pytest tests/slow
              - if: ${{ false }}
                run: pytest never
    """})  # fmt: skip
    found = {
        (dict(step.env)["BACKEND"], *step.paths, dict(step.world.facts)["python"], step.world.devices)
        for lane in lanes.values()
        for step in lane.steps
    }
    assert found == {
        ("jax", "tests/unit", "3.10", ()),
        ("torch", "tests/unit", "3.10", ()),
        ("torch", "tests/slow", "3.10", ()),
        ("cupy", "tests/unit", "3.12", (Device("cuda", 2),)),
    }
    assert lanes["ci"].steps[0].env == (("BACKEND", "jax"), ("SHARED", "1"))


def test_reusable_workflows_and_composite_actions_are_followed(propose):
    lanes = propose({
        WORKFLOW: """
            on: {pull_request: {paths: ["src/**"]}}
            jobs:
              unit:
                uses: ./.github/workflows/shared.yml
                with: {systems: '["ubuntu-latest", "windows-latest"]'}
              remote:
                uses: someone/infra/.github/workflows/job.yml@main
                with: {runner: linux.nvidia.gpu, script: pytest -m gpu}
        """,
        ".github/workflows/shared.yml": """
            on: {workflow_call: {inputs: {systems: {}, folder: {default: unit}}}}
            jobs:
              run:
                runs-on: ${{ matrix.os }}
                strategy: {matrix: {os: "${{ fromJSON(inputs.systems) }}"}}
                steps: [{uses: ./.github/actions/test, with: {folder: "${{ inputs.folder }}"}}]
        """,
        ".github/actions/test/action.yml": "runs: {steps: [{run: 'pytest tests/${{ inputs.folder }}'}]}",
    })  # fmt: skip
    assert list(lanes) == ["unit-linux", "unit-win32", "remote"]
    assert (lanes["unit-win32"].steps[0].paths, lanes["unit-win32"].when_changed) == (("tests/unit",), ("src/**",))
    assert lanes["remote"].steps[0].world.devices == (Device("cuda"),)


@pytest.mark.parametrize(
    ("on", "condition", "gating"),
    [
        ("push", "true", True),
        ("{push: {branches: [main]}, schedule: []}", "true", False),
        ("{pull_request: {types: [labeled]}}", "true", False),
        ("[pull_request, schedule]", "github.event_name == 'schedule'", False),
        ("pull_request", "contains(github.event.pull_request.labels.*.name, 'gpu')", False),
        ("{push: {branches-ignore: [pages], tags: [v1]}}", "true", True),
        ("{push: {tags-ignore: [v1]}}", "true", False),
        ("push", "github.ref == 'refs/heads/main'", False),
        ("push", "contains(github.event.head_commit.message, '[gpu]')", False),
        ("pull_request", "github.repository == 'a/b'", True),
    ],
)
def test_gating(propose, on, condition, gating):
    assert propose(workflow("pytest", on, f"if: {condition}"))["ci"].gating is gating


def job(steps, keys="", on="pull_request"):
    return {WORKFLOW: f"on: {on}\njobs:\n  test:\n    {keys}\n    steps: {steps}"}


def test_steps_and_needed_jobs_that_wait_for_another_event_do_not_gate(propose):
    lanes = propose({WORKFLOW: """
        on: [pull_request, schedule]
        jobs:
          build: {if: "github.event_name == 'schedule'"}
          after: {needs: build, steps: [{run: pytest tests/slow}]}
          anyway: {needs: build, if: always(), steps: [{run: pytest tests/unit}, {if: failure(), run: pytest .}]}
          late: {steps: [{if: "github.event_name != 'pull_request'", run: pytest tests}]}
    """})  # fmt: skip
    assert (calls(lanes), calls(lanes, gating=False)) == (["tests/unit"], ["tests", "tests/slow"])


@pytest.mark.parametrize(
    ("condition", "runs"),
    [
        ("matrix.zero", False),
        ("matrix.text", True),
        ("matrix.zero == 0.0 && matrix.ten > 9", True),
        ("matrix.ten <= 9", False),
        ("fromJSON('0')", False),
        ("fromJSON('[]')", True),
    ],
)
def test_values_have_githubs_types(propose, condition, runs):
    files = job(f'[{{if: "{condition}", run: pytest}}]', "strategy: {matrix: {zero: [0], text: ['0'], ten: [10]}}")
    assert bool(propose(files)) is runs


@pytest.mark.parametrize(
    ("script", "guessed"),
    [
        ('echo T=tests | tee -a "$GITHUB_ENV"', False),
        ("{ echo A=1; echo T=tests; } >> $GITHUB_ENV", False),
        ('printf "%s=%s\\n" A 1 T tests >> $GITHUB_ENV', False),
        ("cd . && echo T=tests >> $GITHUB_ENV", False),
        ("D=tests; cat <<END >> $GITHUB_ENV\nT=$D\nEND", False),
        ("(echo 'T<<END'; echo tests; echo END) >> $GITHUB_ENV", False),
        ("cat ci.env >> $GITHUB_ENV", False),
        ("python choose.py >> $GITHUB_ENV", True),
    ],
)
def test_whatever_writes_to_the_environment_file_counts(propose, script, guessed):
    files = job(json.dumps([{"run": script}, {"run": "pytest $T"}]), "env: {T: tests/unit, MODE: a}")
    (step,) = propose({**files, "ci.env": "T=tests", "choose.py": "print('T=' + choice())"})["ci"].steps
    assert (step.paths, bool(step.guess), dict(step.env)["MODE"]) == (("." if guessed else "tests",), guessed, "a")


def test_a_steps_output_is_followed(propose):
    steps = "[{id: pick, run: echo dir=slow >> $GITHUB_OUTPUT}, {run: 'pytest tests/${{ steps.pick.outputs.dir }}'}]"
    assert calls(propose(job(steps))) == ["tests/slow"]


def test_a_variable_that_github_sets_is_not_taken_for_unset(propose):
    lanes = propose(workflow('if [ -n "${GITHUB_BASE_REF:-}" ]; then pytest tests/unit; else pytest tests/slow; fi'))
    assert calls(lanes) == ["tests/slow", "tests/unit"]


def test_a_composite_action_does_not_get_the_jobs_defaults(propose):
    files = job("[{uses: ./action}]", "defaults: {run: {working-directory: tests/unit}}")
    action = {
        "action/action.yml": "runs: {steps: [{run: '${{ github.action_path }}/run.sh'}]}",
        "action/run.sh": "pytest",
    }
    assert calls(propose({**files, **action})) == [""]


def test_the_runner_may_be_an_object_from_the_matrix(propose):
    keys = "runs-on: ${{ matrix.r }}\n    strategy: {matrix: {r: [{group: big, labels: [nvidia]}]}}"
    assert propose(job("[{run: pytest}]", keys))["ci"].steps[0].world.devices == (Device("cuda"),)


def test_a_checkout_into_a_folder_whose_name_is_not_known(propose):
    folder = "'${{ github.repository }}'"
    checkout = f"{{uses: actions/checkout@v4, with: {{path: {folder}}}}}"
    steps = f"[{checkout}, {{run: pytest tests, working-directory: {folder}}}]"
    assert (calls(propose(job(steps))), propose.listed) == (["tests"], [])


def test_checkouts_into_folders(propose):
    lanes = propose(job("""
      - {uses: actions/checkout@v4, with: {path: main}}
      - {uses: actions/checkout@v4, with: {repository: someone/other, path: other}}
      - {run: pytest main/tests/unit}
      - {run: pytest tests/slow, working-directory: main}
      - {run: cd other && pytest tests}
    """))  # fmt: skip
    assert (calls(lanes), propose.listed) == (["tests/slow", "tests/unit"], [])


@pytest.mark.parametrize(
    ("step", "guessed"),
    [
        ("{uses: someone/pytest-action@v1}", True),
        ("{uses: someone/publish-test-results@v1}", False),
        ("{shell: python, run: 'import pytest; pytest.main()'}", True),
    ],
)
def test_a_step_that_may_run_tests_unseen_is_a_guess(propose, step, guessed):
    assert [bool(lane.steps[0].guess) for lane in propose(job(f"[{step}]")).values()] == [True] * guessed


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("src/**.py", ["src/a.py", "src/deep/er/a.py"]),
        ("**.py", ["a.py", "src/a.py"]),
        ("src/lib**.c", ["src/lib.c", "src/liba.c", "src/libs/deep/a.c"]),
        ("src**", ["src/a.py", "srcs/deep/a.py"]),
    ],
)
def test_path_filters_match_what_they_match_for_github(propose, pattern, paths):
    lane = propose(workflow("pytest", f"{{pull_request: {{paths: ['{pattern}', '!docs/**']}}}}"))["ci"]
    assert list(GitIgnoreSpec.from_lines(lane.when_changed).match_files([*paths, "docs/a.md"])) == paths


@pytest.mark.parametrize("on", ["{pull_request: {paths: ['*.jsx?']}}", "{pull_request: {paths: [a]}, merge_group: }"])
def test_a_filter_that_may_not_hold_is_left_out(propose, on):
    assert propose(workflow("pytest", on))["ci"].when_changed == ()
