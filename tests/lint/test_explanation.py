import pytest

MODULE = """
    import somewhere

    @pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_cuda])])
    def test_a(device):
        torch.ones(1, device=device)

    @pytest.mark.skipif(not somewhere.built(), reason="not built")
    def test_b():
        pass
"""


def explain(project, *args):
    status, out, err = project.testgen("explain", *args)
    assert status == 0, err
    return out


def test_a_test_with_its_cases_marks_and_lanes(project):
    head, cpu, cuda = explain(project.module(MODULE).lanes(), "test_a.py::test_a").split("\n\n")
    assert head == "test_a.py::test_a\n  defined at test_a.py:9\n  need: required"
    assert "case test_a[cpu]\n    need: none\n" in cpu
    assert "lane cpu: runs\n    lane gpu: deselected by -m 'gpu'" in cpu
    assert "need: required (a cuda device)\n      test_a.py:" in cuda
    assert "marks: gpu, parametrize, skipif\n" in cuda
    assert "lane gpu: runs" in cuda


def test_one_case_in_assumed_lanes(project):
    out = explain(project.module(MODULE), "test_a.py::test_a[cuda]")
    assert "[cpu]" not in out
    assert "assumed lane cpu: skips: needs CUDA" in out


def test_the_fact_that_it_names_decides_the_lane(project):
    out = explain(project.module(MODULE).lanes(), "test_a.py::test_b")
    assert "lane cpu: undecided" in out
    fact = out.partition("would decide it: ")[2].splitlines()[0]
    assert "lane cpu: runs" in explain(project.lanes(f"facts = {{ '{fact}' = true }}"), "test_a.py::test_b")


def test_the_shard_is_the_one_in_which_pytest_runs_it(project):
    project.write({f"test_{name}.py": f"def test_{name}(): pass\n" for name in "abc"})
    assert project.testgen("emit-manifest", "--shards", 3, "-o", "plan.json").status == 0
    shard = explain(project, "test_b.py", "--manifest", "plan.json").partition("shard in all: ")[2][0]
    ran = project.repo.pytest("-v", "--testgen-manifest=plan.json", f"--testgen-shard={shard}")
    assert "test_b.py::test_b PASSED" in ran.stdout


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("target-lop", "is neither a rule nor a node id; did you mean 'target-loop'?"),
        ("test_a.py::test_bb", "no such test; did you mean 'test_a.py::test_b'?"),
        ("test_a.py::test_a[cud]", "no such test; did you mean 'test_a.py::test_a[cuda]'?"),
        ("test_z.py::test_a", "no such file or folder"),
    ],
)
def test_a_subject_that_does_not_exist(project, subject, message):
    status, _, err = project.module(MODULE).testgen("explain", subject)
    assert status == 2
    assert message in err
