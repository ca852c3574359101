import textwrap

import pytest

from testgen.project.workers import run_tasks

USE = "torch.ones(1).cuda()"
DEFAULT = '@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a cuda device")'
EXAMPLE = f"@pytest.mark.gpu\n@needs_cuda\ndef test_example():\n    {USE}\n\n"
SUPPORT = """
    import pytest
    import torch

    def requires_gpus(count=1):
        def decorate(test):
            guard = pytest.mark.skipif(torch.cuda.device_count() < count, reason="too few GPUs")
            return pytest.mark.gpu(guard(test))
        return decorate
"""


def fixed(project, *args, name="test_a.py"):
    """The file after `--fix`, which must leave lint clean and a second `--fix` nothing to do."""
    status, out, err = project.testgen("lint", "--fix", *args)
    assert (status, out[:11]) == (0, "No findings"), out + err
    assert project.testgen("lint", "--diff", *args)[:2] == (0, "")
    return project.read(name).removeprefix(EXAMPLE)


def refusal(project, *args):
    before = (project.root / "test_a.py").read_bytes()
    err = project.testgen("lint", "--fix", *args).err
    assert (project.root / "test_a.py").read_bytes() == before
    return err


def test_only_the_missing_role_is_added_and_the_lanes_are_named(project):
    project.lanes().module(
        f"{EXAMPLE}@needs_cuda\ndef test_a():\n    {USE}\n@pytest.mark.gpu\ndef test_b():\n    {USE}\n"
    )
    assert project.testgen("lint", "--diff").err.splitlines() == [
        "would fix test_a.py::test_a: added @pytest.mark.gpu; enters lane 'gpu', leaves lane 'cpu'",
        "would fix test_a.py::test_b: added @needs_cuda; no lane changes",
        "testgen: would fix 2 tests in 1 file",
    ]
    assert fixed(project) == (
        f"@pytest.mark.gpu\n@needs_cuda\ndef test_a():\n    {USE}\n"
        f"@needs_cuda\n@pytest.mark.gpu\ndef test_b():\n    {USE}\n"
    )


def test_with_no_example_the_frameworks_own_probe_is_used(project):
    project.write({"test_a.py": '"""About."""\nimport torch as th\n\ndef test_a():\n    th.ones(1).to("cuda:1")\n'})
    assert fixed(project) == (
        '"""About."""\nimport torch as th\nimport pytest\n\n'
        '@pytest.mark.skipif(th.cuda.device_count() < 2, reason="needs 2 cuda devices")\n'
        'def test_a():\n    th.ones(1).to("cuda:1")\n'
    )


@pytest.mark.parametrize(
    "source",
    [
        "import torch\ndef test_a():\n    torch.ones(1, device='mps')",
        "import torch\ndef test_a():\n    torch.ones(1, device='xpu:1')",
        "import cupy as cp\ndef test_a():\n    cp.ones(1)",
        "import pytest\ncupy = pytest.importorskip('cupy')\ndef test_a():\n    cupy.ones(1)",
        "import jax\ndef test_a():\n    jax.device_put(1, jax.devices('gpu')[0])",
        "import jax\ndef test_a():\n    jax.device_put(1, jax.devices('tpu')[0])",
        "import tensorflow as tf\ndef test_a():\n    tf.config.experimental.get_memory_info('GPU:0')",
        "from numba import cuda\ndef test_a():\n    cuda.to_device([1])",
        "import tvm\ndef test_a():\n    tvm.runtime.tensor([1], tvm.vulkan())",
        "import tvm\ndef test_a():\n    tvm.runtime.tensor([1], tvm.cuda(1))",
    ],
)
def test_each_default_guard_is_understood(project, source):
    assert "@pytest.mark.skipif(" in fixed(project.write({"test_a.py": source}))


@pytest.mark.parametrize(
    ("example", "target", "statement"),
    [
        ("from tests.support import requires_gpus", "tests/test_a.py", "from tests.support import requires_gpus"),
        ("from .support import requires_gpus", "tests/test_a.py", "from .support import requires_gpus"),
        ("from .support import requires_gpus", "tests/deep/test_a.py", "from tests.support import requires_gpus"),
    ],
)
def test_the_spelling_and_its_import_are_learned_from_another_file(project, example, target, statement):
    examples = f"""
        {example}
        import torch

        @requires_gpus(2)
        def test_two():
            torch.ones(1, device="cuda:1")

        @requires_gpus(
            count=1,
        )  # the default
        def test_one():
            {USE}
    """
    project.lanes().write({"tests/__init__.py": "", "tests/deep/__init__.py": "", "tests/support.py": SUPPORT})
    project.write(
        {"tests/test_examples.py": examples, target: f"import torch\nclass TestA:\n\tdef test_a(self):\n\t\t{USE}\n"}
    )
    assert fixed(project, target, name=target) == (
        f"import torch\n{statement}\nclass TestA:\n"
        f"\t@requires_gpus(\n\t    count=1,\n\t)\n\tdef test_a(self):\n\t\t{USE}\n"
    )


