"""Which GPU rule speaks, and where all must stay silent."""

import json

import pytest

USE = 'torch.ones(1, device="cuda")'
ROLES = f"""
    def test_neither():
        {USE}

    @needs_cuda
    def test_guard_only():
        {USE}

    @pytest.mark.gpu
    def test_mark_only():
        {USE}

    @pytest.mark.gpu
    @needs_cuda
    def test_both():
        {USE}

    def test_adapts():
        torch.ones(1, device="cuda" if torch.cuda.is_available() else "cpu")
"""
SPLIT = [
    "unmarked-gpu-test test_neither",
    "gpu-test-never-runs test_guard_only",
    "unguarded-gpu-test test_mark_only",
    "gpu-case-never-runs test_adapts",
]


def test_with_no_lanes_only_a_guard_is_asked_for(project):
    assert project.module(ROLES).found() == ["unmarked-gpu-test test_neither", "unmarked-gpu-test test_mark_only"]


def test_each_missing_role_has_one_rule(project):
    assert project.module(ROLES).found("--gpu-select", "gpu") == SPLIT
    assert project.lanes().found() == SPLIT


def test_the_flags_replace_configured_lanes(project):
    found = project.module(ROLES).lanes().found("--gpu-select", "gpu", "--cpu-select", "")
    assert "unmarked-gpu-test test_mark_only" in found


def test_a_finding_names_the_missing_role_and_the_repositorys_spelling(project):
    neither, guard_only, mark_only, _ = project.module(ROLES).lanes().report()["findings"]
    assert neither["message"].endswith("lane 'cpu' would run it: it has no guard and no selecting mark")
    assert "add @pytest.mark.gpu and @needs_cuda, as 2 other tests here do" in neither["help"]
    assert "needs_cuda" not in guard_only["help"]
    assert "mark.gpu" not in mark_only["help"]


def test_only_the_gpu_cases_are_named_and_the_evidence_reaches_the_helper(project):
    project.write({"support.py": "import torch\n\ndef make(device):\n    return torch.ones(1, device=device)\n"})
    project.module("""
        from support import make

        @pytest.mark.parametrize("device", ["cpu", "cuda"])
        def test_make(device):
            make(device)
    """)
    [finding] = project.report()["findings"]
    assert (finding["line"], finding["column"], finding["cases"]) == (9, 1, ["test_a.py::test_make[cuda]"])
    assert (finding["evidence"][-1]["path"], finding["evidence"][-1]["line"]) == ("support.py", 4)


def test_a_mark_that_nothing_uses_counts_with_a_note(project):
    status, out, err = project.module(ROLES).testgen("lint", "--gpu-select", "cuda")
    assert status == 1
    assert "error[gpu-test-never-runs] test_both" in out
    assert "the mark 'cuda' is not in pytest's `markers`" in err
    assert not project.testgen("lint", "--gpu-select", "gpu").err


def test_a_skip_on_an_unknown_condition_may_keep_it_from_failing(project):
    project.module(f"""
        import somewhere

        @pytest.mark.skipif(not somewhere.built(), reason="not built")
        def test_unmarked():
            {USE}

        @pytest.mark.gpu
        @pytest.mark.skipif(not somewhere.built(), reason="not built")
        def test_marked():
            {USE}
    """)
    assert project.found("--gpu-select", "gpu") == ["gpu-test-never-runs test_unmarked"]


@pytest.mark.parametrize(
    "source",
    [
        f"if not torch.cuda.is_available():\n    pytest.skip('', allow_module_level=True)\ndef test_a():\n    {USE}",
        f"def test_a():\n    torch.manual_seed(0)\n    if not torch.cuda.is_available():\n        return\n    {USE}",
        f"import other\n@pytest.mark.skipif(not other.has_gpu(), reason='')\ndef test_a():\n    {USE}",
    ],
    ids=["module-skip", "return-after-set-up", "unknown-probe"],
)
def test_any_guard_needs_a_selecting_mark(project, source):
    assert project.module(source).found() == []
    assert project.found("--gpu-select", "gpu") == ["gpu-test-never-runs test_a"]
    assert project.module(source.replace("def test", "@pytest.mark.gpu\ndef test")).found("--gpu-select", "gpu") == []


