from planned_project import lean_pytest


def test_unasked_it_loads_next_to_nothing_and_reads_no_configuration(repo):
    repo.write(
        {
            "testgen.toml": "not toml",
            "testgen-manifest.json": "not json",
            "test_a.py": """
                import sys
                def test_modules():
                    loaded = sorted(name for name in sys.modules if name.startswith("testgen."))
                    assert loaded == ["testgen.pytest_plugin", "testgen.runtime", "testgen.runtime.plugin"]
            """,
        }
    )
    done = lean_pytest(repo, env={"CI": "true"})
    assert done.returncode == 0, done.stdout
    assert "testgen:" not in done.stdout
