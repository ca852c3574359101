"""The shards' union equals the plain run, case by case and value by value, on projects that are drawn at random.

`TESTGEN_EXAMPLES=1000` tries that many, from the seed `TESTGEN_FIRST_SEED` on.
"""

import json
import os
import random
from collections import Counter

import pytest

from planned_project import emit, lean_pytest

FIRST_SEED = int(os.environ.get("TESTGEN_FIRST_SEED", 0))
EXAMPLES = int(os.environ.get("TESTGEN_EXAMPLES", 4))

SUPPORT = {
    "pytest.ini": "[pytest]\npythonpath = . site-packages\ntestpaths = tests\nfilterwarnings = ignore\n",
    "site-packages/vendor.py": "KNOWN = ['stock']\ndef names(): return list(KNOWN)\n",
    "conftest.py": """
        import os, pytest

        def pytest_runtest_call(item):
            values = item.callspec.params if hasattr(item, "callspec") else {}
            name = getattr(getattr(item, "obj", None), "__doc__", None) or item.nodeid.partition("[")[0]
            with open(os.environ["RAN"], "a", encoding="utf-8") as ran:
                ran.write(f"{item.path.name} {name} {getattr(getattr(item, 'cls', None), 'value', '')} {values}\\n")

        class Step(pytest.Item):
            def runtest(self):
                assert self.parent.done == int(self.name)
                self.parent.done += 1

        class Script(pytest.File):
            done = 0
            def collect(self):
                return [Step.from_parent(self, name=str(number)) for number in range(5)]

        def pytest_collect_file(parent, file_path):
            if file_path.suffix == ".script":
                return Script.from_parent(parent, path=file_path)
    """,
    "tests/demo.script": "",
    **{f"data/{name}.txt": "" for name in "abcde"},
    "shared.py": """
        import os, random
        LISTED = ["i8", "i16", "f32", "f64"]
        REGISTRY = {"stock": 0}
        def register(function):
            REGISTRY[function.__name__] = 1
            return function
        class Model: pass
        class Stock(Model): pass
        class Tracked:
            seen = ["stock"]
            def __init_subclass__(cls): Tracked.seen.append(cls.__name__)
        def loose(): return {"p", "q", "r", "s", "t"}
        def listing():
            return random.sample(os.listdir("data"), 5)  # each machine lists a folder in its own order
    """,
}
HEAD = "import itertools, pytest, shared, vendor\nfrom shared import Model, REGISTRY, loose, register\n"

SOURCES = [
    "['a', 'b', 'c', 'd', 'e']",
    "range(6)",
    "{'a', 'b', 'c', 'd', 'e'}",
    "sorted({'a', 'b', 'c', 'd', 'e'})",
    "sorted({'a', 'b', 'c', 'd', 'e'}, key=len)",
    "set(shared.LISTED) - {'i8'}",
    "dict.fromkeys('abcde').keys() - {'e'}",
    "loose()",
    "shared.listing()",
    "shared.LISTED",
    "REGISTRY",
    "[each.__name__ for each in Model.__subclasses__()]",
    "shared.Tracked.seen[:]",
    "vendor.names()",
]
TESTS = [
    "def test_{n}(): pass",
    "class Test{n}:\n    def test_a(self): pass\n    def test_b(self): pass",
    "@pytest.mark.parametrize('x', list({source}))\ndef test_{n}(x): pass",
    "@pytest.mark.parametrize('x', [[v] for v in {source}])\ndef test_{n}(x): pass",
    "C{n} = []\nfor v in {source}:\n    C{n}.append([v])\n@pytest.mark.parametrize('x', C{n})\ndef test_{n}(x): pass",
    "C{n} = {{v: [v] for v in {source}}}\n@pytest.mark.parametrize('x', list(C{n}.values()))\ndef test_{n}(x): pass",
    "C{n} = []\ndef add{n}(v): C{n}.append([v])\nfor v in {source}: add{n}(v)\n"
    "@pytest.mark.parametrize('x', C{n})\ndef test_{n}(x): pass",
    "V{n} = list({source})\n@pytest.mark.parametrize('x', V{n}, ids=[f'c{{i}}' for i in range(len(V{n}))])\n"
    "def test_{n}(x): pass",
    "@pytest.fixture(params=[[v] for v in {source}])\ndef f{n}(request): pass\ndef test_{n}(f{n}): pass",
    "def each{n}(test): return pytest.mark.parametrize('x', [[v] for v in {source}])(test)\n"
    "@each{n}\ndef test_{n}(x): pass",
    "class Test{n}:\n    CASES = [[v] for v in {source}]\n"
    "    @pytest.mark.parametrize('x', CASES)\n    def test_a(self, x): pass",
    "@pytest.mark.parametrize('x', [[v] for v in {source}])\nclass Test{n}:\n    def test_a(self, x): pass",
    "for i, v in enumerate({source}):\n    def made(): pass\n    made.__doc__ = f'{n} {{v}}'\n"
    "    globals()[f'test_{n}_{{i}}'] = made",
    "class Base{n}:\n    def test_a(self): '{n}'\nfor i, v in enumerate({source}):\n"
    "    globals()[f'Test{n}_{{i}}'] = type(f'Test{n}_{{i}}', (Base{n},), {{'value': v}})",
    "def pytest_generate_tests(metafunc):\n    if 'hooked' in metafunc.fixturenames:\n"
    "        metafunc.parametrize('hooked', [[v] for v in {source}])\ndef test_{n}(hooked): pass",
    "@pytest.mark.xdist_group('db')\ndef test_{n}(): pass",
]
WRITERS = [
    "class Kind{n}(Model): pass",
    "class Kept{n}(shared.Tracked): pass",
    "@register\ndef plugged{n}(): pass",
    "shared.LISTED = [*shared.LISTED, 'more{n}']",
    "vendor.KNOWN.append('plug{n}')",
]


