import pytest

from testgen.config.settings import load_settings
from testgen.errors import UserError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('plugins = ["a\\"]; import os"]', "is not the name of a module"),
        ('markers = { "a b" = "" }', "'a b' cannot be the name of a mark"),
        ('ci-hooks = ["hooks.start"]', "expected 'module:function'"),
        ('header = "\\u0000"', "cannot hold a NUL"),
        ("backend = {}", "give either 'function' or 'variable'"),
        ('backends.jax.exclusions = "a.txt"', "'backend' must say how to find the current one"),
        ('marks.slow = { reason = "why" }', "conftest.marks.slow: this mark would never skip"),
        ("disable-tf32 = true", "needs 'framework' or 'backend'"),
        ("guards = false\ninferred-marks = true", "need 'guards'"),
        ("targets.default = []", "at least one target"),
        ('targets.default = [{ arch = "sm_80" }]', "a table with a 'kind'"),
        ('targets.default = [{ kind = "c", built = 2020-01-01 }]', "only what JSON can"),
        ('targets = { default = ["c"], kinds.c.device = "cdua" }', "'cdua' is not one of"),
    ],
)
def test_a_mistake_is_named(repo, text, cause):
    repo.write({"testgen.toml": f"[conftest]\n{text}"})
    with pytest.raises(UserError, match=cause):
        load_settings(repo.root)
