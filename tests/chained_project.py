"""Random projects in which each test gets a number through a chain of calls, and random edits to them."""

import ast
import re
import textwrap
from collections import defaultdict

from kept_results import KEPT

# Ways for `NEW()` to give what `OLD()` does.
LINKS = [
    "def NEW():\n    return OLD()",
    "NEW = lambda: OLD()",
    "class NEW_Box:\n    def NEW_get(self):\n        return OLD()\ndef NEW(box=NEW_Box()):\n    return box.NEW_get()",
    "class NEW_Box:\n    @property\n    def size(self):\n        return OLD()\ndef NEW():\n    return NEW_Box().size",
    "class NEW_Box:\n    def __len__(self):\n        return OLD()\ndef NEW():\n    return len(NEW_Box())",
    """
    class NEW_Base:
        def __init__(self):
            self.value = self.make()
        def make(self):
            return 0
    class NEW_Child(NEW_Base):
        def make(self):
            return OLD()
    NEW_ONE = NEW_Child()
    def NEW():
        return NEW_ONE.value
    """,
    """
    class NEW_Sink:
        def write(self, text):
            self.value = OLD()
    def NEW():
        sink = NEW_Sink()
        print(file=sink)
        return sink.value
    """,
    """
    class NEW_Row:
        @property
        def NEW_cell(self):
            return OLD()
    def NEW():
        return int("{0.NEW_cell}".format(NEW_Row()))
    """,
    """
    from typing import get_type_hints
    class NEW_Size:
        def __init__(self):
            self.value = OLD()
    def NEW_typed(size: "NEW_Size"):
        pass
    def NEW():
        return get_type_hints(NEW_typed)["size"]().value
    """,
    """
    def NEW_documented(function):
        function.extra = int(function.__doc__)
        return function
    @NEW_documented
    def NEW_inner():
        "7"
        return OLD()
    def NEW():
        return NEW_inner() + NEW_inner.extra - 7
    """,
    """
    def NEW_helper():
        return OLD()
    def NEW():
        scope = {}
        exec("from MODULE import " + "_".join(["NEW", "helper as f"]) + "\\nvalue = f()", scope)
        return scope["value"]
    """,
    """
    NEW_TABLE = {}
    def NEW_register(function):
        NEW_TABLE["key"] = function
        return function
    @NEW_register
    def NEW_entry():
        return OLD()
    def NEW():
        return NEW_TABLE["key"]()
    """,
    "def NEW_make():\n    def inner():\n        return OLD()\n    return inner\nNEW = NEW_make()",
    """
    def NEW_wrap(function):
        def wrapper():
            return function() + 0
        return wrapper
    @NEW_wrap
    def NEW():
        return OLD()
    """,
    "NEW_VALUE = OLD()\ndef NEW():\n    return NEW_VALUE",
    """
    class NEW_Table:
        def __len__(self):
            return OLD()
    NEW_TABLE = NEW_Table()
    NEW_SIZE = len(NEW_TABLE)
    NEW = lambda: NEW_SIZE
    """,
    """
    class NEW_Checked:
        def __init_subclass__(cls):
            cls.size = OLD()
    class NEW_Child(NEW_Checked):
        pass
    NEW = lambda: NEW_Child.size
    """,
    "NEW_STEP = 1\nNEW_RATIO = 1 // NEW_STEP\ndef NEW():\n    return OLD() * NEW_RATIO",
    "def NEW_now(function):\n    return function()\n@NEW_now\ndef NEW_v():\n    return OLD()\nNEW = lambda: NEW_v",
    "from typing import Optional\ndef NEW(unused: Optional[int] = None):\n    return OLD()",
    """
    import dataclasses
    @dataclasses.dataclass
    class NEW_Pair:
        first: int
        second: int = 0
    def NEW():
        pair = NEW_Pair(OLD())
        return pair.first + pair.second
    """,
    *KEPT.values(),
    """
    class NEW_Verbs:
        def do_it(self):
            return OLD()
    def NEW(verb="it"):
        return getattr(NEW_Verbs(), "do_" + verb)()
    """,
    """
    class NEW_Plugin:
        pass
    class NEW_Only(NEW_Plugin):
        def load(self):
            return OLD()
    def NEW():
        return NEW_Plugin.__subclasses__()[0]().load()
    """,
    """
    from concurrent.futures import ThreadPoolExecutor
    def NEW():
        with ThreadPoolExecutor() as pool:
            return pool.submit(OLD).result()
    """,
    "import toolkit\nclass NEW_M:\n    def fit(self):\n        return OLD()\nNEW = lambda: toolkit.train(NEW_M())",
    "import toolkit\ndef NEW_target():\n    return OLD()\ndef NEW():\n    return toolkit.call('MODULE.NEW_target')",
    """
    import pathlib, toolkit
    def NEW_named():
        return OLD()
    def NEW():
        return toolkit.call((pathlib.Path(__file__).parent / "NEW.cfg").read_text().strip())
    """,
    "import pathlib\ndef NEW():\n    return OLD() + int((pathlib.Path(__file__).parent / 'NEW.txt').read_text())",
]
# Ways for a test to check `OLD()`.
TESTS = [
    "def test_NEW():\n    assert OLD() == WANTED",
    "@pytest.mark.parametrize('extra', [0, 0])\ndef test_NEW(extra):\n    assert OLD() + extra == WANTED",
    "@pytest.mark.parametrize('function', [OLD])\ndef test_NEW(function):\n    assert function() == WANTED",
    "@pytest.fixture\ndef NEW():\n    return OLD()\ndef test_NEW(NEW):\n    assert NEW == WANTED",
    """
    @pytest.fixture(scope="session")
    def NEW():
        return OLD()
    def test_NEW(NEW):
        assert NEW == WANTED
    def test_NEW_again(request, name="NEW"):
        assert request.getfixturevalue(name) == WANTED
    """,
    """
    import unittest
    class Test_NEW(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.value = OLD()
        def test_first(self):
            assert self.value == WANTED
        def test_second(self):
            assert self.value == WANTED
    """,
    """
    import subprocess, sys
    def test_NEW():
        assert int(subprocess.check_output([sys.executable, "-c", "import MODULE; print(MODULE.NAME())"])) == WANTED
    """,
    """
    import os
    def test_NEW():
        if "RECORDING" in os.environ:
            pytest.skip("not on this machine")
        assert OLD() == WANTED
    """,
    """
    import os
    def test_NEW():
        assert "RECORDING" not in os.environ
        assert OLD() == WANTED
    """,
]
# An installed library and pytest plugin.
TOOLKIT = """
import importlib, pytest
def train(model): return model.fit()
def call(name):
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(module), function)()
def pytest_addoption(parser): parser.addini("site", "")
@pytest.fixture
def visit(pytestconfig): return lambda: call(pytestconfig.getini("site") + ".HOME")
"""
_MODULES, _TEST_FILES, _CHAINS = 4, 3, 4