class Project:
    def __init__(self, rng):
        self.rng = rng
        self.numbers = iter(range(10_000))
        # Most projects have few of these features, so that the plan proves much, and has much to get wrong.
        self.sources = [SOURCES[0], *rng.sample(SOURCES, rng.randint(1, 3))]
        self.writers = rng.sample(WRITERS, rng.randint(0, len(WRITERS)))
        self.files = {self.new_path(): self.new_parts() for _ in range(rng.randint(3, 6))}

    def new_path(self):
        return f"tests/{self.rng.choice(['', 'deep/'])}test_{self.rng.choice('amz')}{next(self.numbers)}.py"

    def new_parts(self):
        count = self.rng.choice([1, 1, 2, 5])
        templates = self.rng.choices(TESTS, k=count) + self.rng.sample(self.writers, min(len(self.writers), 1))
        return [(template, next(self.numbers), self.rng.choice(self.sources)) for template in templates]

    def edit(self):
        path = self.rng.choice(sorted(self.files))
        match self.rng.choice(["file", "tests", "sources", "writer"]):
            case "file":
                self.files[self.new_path()] = self.new_parts()
            case "tests":
                self.files[path] += self.new_parts()
            case "sources":
                self.files[path] = [(template, n, self.rng.choice(SOURCES)) for template, n, _ in self.files[path]]
            case "writer":
                self.files[path].append((self.rng.choice(WRITERS), next(self.numbers), ""))

    def write(self, repo):
        for path, parts in self.files.items():
            code = (template.format(n=n, source=source) for template, n, source in parts)
            repo.write({path: HEAD + "\n".join(code) + "\n"})


def ran(repo, *args, hash_seed):
    log = repo.root.parent / "ran.log"
    log.write_text("")
    done = lean_pytest(repo, *args, env={"RAN": str(log), "PYTHONHASHSEED": str(hash_seed)})
    assert done.returncode == 0, done.stdout + done.stderr
    return Counter(log.read_text(encoding="utf-8").splitlines())


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + EXAMPLES))
def test_the_shards_together_run_what_plain_pytest_runs(repo, seed):
    rng = random.Random(seed)
    project = Project(rng)
    project.write(repo.write(SUPPORT))
    count = rng.randint(2, 4)
    assert emit(repo, f"--shards={count}") == 0

    manifest = repo.root / "testgen-manifest.json"
    match ["fresh", "edited", "helper edited", "without proofs"][seed % 4]:
        case "edited":
            for _ in range(rng.randint(1, 3)):
                project.edit()
            project.write(repo)
        case "helper edited":
            helper = repo.root / "shared.py"
            helper.write_text(helper.read_text() + "LISTED = list(set(LISTED))\n")
        case "without proofs":
            manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "proofs": {}}))

    shards = [ran(repo, f"--testgen-shard={shard}", hash_seed=shard + 1) for shard in range(count)]
    assert sum(shards, Counter()) == ran(repo, hash_seed=0)
