from testgen.analysis.file_dependencies import FileDependencies, file_dependencies
from testgen.analysis.suite import analyse
from testgen.config.settings import load_settings


def test_direct_dependencies_of_every_file_that_a_test_reaches(repo):
    repo.write(
        {
            "conftest.py": 'pytest_plugins = ["pkg.plugin"]',
            "pkg/__init__.py": "",
            "pkg/plugin.py": "import pytest",
            "pkg/unused.py": "import scipy",
            "pkg/deep/__init__.py": "",
            "pkg/deep/leaf.py": "import os, numpy.linalg\ndef later():\n    import yaml\n    from .. import plugin",
            "tests/data/a.json": "1",
            "tests/test_it.py": "from pkg.deep import leaf\ndef test_it():\n    open('data/a.json')",
        }
    )
    settings = load_settings(repo.root)
    found = file_dependencies(settings, analyse(settings, needs=False))
    assert "pkg/unused.py" not in found
    assert found["tests/test_it.py"] == FileDependencies(
        imports=("pkg/__init__.py", "pkg/deep/__init__.py", "pkg/deep/leaf.py"),
        plugins=("conftest.py", "pkg/plugin.py"),
        data=("tests/data/a.json",),
    )
    assert found["pkg/deep/leaf.py"] == FileDependencies(
        imports=("pkg/__init__.py", "pkg/deep/__init__.py", "pkg/plugin.py"),
        external=("numpy", "yaml"),
        optional=("yaml",),
    )
