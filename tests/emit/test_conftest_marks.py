from generated_project import command, generate, outcomes

TESTS = """
    import pytest
    import torch

    def test_unguarded():
        torch.zeros(1, device="cuda")

    @pytest.mark.parametrize("device", ["cpu", "cuda"])
    def test_device(device):
        torch.zeros(1, device=device)

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="its own guard")
    def test_unselected():
        torch.zeros(1, device="cuda")
"""
LANES = 'lanes = { cpu.select = "not gpu", gpu = { select = "gpu", gpus = 1 } }\n'
OPT_IN = LANES + "conftest.inferred-marks = true"


def project(repo, configuration):
    # The stand-in lies outside the project, so that the analysis takes the name for the real package.
    (repo.root.parent / "torch.py").write_text("class cuda:\n    is_available = bool\ndef zeros(size, device): pass")
    generate(repo, configuration, {"test_a.py": TESTS})
    return lambda *args: outcomes(repo, "-o", f"pythonpath={repo.root.parent}", *args)


def test_nothing_is_inferred_unasked(repo):
    assert project(repo, LANES)("-m", "gpu") == {}
    assert command(repo, "lint")[0] == 1


def test_inferred_marks_guard_and_select_and_satisfy_lint(repo):
    assert project(repo, OPT_IN)("-m", "gpu") == {
        "test_unguarded": "skipped: needs a cuda device",
        "test_device[cuda]": "skipped: needs a cuda device",
        "test_unselected": "skipped: its own guard",
    }
    assert command(repo, "emit-conftest", "--check")[0] == 0
    status, out, _ = command(repo, "lint")
    assert status == 0, out


def test_a_mark_goes_when_its_need_or_the_key_does(repo):
    project(repo, OPT_IN)
    marks = repo.root / "_testgen_marks.py"
    repo.write({"test_a.py": TESTS.replace('device="cuda"', 'device="cpu"', 1)})
    assert command(repo, "emit-conftest", "--check")[0] == 1
    generate(repo)
    assert "test_unguarded" not in marks.read_text()
    assert "test_device[cuda]" in marks.read_text()
    generate(repo, LANES)
    assert not marks.exists()
