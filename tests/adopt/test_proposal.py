"""From CI files to the lanes that init proposes."""

import pytest

from proposals import WORKFLOW, calls, summary, workflow
from testgen.model import Device


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest -n auto --cov tests -vvs --junitxml=a.xml -r a --splits 4 --group $N -o log_cli=1", {}),
        (
            "python -m pytest ./tests/ -m 'not  slow' -svk a",
            {"paths": ("tests",), "select": "not slow", "keyword": "a"},
        ),
        ("pytest --ignore tests/slow --ignore=gone tests", {"paths": ("tests",), "ignore": ("tests/slow",)}),
        ("pytest tests/slow/test_b.py --ignore tests/slow", {"paths": ("tests/slow/test_b.py",)}),
        ("cd tests && pytest --ignore slow", {"paths": ("tests",), "ignore": ("tests/slow",)}),
        (
            "pytest --runslow tests/slow --data data",
            {"paths": ("tests/slow",), "args": ("--runslow", "--data", "data")},
        ),
        ("pytest --deselect tests/unit/test_a.py::t", {"args": ("--deselect=tests/unit/test_a.py::t",)}),
        ("pytest --pyargs tests.unit", {"paths": ("tests/unit",)}),
        ("PYTEST_ADDOPTS='-m gpu' MODE='é \"q\"' API_TOKEN=x pytest", {"select": "gpu", "env": (("MODE", 'é "q"'),)}),
        ("pytest --version; pytest --collect-only tests; pytest tests/unit", {"paths": ("tests/unit",)}),
    ],
)
def test_a_call_is_translated(propose, command, expected):
    (step,) = propose(workflow(command))["ci"].steps
    assert (summary(step), propose.listed) == (expected, [])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest tests/${{ vars.folder }} -m fast", {"paths": ("tests",), "select": "fast"}),
        ("pytest tests/unit $(python choose.py)", {"paths": ("tests/unit", ".")}),
        ('pytest tests -m "$MARKS" --ignore tests/$SKIP', {"paths": ("tests",)}),
        ("pytest tests/generated", {"paths": ("tests",)}),
        ("cd $SOMEWHERE; pytest unit", {"paths": (".",)}),
        ("pytest -c other.ini tests -m 'a b'", {"paths": ("tests",)}),
        ("make test", {"paths": (".",)}),
    ],
)
def test_what_is_unknown_widens_the_selection_and_is_listed(propose, command, expected):
    (step,) = propose(workflow(command))["ci"].steps
    assert summary(step) == expected
    assert step.guess.startswith(f"{WORKFLOW}:7: ")
    line, *_ = propose.listed
    assert line.startswith(f"{WORKFLOW}:7: ")


def test_an_unknown_expression_does_not_inherit_that_of_addopts(propose):
    lanes = propose({**workflow('pytest -m "$MARKS"'), "pytest.ini": "[pytest]\naddopts = -m fast"})
    assert summary(lanes["ci"].steps[0]) == {"args": ("-m", "")}


def test_the_test_command_of_cibuildwheel(propose):
    job = "on: release\njobs: {wheels: {steps: [{uses: pypa/cibuildwheel@v3}]}}"
    lanes = propose({WORKFLOW: job, "pyproject.toml": "tool.cibuildwheel.test-command = 'pytest {project}/tests/unit'"})
    assert lanes["ci"].steps[0].paths == ("tests/unit",)


def test_scripts_gate_if_another_service_names_them(propose):
    lanes = propose({
        "Jenkinsfile": 'sh "./ci/gpu.sh"\nsh "pytest somewhere"',
        "ci/gpu.sh": "source ci/common.sh; run -m gpu",
        "ci/common.sh": 'run() { pytest "$@"; }',
        "ci/local.sh": "pytest tests/unit",
        "ci/build.sh": "make check",
    })  # fmt: skip
    assert {name: lane.gating for name, lane in lanes.items()} == {"Jenkinsfile": True, "gpu": True, "local": False}
    assert "no CI file was seen to call" in lanes["local"].steps[0].guess
    assert propose.listed == [
        'Jenkinsfile:2: this CI service\'s files are not read: sh "pytest somewhere"',
        "ci/build.sh:1: the makefile is not in the repository: make check",
        "ci/local.sh",
    ]


def test_a_call_that_no_job_reaches_is_listed(propose):
    lanes = propose(workflow('[ -n "${KEY:-}" ] || exit 1\npytest tests/unit\n[ "${ALL:-}" = 1 ] && pytest tests'))
    assert [step.paths for step in lanes["ci"].steps] == [("tests/unit",)]
    assert propose.listed == [f"{WORKFLOW}:9: no job was seen to reach this call: pytest tests"]


def test_a_variable_that_is_set_under_an_unknown_condition_is_unknown(propose):
    steps = (
        """[{run: 'if probe; then echo M=a >> $GITHUB_ENV; else echo M=b >> $GITHUB_ENV; fi'}, {run: pytest -m $M}]"""
    )
    assert propose({WORKFLOW: f"on: push\njobs:\n  a:\n    steps: {steps}"})["ci"].steps[0].select == ""


def test_files_as_windows_saves_them(propose):
    text = workflow("pytest `\n  tests\\unit", job="runs-on: windows-latest")[WORKFLOW]
    lanes = propose({WORKFLOW: text.replace("\n", "\r\n").encode("utf-8-sig")})
    assert lanes["ci"].steps[0].paths == ("tests/unit",)


@pytest.mark.parametrize("path", [WORKFLOW, ".gitlab-ci.yml"])
@pytest.mark.parametrize(
    "text", ["jobs: [", "a: \0", "a: !!python/object:os.system x", "- " * 2000, "#" * 1_000_001], ids=len
)
def test_a_file_that_cannot_be_read_is_listed_and_may_run_anything(propose, path, text):
    (lane,) = propose({path: text}).values()
    assert lane.steps[0].paths == (".",)
    assert propose.listed[0].startswith(f"{path}:1: the file is ")


