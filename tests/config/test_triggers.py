import pytest

from testgen.config.triggers import is_triggered


@pytest.mark.parametrize(
    ("patterns", "path", "expected"),
    [
        (["src/**.py"], "src/pkg/deep/m.py", True),
        (["src/**.py"], "src/pkg/m.c", False),
        (["**.cu"], "a/b.cu", True),
        (["*.jsx?"], "page.js", True),
        (["v[0-9]+/*"], "v12/a", True),
        (["kernels/"], "a/kernels/k.cu", True),
        (["src/**", "!src/**.md"], "src/a.md", False),
        (["+", "["], "other", False),
        (["[z-a]"], "other", True),
    ],
)
def test_either_reading_triggers(patterns, path, expected):
    assert is_triggered(patterns, [path]) is expected