def test_the_spelling_that_is_written_most_often_wins(project):
    family = f"{DEFAULT}\nclass TestMany:\n" + "".join(f"    def test_{n}(self): {USE}\n" for n in range(5))
    project.module(f"{EXAMPLE}{EXAMPLE.replace('test_example', 'test_other')}{family}def test_a():\n    {USE}\n")
    assert "@needs_cuda\ndef test_a():" in fixed(project)


def test_unittests_skip_is_not_copied_to_where_fixtures_would_run_first(project):
    guard = "@unittest.skipUnless(torch.cuda.is_available(), '')"
    example = f"import unittest\n{guard}\nclass Example(unittest.TestCase):\n    def test_it(self): {USE}\n"
    project.module(example, "test_example.py")
    assert DEFAULT in fixed(project.module(f"@pytest.fixture\ndef ones(): {USE}\ndef test_a(ones): pass\n"))


def test_a_case_that_may_pass_without_a_gpu_gets_no_guard(project):
    source = f"""
        import somewhere
        @pytest.mark.parametrize("size", [1, 2])
        def test_a(size):
            if size == 2 and somewhere.is_small():
                return
            {USE}
    """
    assert f"[pytest.param(1, marks={DEFAULT[1:]}), 2]" in fixed(project.module(source))


def test_a_name_that_means_something_else_here_is_not_used(project):
    project.module(EXAMPLE, "test_example.py")
    project.write({"test_a.py": f"import pytest\nimport torch\nneeds_cuda = True\ndef test_a():\n    {USE}\n"})
    assert DEFAULT in fixed(project)


def test_the_configured_spelling_comes_first(project):
    guard = "'requires_gpus({count})'"
    project.lanes(f"lint.fix = {{ guard = {guard}, mark = {guard}, imports = ['from support import requires_gpus'] }}")
    project.write({"support.py": SUPPORT}).module(f"{EXAMPLE}def test_a():\n    torch.ones(1, device='cuda:1')\n")
    assert "\n\n@requires_gpus(2)\ndef test_a():" in fixed(project)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('"d", ["cpu", "cuda"]', '"d", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_cuda])]'),
        (
            '"d,n", [("cpu", 1), ("cuda", 2)]',
            '"d,n", [("cpu", 1), pytest.param("cuda", 2, marks=[pytest.mark.gpu, needs_cuda])]',
        ),
        (
            '"d", argvalues=("cpu", pytest.param("cuda", id="big", marks=needs_cuda))',
            '"d", argvalues=("cpu", pytest.param("cuda", id="big", marks=[needs_cuda, pytest.mark.gpu]))',
        ),
        (
            '["d", "n"], [\n    ["cpu", 1],\n    (\n        "cuda",\n        2,  # two\n    ),\n]',
            '["d", "n"], [\n    ["cpu", 1],\n    pytest.param(\n        "cuda",\n'
            "        2, marks=[pytest.mark.gpu, needs_cuda],  # two\n    ),\n]",
        ),
        (
            '"d", DEVICES',
            '"d", [pytest.param(value, marks=[pytest.mark.gpu, needs_cuda]) if value == "cuda" else value'
            " for value in DEVICES]",
        ),
    ],
)
def test_only_the_gpu_parameter_is_marked(project, before, after):
    arguments = "d, n" if '"n"' in before or "d,n" in before else "d"
    template = 'DEVICES = ["cpu", "cuda"]\n@pytest.mark.parametrize({})\ndef test_a({}):\n    torch.ones(1, device=d)\n'
    project.lanes().module(EXAMPLE + template.format(before, arguments))
    assert fixed(project) == template.format(after, arguments)


def test_a_fixtures_parameter_is_marked_if_every_user_needs_it(project):
    conftest = """
        import pytest, torch
        @pytest.fixture(params=["cpu", "cuda"])
        def device(request):
            return request.param
    """
    project.write({"conftest.py": conftest}).module("def test_a(device):\n    torch.ones(1, device=device)\n")
    project.module("def test_b(device):\n    assert device\n", "test_b.py")
    assert "a mark would also take cases that need no GPU" in refusal(project, "test_a.py")
    (project.root / "test_b.py").unlink()
    assert f'["cpu", pytest.param("cuda", marks={DEFAULT[1:]})]' in fixed(project, name="conftest.py")


def test_an_inherited_test_is_marked_where_it_needs_a_gpu(project):
    family = """\
        class Checks:
            def test_a(self):
                torch.ones(1, device=self.device)
        class TestCpu(Checks):
            device = "cpu"
        {}class TestCuda(Checks):
            device = "cuda"
    """
    family = textwrap.dedent(family)
    assert fixed(project.module(EXAMPLE + family.format(""))) == family.format("@needs_cuda\n")


def test_the_mark_goes_below_a_decorator_that_generates_tests(project):
    source = f"""
        import torch
        import unittest
        from absl.testing import parameterized

        class SizeTest(parameterized.TestCase):
            @parameterized.parameters(1, 2)
            def test_a(self, size):
                {USE}
    """
    assert "(1, 2)\n    @unittest.skipIf(not torch.cuda" in fixed(project.write({"test_a.py": source}))


