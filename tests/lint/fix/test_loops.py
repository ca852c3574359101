import textwrap

import pytest

LOOP = 'for device in ["cpu", "cuda"]:\n    torch.ones(1, device=device)\n'


def define(body, head="def test_a():\n"):
    return head + textwrap.indent(body, "    ")


def test_the_loop_becomes_cases_and_the_gpu_one_is_marked(project):
    project.lanes().module('''
        @pytest.mark.gpu
        @needs_cuda
        def test_example():
            torch.ones(1).cuda()

        class TestA:
            def test_a(self, tmp_path, size=2):
                """About."""
                text = """
                    kept"""
                # Every device.
                for device in ("cpu", "cuda"):  # both
                    if size < 1:
                        continue
                    for _ in text:
                        continue
                    torch.ones(
                        size, device=device
                    )
    ''')
    status, out, err = project.testgen("lint", "--fix")
    assert (status, out[:11]) == (0, "No findings"), out + err
    assert project.read().partition("class TestA:\n")[2] == textwrap.indent(
        textwrap.dedent('''\
            @pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_cuda])])
            def test_a(self, tmp_path, device, size=2):
                """About."""
                text = """
                    kept"""
                # Every device.
                # both
                if size < 1:
                    return
                for _ in text:
                    continue
                torch.ones(
                    size, device=device
                )
        '''),
        "    ",
    )


def test_a_module_constant_and_a_pair_of_variables(project):
    body = "for device, size in ROWS:\n    torch.ones(size, device=device)\n"
    project.module(f'ROWS = [("cpu", 1), ("cuda", 2)]\n{define(body)}')
    project.testgen("lint", "--fix", "--select", "target-loop")
    assert '@pytest.mark.parametrize("device, size", ROWS)\ndef test_a(device, size):\n    torch' in project.read()


def test_a_loop_over_a_call_keeps_its_mark_on_the_whole_test(project):
    targets = 'def enabled_targets():\n    return ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]\n'
    body = "size = 1\nfor target in enabled_targets():\n    torch.ones(size, device=target)\n"
    status, out, err = project.lanes().module(targets + define(body)).testgen("lint", "--fix")
    assert (status, out[:11]) == (0, "No findings"), out + err
    assert project.read().removeprefix(targets) == (
        '@pytest.mark.parametrize("target", enabled_targets())\n@pytest.mark.gpu\n'
        "def test_a(target):\n    size = 1\n    torch.ones(size, device=target)\n"
    )


REFUSED = {
    "statement-after": (define(LOOP + "assert device\n"), "not the last statement"),
    "break": (define(LOOP + "    break\n"), "can end the loop"),
    "else": (define(LOOP + "else:\n    pass\n"), "can end the loop"),
    "counter": (define(f"count = 0\n{LOOP}    count += 1\n"), "share state through 'count'"),
    "collector": (define(f"seen = []\n{LOOP}    print(seen)\n"), "share state through 'seen'"),
    "method": (define(f"model = torch.nn.ReLU()\n{LOOP}    model.to(device)\n"), "share state through 'model'"),
    "local-values": (
        define("size = 1\nfor device, n in [('cpu', size), ('cuda', 2)]:\n    torch.ones(n, device=device)\n"),
        "not known when the module is imported",
    ),
    "called": (define(LOOP) + "if __name__ == '__main__':\n    test_a()\n", "other code calls it"),
    "changed-later": (
        "D = ['cpu', 'cuda']\ndef setup_module():\n    D.pop()\n"
        + define("for d in D:\n    torch.ones(1, device=d)\n"),
        "setup_module may change D",
    ),
    "wrapped": (
        "import functools\ndef wrap(test):\n    @functools.wraps(test)\n    def wrapper():\n        test()\n"
        "    return wrapper\n@wrap\n" + define(LOOP),
        "would not pass on the new parameter",
    ),
    "inherited": (
        define(define(LOOP, "def test_a(self):\n"), "class TestA:\n") + "class TestB(TestA): pass\n",
        "other code uses it too",
    ),
    "unittest": (
        define(define(LOOP, "def test_a(self):\n"), "import unittest\nclass TestA(unittest.TestCase):\n"),
        "unittest.TestCase",
    ),
}


@pytest.mark.parametrize(("source", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_loop_whose_meaning_would_change_is_left(project, source, reason):
    assert reason in project.module(source).testgen("lint", "--fix", "--select", "target-loop").err
    assert project.read() == source