class Project:
    def __init__(self, random):
        self.random = random
        self.files = defaultdict(str, {"pkg/__init__.py": "", "README.md": "Hello\n"})
        self.files["pytest.ini"] = "[pytest]\npythonpath = .\naddopts = --doctest-modules -p toolkit\n"
        self.links = {}
        """Each symbolic link's target."""
        self._count = 0
        self._values = {}
        for number in range(_CHAINS):
            self._add_chain(wanted=number + 1)

    def earlier(self):
        """The files as they may once have been: the tests pass, but some take a shorter way."""

        def shortened(call):
            is_cut = call[1] in self._values and self.random.random() < 0.3
            return f"return {self._values[call[1]]}" if is_cut else call[0]

        return {path: re.sub(r"return (?:[\w.]+\.)?(n\d+)\(\)", shortened, text) for path, text in self.files.items()}

    def _add_chain(self, wanted):
        places = sorted(self.random.choices(range(_MODULES), k=self.random.randint(2, 4)))
        module, name = f"pkg.m{places[0]}", self._add(f"pkg.m{places[0]}", f"def NEW():\n    return {wanted}")
        ends = [(module, name)]
        for place in places[1:]:
            name = self._add(f"pkg.m{place}", self.random.choice(LINKS), module, name)
            module = f"pkg.m{place}"
            ends.append((module, name))
        self._values |= {name: wanted for _, name in ends}
        for module, name in (ends[-1], ends[-1], self.random.choice(ends)):
            test = self.random.choice(TESTS).replace("WANTED", str(wanted)).replace("MODULE", module)
            self._add(f"tests.test_{self.random.randrange(_TEST_FILES)}", test.replace("NAME", name), module, name)
        module, name = ends[-1]
        if self.random.random() < 0.15:
            self._add(module, f'def NEW():\n    """\n    >>> {name}()\n    {wanted}\n    """')
        elif self.random.random() < 0.15 and "pkg/site.py" not in self.files:
            self.files["pytest.ini"] += "site = pkg.site\n"
            self._add("pkg.site", "HOME = OLD", module, name)
            self.files["tests/test_site.py"] = f"def test_home(visit):\n    assert visit() == {wanted}\n"

    def _add(self, module, template, source=None, old=""):
        self._count += 1
        name, path = f"n{self._count}", module.replace(".", "/") + ".py"
        if source and source != module:
            statement, old = self._import(source, old)
            template = f"{statement}\n{textwrap.dedent(template).strip()}"
        if path not in self.files and module.startswith("tests"):
            self.files[path] = "import pytest\n"
        code = textwrap.dedent(template).strip().replace("NEW", name).replace("MODULE", module).replace("OLD", old)
        self.files[path] += code + "\n"
        if f"{name}.cfg" in code:
            self.files[f"pkg/{name}.cfg"] = f"{module}.{name}_named\n"
        if f"{name}.txt" in code and self.random.random() < 0.5:
            self.files[f"pkg/{name}.txt"] = "0\n"
        elif f"{name}.txt" in code:
            self.files[f"pkg/{name}_real.txt"] = "0\n"
            self.links[f"pkg/{name}.txt"] = f"{name}_real.txt"
        return name

    def _import(self, module, name):
        last = module.rpartition(".")[2]
        return self.random.choice(
            [
                (f"from {module} import {name}", name),
                (f"from {module} import {name} as {name}_alias", f"{name}_alias"),
                (f"from {module} import *", name),
                (f"import {module}", f"{module}.{name}"),
                (f"from pkg import {last}", f"{last}.{name}"),
            ]
        )