@pytest.mark.parametrize("setting", ["JAX_NUM_CPU_DEVICES=4", "XLA_FLAGS=--xla_force_host_platform_device_count=4"])
def test_virtual_cpus_are_devices(propose, setting):
    [lane] = propose(workflow(f"{setting} pytest")).values()
    assert lane.steps[0].world.devices == (Device("cpu", 4),)


def matrix_job(axes, command="pytest", env="{}"):
    job = f"{{strategy: {{matrix: {axes}}}, env: {env}, steps: [{{run: '{command}'}}]}}"
    return {WORKFLOW: f"on: pull_request\njobs:\n  test: {job}"}


def test_jobs_that_differ_only_in_what_nothing_reads_are_one_lane(propose):
    env = "{WHEEL: '${{ matrix.wheel }}', FOR_A_LIBRARY: 1, FOR_THE_SCRIPT: 1}"
    (lane,) = propose(matrix_job("{wheel: [a, b]}", "echo $FOR_THE_SCRIPT; pytest", env)).values()
    assert lane.steps[0].env == (("FOR_A_LIBRARY", "1"),)


@pytest.mark.parametrize("reader", ['"MYLIB_X64"', '"mylib_x64".upper()', 'f"MYLIB_{name}"'])
def test_a_variable_that_code_names_keeps_lanes_apart(propose, reader):
    lanes = propose({**matrix_job("{x: [0, 1]}", env="{MYLIB_X64: '${{ matrix.x }}'}"), "lib.py": reader})
    assert [dict(lane.steps[0].env)["MYLIB_X64"] for lane in lanes.values()] == ["0", "1"]
    assert propose.text.count("[lanes.") == 1


def test_a_matrix_keeps_the_axes_of_its_job(propose):
    files = matrix_job(
        "{dir: [unit, slow], be: [jax, torch]}", "pytest tests/${{ matrix.dir }}", "{BACKEND: '${{ matrix.be }}'}"
    )
    assert list(propose(files)) == ["ci-unit-jax", "ci-unit-torch", "ci-slow-jax", "ci-slow-torch"]
    assert 'paths = ["tests/{dir}"]' in propose.text


def test_very_many_jobs_get_a_lane_for_each_machine(propose):
    tests = {f"tests/test_{number}.py": "" for number in range(120)}
    steps = [
        f"- {{command: pytest {path}, agents: {{queue: {'gpu' if n % 2 else 'cpu'}}}}}" for n, path in enumerate(tests)
    ]
    lanes = propose({**tests, ".buildkite/pipeline.yml": "\n".join(steps)})
    assert {name: len(lane.steps[0].paths) for name, lane in lanes.items()} == {"cpu": 60, "1-gpu": 60}


@pytest.mark.parametrize(("visible", "count"), [("", 0), ("-1", 0), ("0,1", 2), ("1,-1,2", 1), ("$ANY", 4)])
def test_a_job_has_only_the_gpus_that_it_lets_itself_see(propose, visible, count):
    (lane,) = propose(workflow(f"CUDA_VISIBLE_DEVICES={visible} pytest", job="runs-on: linux-4gpu")).values()
    assert lane.steps[0].world.count_of("gpu") == count


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("bazel build --nobuild //tests/...; bazel analyze-profile tests; bazel test --nobuild //...", []),
        ("bazel --batch test --config=x //tests/unit/... //tests/unit:a -- -//tests/slow:b", ["tests/unit"]),
        ("bazelisk coverage $TARGETS", ["."]),
    ],
)
def test_only_bazel_commands_that_test_get_a_step(propose, command, expected):
    assert calls(propose(workflow(command))) == expected


@pytest.mark.parametrize(
    ("text", "guesses"),
    [
        ("def test_c(): ...", []),
        ("def test_c(): ...\nif __name__ == '__main__': sys.exit(pytest.main([__file__]))", [False]),
        ("class TestC(TestCase): ...\nif __name__ == '__main__': unittest.main()", [False]),
        ("def test_c(): ...\nif __name__ == '__main__': unittest.main()", [True]),
        ("def test_c(): ...\ndef test_d(): ...\ntest_c()", [True]),
        ("def test_c(): ...\nif __name__ == '__main__':\n    test_c()", [False]),
    ],
)
def test_a_test_file_that_is_run_as_a_script(propose, text, guesses):
    lanes = propose({**workflow("python tests/test_c.py"), "tests/test_c.py": text})
    assert [bool(step.guess) for lane in lanes.values() for step in lane.steps] == guesses
    assert bool(propose.listed) == (guesses != [False])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("docker run --rm -v $PWD/tests:/w -w /w image pytest unit /w/slow", {"paths": ("tests/unit", "tests/slow")}),
        ("docker run -it -e MODE -eBACKEND=x $IMAGE pytest", {"env": (("BACKEND", "x"), ("MODE", "a"))}),
        ("docker run --env-file ci.env --entrypoint bash image -c 'pytest -m $M'", {"select": "b"}),
        (
            "docker run -d -e M=c image; docker exec -w /app/tests name sh -c 'pytest -m $M'",
            {"paths": ("tests",), "select": "c"},
        ),
    ],
)
def test_a_container_gets_only_what_its_options_give_it(propose, command, expected):
    job = "env: {MODE: a, PYTEST_ADDOPTS: -k never}"
    (lane,) = propose({**workflow(command, job=job), "ci.env": "# a comment\nM=b\n"}).values()
    assert (summary(lane.steps[0]), propose.listed) == (expected, [])
