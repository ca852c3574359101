"""No GPU build of a framework can run here, so each is a stand-in with the calls that the runtime makes."""

import pytest

from generated_project import generate, passed

FRAMEWORKS = {
    "jax": """
        import os
        from types import SimpleNamespace
        options = {}
        config = SimpleNamespace(update=options.__setitem__)
        def device_count(platform):
            if platform != os.environ["PLATFORM"]:
                raise RuntimeError(f"Unknown backend {platform}")
            return 1
        def tf32_is_off():
            return options == {"jax_default_matmul_precision": "float32"}
    """,
    "tensorflow": """
        import os
        from types import SimpleNamespace as Names
        calls = []
        test = Names(is_built_with_cuda=lambda: True, is_built_with_rocm=lambda: False)
        config = Names(
            list_physical_devices=lambda kind: ["card"] * (kind == "GPU" and os.environ["PLATFORM"] == "cuda"),
            experimental=Names(enable_tensor_float_32_execution=calls.append),
        )
        def tf32_is_off():
            return calls == [False]
    """,
    "torch": """
        import os
        from types import SimpleNamespace as Names
        version = Names(hip=None)
        cuda = Names(device_count=lambda: int(os.environ["PLATFORM"] == "cuda"))
        backends = Names(cudnn=Names(allow_tf32=True), cuda=Names(matmul=Names(allow_tf32=True)))
        backends.mps = Names(is_available=lambda: False)
        def tf32_is_off():
            return not backends.cudnn.allow_tf32 and not backends.cuda.matmul.allow_tf32
    """,
}
TESTS = """
    import os, sys, pytest, hooks

    def test_set_up_only_on_a_gpu():
        framework, on_gpu = os.environ["BACKEND"], os.environ["PLATFORM"] == "cuda"
        assert sys.modules[framework].tf32_is_off() == on_gpu
        assert hooks.CALLS == (["gpu"] if on_gpu and framework == "jax" else [])
        assert {"jax", "tensorflow", "torch"} & set(sys.modules) == {framework}

    @pytest.mark.requires_cuda
    def test_guarded(): pass
"""
HOOKS = "CALLS = []\ndef gpu(): CALLS.append('gpu')\ndef ci(): CALLS.append('ci')"


@pytest.mark.parametrize(
    ("backend", "platform"),
    [*((name, platform) for name in FRAMEWORKS for platform in ("cuda", "cpu")), ("jax", "tpu")],
)
def test_the_backends_framework_is_asked_and_set_up(repo, backend, platform):
    configuration = """
        [conftest]
        backend.variable = "BACKEND"
        disable-tf32 = true
        backends.jax.gpu-setup = "hooks:gpu"
    """
    files = {f"{name}.py": source for name, source in FRAMEWORKS.items()}
    generate(repo, configuration, {**files, "hooks.py": HOOKS, "test_a.py": TESTS})
    # The machine has a card throughout: what counts is whether the framework can use it.
    found = passed(repo, env={"BACKEND": backend, "PLATFORM": platform}, cuda=1)
    assert found == {"test_set_up_only_on_a_gpu", *["test_guarded"] * (platform == "cuda")}


def test_a_project_with_no_backends_names_its_framework(repo):
    files = {"torch.py": FRAMEWORKS["torch"], "hooks.py": HOOKS, "test_a.py": TESTS}
    generate(repo, 'conftest = { framework = "torch", disable-tf32 = true }', files)
    assert len(passed(repo, env={"BACKEND": "torch", "PLATFORM": "cuda"})) == 2


@pytest.mark.parametrize(("value", "calls"), [("true", ["ci"]), ("false", []), ("", [])])
def test_ci_hooks_run_only_when_ci_is_true(repo, value, calls):
    tests = f"import hooks\nSEEN = list(hooks.CALLS)\ndef test_a(): assert SEEN == {calls}"
    generate(repo, 'conftest.ci-hooks = "hooks:ci"', {"hooks.py": HOOKS, "test_a.py": tests})
    assert passed(repo, env={"CI": value}) == {"test_a"}