def random_edit(random, files):
    """A path, and its new text or None. Most edits break something."""
    path = random.choice([path for path in files if path.startswith(("pkg/m", "pkg/n", "pkg/site"))] * 4 + [*files])
    if not path.endswith(".py"):
        return path, files[path].replace("0\n", "9\n").replace("Hello", "Bye")
    if random.random() < 0.02:
        return path, None
    tree = ast.parse(files[path])
    owners = [node for node in ast.walk(tree) if isinstance(getattr(node, "body", None), list) and node.body]
    functions = [node for node in owners if isinstance(node, ast.FunctionDef)]
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and str(node.value).isdigit()]
    kind = random.choice(["raise"] * 4 + ["number"] * 3 + ["delete", "delete", "move", "rename", "annotate", "add"])
    if kind == "raise" and functions:
        random.choice(functions).body.insert(0, ast.parse("raise RuntimeError").body[0])
    elif kind == "number" and constants:
        constant = random.choice(constants)
        constant.value = type(constant.value)(random.choice([0, 9]))
    elif kind == "delete" and owners:
        body = random.choice([tree, random.choice(owners)]).body
        body[random.randrange(len(body))] = ast.Pass()
    elif kind == "move" and owners:
        body = random.choice([tree, random.choice(owners)]).body
        body.insert(random.randrange(len(body)), body.pop(random.randrange(len(body))))
    elif kind == "rename" and functions:
        random.choice(functions).name += "_renamed"
    elif kind == "annotate" and functions:
        random.choice(functions).returns = ast.parse(random.choice(["Missing", "int", "int.nothing"])).body[0].value
    else:
        module, name = f"pkg.m{random.randrange(_MODULES)}", f"n{random.randint(1, 25)}"
        forms = [f"from {module} import {name}", f"import {module}", f"from {module} import *", f"{name} = None"]
        forms += [f"SPARE = {name}", "import nowhere", "from os import nothing", f"class Spare({name}): pass"]
        tree.body.insert(random.randint(0, len(tree.body)), ast.parse(random.choice(forms)).body[0])
    return path, ast.unparse(ast.fix_missing_locations(tree)) + "\n"