@pytest.mark.parametrize(
    "source",
    [
        pytest.param('def test_a():\n    assert torch.device("cuda").type == "cuda"', id="named"),
        pytest.param(f"def test_a():\n    with pytest.raises(AssertionError):\n        {USE}", id="expected"),
        pytest.param(f"def test_a():\n    try:\n        {USE}\n    except Exception:\n        pass", id="caught"),
        pytest.param(f"@pytest.mark.skip\ndef test_a():\n    {USE}", id="always-skipped"),
        pytest.param(f"@pytest.mark.xfail\ndef test_a():\n    {USE}", id="xfail"),
        pytest.param(
            f"@pytest.mark.xfail(not torch.cuda.is_available(), reason='')\ndef test_a():\n    {USE}", id="xfail-guard"
        ),
        pytest.param(f"import other\ndef test_a():\n    if other.flag():\n        {USE}", id="unknown-branch"),
        pytest.param(f"def test_a():\n    pass\nif __name__ == '__main__':\n    {USE}", id="main"),
        pytest.param(f"def _helper():\n    {USE}\ndef test_a():\n    pass", id="uncalled"),
        pytest.param(f"pytestmark = needs_cuda\ndef test_a():\n    {USE}", id="module-guard"),
        pytest.param("def test_a():\n    torch.cuda.empty_cache()", id="housekeeping"),
    ],
)
def test_silent(project, source):
    assert project.module(source).found() == []


def test_an_xfail_that_does_not_apply_hides_nothing(project):
    project.module(f"@pytest.mark.xfail(torch.cuda.is_available(), reason='')\ndef test_a():\n    {USE}")
    assert project.found() == ["unmarked-gpu-test test_a"]


def test_unguarded_is_silent_where_plain_pytest_deselects_it(project):
    project.write({"pytest.ini": "[pytest]\naddopts = -m 'not gpu'\n"})
    assert project.module(f"@pytest.mark.gpu\ndef test_a():\n    {USE}").lanes().found() == []


def test_hardware_that_no_lane_has_is_not_a_missing_mark(project):
    project.module(f"@needs_cuda\ndef test_a():\n    {USE}")
    project.write({"testgen.toml": '[lanes.cpu]\n[lanes.mac]\nselect = "gpu"\ndevices = [{ kind = "metal" }]\n'})
    assert project.found() == ["test-never-runs test_a"]


def test_a_gpu_lane_that_selects_by_folder(project):
    project.write({"testgen.toml": '[lanes.cpu]\n[lanes.gpu]\npaths = ["gpu"]\ngpus = 1\n'})
    project.module(f"@needs_cuda\ndef test_in():\n    {USE}", "gpu/test_in.py")
    project.module(f"@needs_cuda\ndef test_out():\n    {USE}")
    [finding] = project.report()["findings"]
    assert (finding["rule"], finding["test"]) == ("gpu-test-never-runs", "test_a.py::test_out")
    assert "move the test" in finding["help"]


def test_wrong_kind_and_count(project):
    project.module(f"""
        @pytest.mark.skipif(not torch.backends.mps.is_available(), reason="")
        def test_kind():
            {USE}

        @needs_cuda
        def test_count():
            torch.ones(1, device="cuda:1")

        @pytest.mark.skipif(torch.cuda.device_count() < 4, reason="")
        def test_asks_for_more():
            torch.ones(1, device="cuda:1")

        @pytest.mark.skipif(not torch.backends.mps.is_available(), reason="")
        def test_right_kind():
            torch.ones(1, device="mps")
    """)
    kind, count = project.report()["findings"]
    assert kind["rule"] == count["rule"] == "wrong-gpu-requirement"
    assert kind["message"] == "test_kind uses a cuda device, but its guard asks for another kind"
    assert count["message"] == "test_count uses 2 cuda devices, but its guard asks for only one"


