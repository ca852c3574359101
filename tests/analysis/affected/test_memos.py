"""Real pytest records tests of which only the first runs `work`. An edit to that must select those it is kept for."""

import textwrap

import pytest

from kept_results import KEPT
from testgen.analysis.affected.occasions import Occasions

WORK = "def work():\n    return 1\n"
TESTS = """
from pkg.{module} import get
def test_{module}_first(): assert get() == 1
def test_{module}_served(): assert get() == 1
"""


def record(checkout, files):
    checkout.commit(files)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = checkout.repo.pytest("-p", "testgen.pytest_plugin", "--testgen-record=main.record", env=env)
    assert done.returncode == 0, done.stdout


def test_each_way_to_keep_a_result(checkout, monkeypatch):
    modules = {f"m{number}": way for number, way in enumerate(KEPT)}
    files = {}
    for module, way in modules.items():
        code = textwrap.dedent(KEPT[way]).replace("NEW", "get").replace("OLD", "work")
        files[f"pkg/{module}.py"] = WORK + code + "\n"
        files[f"tests/test_{module}.py"] = TESTS.format(module=module)
    record(checkout, files)
    for module in modules:
        checkout.replace(f"pkg/{module}.py", WORK, WORK.replace("1", "2"))

    def lost():
        selected = checkout.affected("--record", "main.record")
        return [way for module, way in modules.items() if not {f"{module}_first", f"{module}_served"} <= selected]

    assert lost() == []
    # As where many other tests run `work` too, so that only the calls in the code tell.
    monkeypatch.setattr(Occasions, "are_few", lambda *_: False)
    assert lost() == ["a call that no code shows"]


LAZY = """
class Lazy:
    def __init__(self):
        self.kept = None
    def value(self, wanted=True):
        if self.kept is None and wanted:
            self.kept = work()
        return self.kept
"""


@pytest.mark.parametrize(("scope", "expected"), [("module", {"first", "second"}), ("function", {"first"})])
def test_an_instance_serves_only_the_tests_that_share_it(checkout, scope, expected):
    tests = f"""
        import pytest
        from pkg.lazy import Lazy
        @pytest.fixture(scope="{scope}")
        def lazy(): return Lazy()
        def test_first(lazy): lazy.value()
        def test_second(lazy): lazy.value(wanted=False)
        def test_own(): Lazy().value(wanted=False)
    """
    record(checkout, {"pkg/lazy.py": WORK + LAZY, "tests/test_lazy.py": tests})
    checkout.replace("pkg/lazy.py", "return 1", "return 2")
    assert checkout.affected("--record", "main.record") == expected


def test_state_that_spares_no_call_keeps_no_result(checkout):
    library = """
        def work():
            return 1
        def name():
            return "x"
        def traced(function):
            def wrapper(*arguments):
                return function(*arguments)
            return wrapper
        class Tool:
            label = last = None
            @traced
            def use(self, wanted):
                if self.label is None:
                    self.label = name()
                self.last = work() if wanted else 0
        SHARED = Tool()
    """
    tests = "from pkg.tool import SHARED\ndef test_idle(): SHARED.use(False)\ndef test_working(): SHARED.use(True)"
    record(checkout, {"pkg/tool.py": library, "tests/test_tool.py": tests})
    checkout.replace("pkg/tool.py", "return 1", "return 2")
    assert checkout.affected("--record", "main.record") == {"working"}


CLOSURES = """
SEEN = {}
def fetch(make):
    if 0 not in SEEN:
        SEEN[0] = make()
    return SEEN[0]
class Only:
    one = None
    @classmethod
    def get(cls):
        if cls.one is None:
            cls.one = cls()
def choose():
    def picked():
        return "picked"
    return picked
def apply(wanted):
    Only.get()
    def plain():
        return "plain"
    return "rest" and wanted and plain()
"""


@pytest.mark.parametrize(
    ("edited", "expected"),
    [("picked", {"filling", "served"}), ("plain", {"wanted"}), ("rest", {"wanted", "unwanted"})],
)
def test_an_edit_to_a_closure_selects_the_tests_that_ran_it_or_were_served(checkout, edited, expected):
    tests = """
        from pkg.closures import apply, choose, fetch
        def test_filling(): fetch(choose())
        def test_served(): fetch(choose())
        def test_making(): choose()
        def test_unwanted(): apply(False)
        def test_wanted(): apply(True)
    """
    record(checkout, {"pkg/closures.py": CLOSURES, "tests/test_closures.py": tests})
    checkout.replace("pkg/closures.py", f'"{edited}"', '"other"')
    assert checkout.affected("--record", "main.record") == expected


def test_a_test_that_is_gone_may_have_filled_a_cache(checkout):
    library = WORK + KEPT["a table"].replace("NEW", "get").replace("OLD", "work")
    record(checkout, {"pkg/m.py": library, "tests/test_m.py": TESTS.format(module="m")})
    checkout.replace("tests/test_m.py", "def test_m_first(): assert get() == 1", "")
    checkout.replace("pkg/m.py", WORK, WORK.replace("1", "2"))
    assert checkout.affected("--record", "main.record") == {"m_served"}
