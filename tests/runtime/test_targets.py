import pytest

from generated_project import generate, outcomes, passed, run

CONFIGURATION = """
    [conftest.targets]
    default = ["llvm", "cuda"]
    variable = "TARGETS"
"""


def project(repo, tests, configuration=""):
    return generate(repo, CONFIGURATION + configuration, {"test_a.py": tests})


def test_the_variable_lists_targets_once_each_with_json(repo):
    project(repo, "def test_a(dev, target): assert dev == ('cuda' if isinstance(target, dict) else 'cpu')")
    listed = {"TARGETS": 'c; llvm -O3;c;;{"kind": "cuda", "arch": "sm_80"}'}
    assert passed(repo, env=listed, cuda=1) == {"test_a[c]", "test_a[llvm -O3]", "test_a[target2]"}


@pytest.mark.parametrize(("value", "cause"), [("{kind}", "is not valid JSON"), ('{"arch": 1}', 'has no "kind"')])
def test_a_bad_target_is_a_usage_error(repo, value, cause):
    done = run(project(repo, "def test_a(target): pass"), env={"TARGETS": value})
    assert done.returncode == 4
    assert f"TARGETS: {value} {cause}" in done.stderr


def test_which_tests_are_parametrized(repo):
    tests = """
        import pytest

        @pytest.fixture(scope="session")
        def module(target): return target

        def test_through_a_fixture(module): pass
        def test_default(target="c"): pass

        @pytest.mark.parametrize_targets
        def test_bare(dev): pass

        @pytest.mark.exclude_targets("llvm", "cuda")
        def test_none_left(target): pass

        @pytest.mark.parametrize(argnames=["x", "target"], argvalues=[(1, None), (2, 7)])
        def test_not_a_target(x, target): pass
    """
    assert passed(project(repo, tests, 'mark-explicit = "."'), "-m", "not gpu") == {
        "test_through_a_fixture[llvm]",
        "test_default",
        "test_bare[llvm]",
        "test_not_a_target[1-None]",
        "test_not_a_target[2-7]",
    }


def test_an_explicit_case_keeps_its_id_and_marks(repo):
    tests = """
        import pytest

        CASES = ("c", pytest.param("cuda", id="card"), pytest.param("rocm", marks=pytest.mark.skip))

        @pytest.mark.known_failing_targets("c")
        @pytest.mark.parametrize("target", CASES)
        def test_a(target): assert target != "c"
    """
    assert outcomes(project(repo, tests), "-m", "not gpu") == {
        "test_a[c]": "xfailed",
        "test_a[card]": "passed",
        "test_a[rocm]": "skipped: unconditional skip",
    }
    assert outcomes(project(repo, tests, 'mark-explicit = "test_a.py"'), "-m", "gpu") == {
        "test_a[card]": "skipped: needs a cuda device",
        "test_a[rocm]": "skipped: unconditional skip",
    }


def test_a_target_skips_unless_it_is_listed_and_built(repo):
    tests = """
        import pytest
        from _testgen_runtime import device_enabled, enabled_targets

        @pytest.mark.parametrize_targets("llvm", "cuda", "wasm", "c")
        def test_a(target): pass

        def test_loop():
            assert enabled_targets() == [("llvm", "cpu")]
            assert device_enabled("llvm -O3") and not device_enabled("cuda") and not device_enabled("rocm")
    """
    repo.write({"build.py": "def has(kind): return kind != 'wasm'"})
    project(repo, tests, 'is-built = "build:has"')
    assert outcomes(repo, env={"TARGETS": "llvm;wasm;rocm"}, cuda=1) == {
        "test_a[llvm]": "passed",
        "test_a[cuda]": "skipped: target cuda is not in TARGETS",
        "test_a[wasm]": "skipped: target wasm is not in this build",
        "test_a[c]": "passed",
        "test_loop": "passed",
    }