def test_a_lane_with_too_few_gpus(project):
    project.module('@pytest.mark.gpu\ndef test_a():\n    torch.ones(1, device="cuda:2")').lanes()
    [finding] = project.report("--select", "wrong-gpu-requirement")["findings"]
    assert finding["message"] == "test_a uses 3 cuda devices, but lane 'gpu' would run it with 2 GPUs"


def test_an_unneeded_mark(project):
    project.lanes().module(f"""
        @pytest.mark.gpu
        def test_marked():
            pass

        @pytest.mark.gpu
        @pytest.mark.parametrize("device", ["cpu", "cuda"])
        def test_one_case_needs_it(device):
            torch.ones(1, device=device)

        @pytest.mark.gpu
        @needs_cuda
        def test_needs_it():
            {USE}
    """)
    assert project.found("--select", "gpu-mark-unneeded") == ["gpu-mark-unneeded test_marked"]


def test_a_unittest_suite_with_no_gpu_has_no_finding(project):
    project.write(
        {
            "test_store.py": """
                import os
                import sys
                import unittest
                from unittest import mock

                class Shelf:
                    def to(self, place):
                        return place

                    def cuda(self):
                        return "a barracuda"

                class Checks:
                    def _test_round_trip(self, target):
                        self.assertEqual(self.shelf.to(target), target)

                    def test_round_trip(self):
                        for target in ("disk", "memory"):
                            with self.subTest(target):
                                self._test_round_trip(target)

                class ShelfTest(Checks, unittest.TestCase):
                    def setUp(self):
                        self.shelf = Shelf()

                    def test_words_that_sound_like_devices(self):
                        self.assertIn("cuda", self.shelf.cuda())
                        self.assertEqual(self.shelf.to("cuda"), dict(device="cuda")["device"])

                    @unittest.skipIf(sys.platform == "win32", "needs a POSIX device file")
                    def test_null_device(self):
                        self.assertTrue(os.path.exists(os.devnull))

                    @mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES="")
                    def test_environment(self):
                        self.assertEqual(os.environ["CUDA_VISIBLE_DEVICES"], "")
            """
        }
    )
    assert project.repo.pytest().returncode == 0
    for lanes in ([], ["--gpu-select", "gpu"]):
        report = project.report("--select", "all", "--strict", *lanes)
        assert (report["findings"], report["summary"]) == ([], {"files": 1, "tests": 4, "unknown": 0})


OPT_IN = f"""
    import os

    slow = pytest.mark.skipif(os.environ.get("RUN_SLOW") != "1", reason="slow")

    @slow
    def test_unguarded():
        {USE}

    @slow
    @needs_cuda
    def test_guarded():
        {USE}

    @pytest.mark.skipif(not os.environ.get("RUN_GPU_TESTS"), reason="only on request")
    def test_switch_is_the_guard():
        {USE}
"""


def test_without_lanes_a_switch_that_is_not_about_gpus_is_no_guard(project):
    [finding] = project.module(OPT_IN).report()["findings"]
    assert (finding["rule"], finding["test"]) == ("unmarked-gpu-test", "test_a.py::test_unguarded")
    assert "when RUN_SLOW is set" in finding["message"]
    assert project.testgen("lint", "--fix").status == 0


def test_with_lanes_their_variables_decide_whether_an_opt_in_test_runs(project):
    lanes = '[lanes.cpu]\n\n[lanes.gpu]\ngpus = 1\nenv = {RUN_SLOW = "1", RUN_GPU_TESTS = "1"}\n'
    assert project.module(OPT_IN).write({"testgen.toml": lanes}).found() == []


def test_an_id_that_exists_only_with_one_gpu_is_decided(project):
    source = """
        DEVICES = [torch.device("cpu"), *(torch.device("cuda", n) for n in range(min(torch.cuda.device_count(), 2)))]

        @pytest.mark.parametrize("kind, device", [(kind, device) for kind in "ab" for device in DEVICES])
        def test_a(kind, device):
            torch.ones(1, device=device)
    """
    report = project.module(source).report()
    assert (report["findings"], report["summary"]["unknown"]) == ([], 0)


