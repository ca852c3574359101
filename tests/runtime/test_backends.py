import json

from generated_project import generate, outcomes, passed, run

BACKEND = 'conftest.backend = { variable = "BACKEND", default = "lite" }\n'
LIST = BACKEND + 'conftest.backends.lite.exclusions = "lists\\\\lite.txt"\n'
TESTS = """
    import pytest

    def test_eig(): pass
    def test_eigh(): pass
    def test_svd(): pass

    @pytest.mark.parametrize("name", ["é", "e"])
    def test_name(name): pass
"""


def test_an_exclusion_list_matches_substrings_from_any_folder(repo):
    listed = "\ufefftest_eig\r\n\r\n# test_svd\r\nops\\test_a.py::test_name[é]\r\n".encode()
    generate(repo, LIST, {"lists/lite.txt": listed, "ops/test_a.py": TESTS})
    skipped = "skipped: excluded on lite by lists/lite.txt"
    assert outcomes(repo, cwd="ops") == {
        "test_eig": skipped,
        "test_eigh": skipped,
        "test_svd": "passed",
        r"test_name[\xe9]": skipped,
        "test_name[e]": "passed",
    }
    assert len(passed(repo, env={"BACKEND": "full"})) == 5


def test_a_list_that_is_gone_stops_the_run(repo):
    generate(repo, LIST, {"lists/lite.txt": "", "test_a.py": TESTS})
    (repo.root / "lists/lite.txt").unlink()
    done = run(repo)
    assert done.returncode == 4
    assert "cannot read the exclusion list lists/lite.txt" in done.stderr


def test_hostile_text_stays_text(repo):
    text = 'a\'b"c""" \\ {0} %s é\n"); raise SystemExit #'
    quoted = json.dumps(text)
    configuration = f"""
        {BACKEND}
        conftest.header = {quoted}
        conftest.markers.slow = {quoted}
        conftest.marks.trains = {{ skip-on = "lite", reason = {quoted} }}
        sharding.pins = {{ {quoted} = 0 }}
    """
    generate(repo, configuration, {"test_a.py": "import pytest\n@pytest.mark.trains\ndef test_a(): pass"})
    assert outcomes(repo) == {"test_a": f"skipped: {text}"}


def test_a_mark_is_not_mistaken_for_a_name(repo):
    configuration = BACKEND + 'conftest.marks.training = { skip-on = "lite", reason = "no" }'
    assert passed(generate(repo, configuration, {"training/test_a.py": "def test_a(): pass"})) == {"test_a"}


def test_several_gpus_satisfy_a_multi_device_mark(repo):
    configuration = 'conftest.marks.multi_device = { devices = 2, reason = "needs two" }'
    generate(repo, configuration, {"test_a.py": "import pytest\n@pytest.mark.multi_device\ndef test_a(): pass"})
    assert outcomes(repo, cuda=1) == {"test_a": "skipped: needs two"}
    assert outcomes(repo, cuda=2) == {"test_a": "passed"}


def test_a_function_that_is_gone_is_named(repo):
    generate(repo, 'conftest.backend.function = "library:backend"', {"library.py": "", "test_a.py": TESTS})
    done = run(repo)
    assert done.returncode == 4
    assert "the configuration names library:backend, but: module 'library' has no attribute" in done.stderr
