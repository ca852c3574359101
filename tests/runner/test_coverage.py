import json

import pytest

FILES = {
    "pytest.ini": "[pytest]\naddopts = -p pytest_cov --cov=lib --cov-branch --cov-report=json --cov-report=term",
    "lib/__init__.py": """
        LIMIT = 1
        def sign(n):
            if n > LIMIT:
                return 1
            return -1
        def unused():
            return 0
    """,
    "lib/extra.py": "VALUE = 1",
    "test_a.py": "import lib\ndef test_up(): lib.sign(2)\ndef test_down(): lib.sign(0)",
    "test_b.py": "import lib.extra\ndef test_deselected(): pass",
}


@pytest.mark.parametrize(
    "options", ["--isolate=test --jobs=2 --", "--isolate=test --preload=lib --", "--isolate=none -- -p xdist -n 2"]
)
def test_combined_coverage_equals_an_unisolated_runs(run, repo, options):
    repo.write(FILES)
    assert repo.pytest("-k", "not deselected").returncode == 0
    report = repo.root / "coverage.json"
    expected = json.loads(report.read_text())
    report.unlink()
    # Either test alone covers less than this.
    ran = run(*options.split(), "-k", "not deselected", "--cov-fail-under=85")
    found = json.loads(report.read_text())
    assert (found["files"], found["totals"]) == (expected["files"], expected["totals"])
    assert ran.status == 0
    assert ran.out.count("TOTAL") == 1
    assert "Warning" not in ran.out
    assert [path.name for path in repo.root.glob(".coverage*")] == [".coverage"]


def test_the_threshold_fails_once_over_all_steps(run):
    config = "lanes.a.steps = [{ keyword = 'up' }, { keyword = 'down' }]"
    ran = run("--lane", "a", files={**FILES, ".coveragerc": "[report]\nfail_under = 95"}, config=config)
    assert (ran.status, ran.outcomes) == (1, {"test_up": "passed", "test_down": "passed", "coverage": "error"})
    assert "Total coverage: 90.00%" in ran.out
