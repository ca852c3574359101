"""What is known and what is not. tests/cli/test_lanes_against_pytest.py compares known answers with pytest's."""

import pytest

from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import assumed_lanes
from testgen.config.settings import load_settings
from testgen.model import Behaviour, Case, Mark, Outcome, Test

TEST = "tests/test_a.py::test_a"
OPEN = Behaviour(marks=(Mark("gpu"),), open_marks=True)
DEVICE = Behaviour(marks=(Mark("device", kwargs=(("kind", "cuda"), ("count", ...))),))


@pytest.fixture
def judge(repo):
    def judge(keys, behaviour, case_id):
        repo.write({"testgen.toml": f"[lanes.a]\n{keys}", "tests/test_a.py": ""})
        settings = load_settings(repo.root)
        (step,) = settings.lanes[0].steps
        case = Case(case_id, {step.world: behaviour} if behaviour else {})
        return Selection(settings, step).verdict(Test(TEST, 1, (case,)), case).status

    return judge


@pytest.mark.parametrize(
    ("keys", "behaviour", "status"),
    [
        ("select = 'gpu'", OPEN, Status.RUNS),
        ("select = 'not gpu'", OPEN, Status.DESELECTED),
        ("select = 'slow'", OPEN, Status.UNDECIDED),
        ("keyword = 'slow'", OPEN, Status.UNDECIDED),
        ("select = 'slow'", OPEN._replace(outcome=Outcome.SKIPS), Status.SKIPS),
        ("select = 'slow'", OPEN._replace(outcome=Outcome.FAILS), Status.UNDECIDED),
        ("select = 'device(kind=\"cuda\")'", DEVICE, Status.RUNS),
        ("select = 'device(kind=\"rocm\", count=2)'", DEVICE, Status.DESELECTED),
        ("select = 'device(count=2)'", DEVICE, Status.UNDECIDED),
        ("", Behaviour(outcome=Outcome.UNKNOWN), Status.UNDECIDED),
        ("", None, Status.ABSENT),
    ],
)
def test_open_marks_and_outcomes(judge, keys, behaviour, status):
    assert judge(keys, behaviour, TEST) is status


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("keyword = 'test_a'", Status.RUNS),
        ("keyword = 'cuda'", Status.UNDECIDED),
        (f"paths = '{TEST}'", Status.RUNS),
        (f"paths = '{TEST}[cuda]'", Status.UNDECIDED),
        (f"paths = '{TEST}b[cuda]'", Status.DESELECTED),
        (f"ignore = '{TEST}[cuda]'", Status.UNDECIDED),
        (f"args = ['--deselect', '{TEST}[cu']", Status.UNDECIDED),
        (f"args = ['--deselect', '{TEST}']", Status.DESELECTED),
    ],
)
def test_an_unknown_id(judge, keys, status):
    assert judge(keys, Behaviour(), None) is status


@pytest.mark.parametrize(("cpu_select", "selected"), [(None, [False, True]), ("", [True, True])])
def test_addopts_binds_only_the_assumed_lane_without_a_gpu(repo, cpu_select, selected):
    settings = load_settings(repo.write({"pytest.ini": "[pytest]\naddopts = -m 'not gpu'\ntestpaths = ."}).root)
    steps = [lane.steps[0] for lane in assumed_lanes(settings.base, None, cpu_select)]
    case = Case(TEST, {step.world: Behaviour(marks=(Mark("gpu"),)) for step in steps})
    assert [Selection(settings, step).selects(Test(TEST, 1, (case,)), case) for step in steps] == selected