def test_a_lane_that_selects_a_mark_in_another_letter_case_is_refused(project):
    result = project.module(ROLES).write({"testgen.toml": '[lanes.gpu]\nselect = "GPU"\n'}).testgen("lint")
    assert result.status == 2
    assert "lanes.gpu.select: no test has the mark 'GPU', and letter case counts; did you mean 'gpu'?" in result.err


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ('args = ["--deselect=test_a.py::test_a"]', "is deselected by --deselect test_a.py::test_a in lane 'gpu'"),
        ('keyword = "not test_a"', "is deselected by -k 'not test_a' in lane 'gpu'"),
        ('paths = ["test_b.py"]', "is outside the paths of lane 'gpu'"),
        ('select = "not slow"', "is deselected by -m 'not slow' in lane 'gpu'"),
        ('select = "gpu"', "has no mark that selects it for lane 'gpu'"),
    ],
)
def test_a_finding_names_what_drops_the_test(project, keys, reason):
    project.write({"testgen.toml": f"[lanes.cpu]\n[lanes.gpu]\ngpus = 1\n{keys}", "test_b.py": "def test_b(): pass"})
    project.module("@pytest.mark.slow\n@needs_cuda\ndef test_a():\n    torch.ones(1).cuda()\n")
    (finding,) = project.report("--select", "gpu-test-never-runs")["findings"]
    assert finding["message"].endswith(reason)


@pytest.mark.parametrize(("capability", "is_reported"), [("8.6", True), ("8.9", False), ("10.0", False)])
def test_a_card_that_is_too_old(project, capability, is_reported):
    project.write({"testgen.toml": f"lanes.gpu.devices = [{{ kind = 'cuda', capability = '{capability}' }}]"})
    project.module("""
        @needs_cuda
        def test_a():
            torch._scaled_mm(torch.ones(1).cuda())

        def test_on_the_cpu():
            torch._scaled_mm(torch.ones(1))
    """)
    assert project.found() == ["wrong-gpu-requirement test_a"] * is_reported
    tests = json.loads(project.testgen("collect", "--format", "json").out)["tests"]
    assert [test["cases"][0]["requires"] for test in tests] == [{"kind": "cuda", "count": 1, "capability": "8.9"}, None]


def test_a_build_probe_is_no_guard(project):
    guard = "@pytest.mark.skipif(not torch.distributed.is_nccl_available(), reason='needs NCCL')"
    (found,) = project.module(f"{guard}\ndef test_a():\n    torch.ones(1).cuda()\n").report("--strict")["undecided"]
    assert found["reason"] == "it needs a GPU, and torch.distributed.is_nccl_available can be true without one"


def test_a_gpu_path_is_reported_where_its_use_is_shown(project):
    library = """
import torch

def fit():
    if torch.cuda.is_available():
        torch.ones(1).cuda()

def load(data):
    if data.is_large() and torch.cuda.is_available():
        return torch.device("cuda"), torch.ones(1).cuda()
"""
    project.write({"lib/__init__.py": library})
    project.module("""
        import lib

        @pytest.mark.gpu
        @needs_cuda
        def test_marked():
            torch.ones(1).cuda()

        def test_in_the_test():
            if torch.cuda.is_available():
                torch.ones(1).cuda()

        def test_somewhere_in_the_library():
            lib.fit()

        def test_on_an_unknown_condition(data):
            lib.load(data)
    """)
    assert project.found("--gpu-select", "gpu") == ["gpu-case-never-runs test_in_the_test"]


def test_a_guard_that_the_root_conftest_adds_selects_its_test(project):
    hook = "def pytest_collection_modifyitems(items):\n    items[0].add_marker('requires_cuda')\n"
    project.write({"conftest.py": hook}).module("def test_a(): pass").lanes()
    assert project.testgen("emit-conftest").status == 0
    assert project.found() == []