@pytest.mark.parametrize(
    ("start", "encoding", "newline"),
    [("\ufeff", "utf-8", "\r\n"), ("# coding: latin-1\n", "latin-1", "\n"), ("#!/bin/python\n", "utf-8", "\r\n")],
)
def test_every_other_byte_stays_and_the_diff_is_the_fix(project, start, encoding, newline):
    template = start + "import  torch # é \n{}\ndef test_a( ) :\n\t" + USE + " ;"
    before, after = (
        template.format(added).replace("\n", newline).encode(encoding) for added in ("", f"import pytest\n\n{DEFAULT}")
    )
    file = project.write({"test_a.py": before}).root / "test_a.py"
    file.chmod(0o755)
    status, diff, _ = project.testgen("lint", "--diff")
    assert (status, file.read_bytes()) == (1, before)
    project.testgen("lint", "--fix")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o755)
    project.write({"fix.patch": diff.encode(errors="surrogateescape")}).repo.git("apply", "--reverse", "fix.patch")
    assert file.read_bytes() == before


def test_a_file_that_does_not_round_trip_is_left(project):
    project.module(f"def test_a():\n    {USE}\n    try: pass\n    except OSError : pass\n")
    assert "cannot fix test_a.py::test_a: its file does not round-trip" in refusal(project)


def test_a_guard_is_not_added_where_the_test_would_then_run_nowhere(project):
    project.write({"testgen.toml": '[lanes.cpu]\n[lanes.gpu]\npaths = ["gpu"]\ngpus = 1\n'})
    project.module(EXAMPLE, "gpu/test_example.py").module(f"def test_a():\n    {USE}\n")
    assert "no mark would bring it into a lane with that GPU" in refusal(project)


def test_an_optional_package_is_not_imported_outright(project):
    project.write({"test_a.py": "import pytest\ndef test_a():\n    pytest.importorskip('cupy').ones(1)\n"})
    assert "the whole file would then need cupy" in refusal(project)


def test_an_edit_that_would_not_cure_is_replaced_by_the_default(project):
    project.write({"testgen.toml": "lint.fix.guard = 'pytest.mark.slow'"})
    assert fixed(project.module(f"def test_a():\n    {USE}\n")).startswith(DEFAULT)


def test_a_file_that_is_saved_meanwhile_is_not_overwritten(project, monkeypatch):
    def save_after(*args):
        results = run_tasks(*args)
        project.module("def test_mine(): pass\n")
        return results

    monkeypatch.setattr("testgen.lint.fix.passes.run_tasks", save_after)
    status, _, err = project.module(f"def test_a():\n    {USE}\n").testgen("lint", "--fix")
    assert (status, project.read()) == (2, "def test_mine(): pass\n")
    assert "test_a.py changed while it was being fixed" in err


def test_suppressed_and_baselined_findings_are_left(project):
    project.module(f"def test_a():\n    {USE}\ndef test_b():  # testgen: ignore[unmarked-gpu-test]\n    {USE}\n")
    project.testgen("lint", "--write-baseline", "baseline.json")
    assert refusal(project, "--baseline", "baseline.json") == "testgen: fixed 0 tests in 0 files\n"


def test_a_combination_that_always_skips_does_not_stand_in_the_way(project):
    source = """
        @pytest.mark.parametrize("a", range(2))
        @pytest.mark.parametrize("b", range(2))
        def test_a(a, b):
            if a and b:
                pytest.skip("not supported")
            torch.ones(1).cuda()
    """
    assert project.module(source).testgen("lint", "--fix", "--gpu-select", "gpu").status == 0
    assert project.read().count("@pytest.mark.gpu\n") == 1


def test_a_mark_that_a_conftest_may_skip_on_the_gpu_machine_is_not_added(project):
    hook = """
        import pytest, torch

        def pytest_collection_modifyitems(items):
            if not (torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0)):
                for item in items:
                    if item.get_closest_marker("gpu"):
                        item.add_marker(pytest.mark.skip(reason="too old"))
    """
    project.write({"conftest.py": hook}).module("def test_a():\n    torch.ones(1).cuda()\n")
    assert "could stop a case that runs today, depending on capability" in refusal(project, "--gpu-select", "gpu")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("skipif(count() < 2, reason='needs 2 GPUs')", "skipif(count() < 4, reason='needs 4 GPUs')"),
        ("skipif(count() <= 2, reason='3 or more')", "skipif(count() <= 3, reason='4 or more')"),
        (
            "skipif(count() < 1 + 1, reason='')",
            'skipif(torch.cuda.device_count() < 4, reason="needs 4 cuda devices")\n'
            "@pytest.mark.skipif(count() < 1 + 1, reason='')",
        ),
    ],
)
def test_a_guard_for_too_few_devices_is_raised(project, before, after):
    template = "count = torch.cuda.device_count\n@pytest.mark.{}\ndef test_a():\n"
    template += "    for index in range(4):\n        torch.ones(1, device='cuda:%d' % index)\n"
    (finding,) = project.module(template.format(before)).report()["findings"]
    assert finding["message"] == "test_a uses 4 cuda devices, but its guard asks for fewer"
    assert fixed(project) == template.format(after)
