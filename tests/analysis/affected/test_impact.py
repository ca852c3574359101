import os

import pytest

BOTH = {"one", "two"}
LANES = "[lanes.one]\npaths = ['tests/test_one.py']\n[lanes.two]\npaths = ['tests/test_two.py']\n"
ORDINARY = """
import enum, logging, re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple
log = logging.getLogger(__name__)
WORD = re.compile("[a-z]+")
class Kind(enum.Enum):
    ONE = enum.auto()
class Pair(NamedTuple):
    left: Fraction
@dataclass(frozen=True)
class Bag:
    items: list[int] = field(default_factory=list)
class Failure(ValueError):
    code: int = 1
"""


def test_prose_examples_and_housekeeping_select_nothing(checkout):
    names = [
        "README.md",
        "docs/logo.PNG",
        "LICENSE",
        "examples/demo.py",
        ".github/ISSUE_TEMPLATE/bug.yml",
        ".gitignore",
    ]
    checkout.repo.write(dict.fromkeys(names, "x = 1\n"))
    assert checkout.affected() == set()
    assert checkout.lanes() == set()


@pytest.mark.parametrize("name", ["pkg/guide.md", "tests/baseline/plot.png", "tests/examples/a.py.in", "notes.dat"])
def test_files_among_code_and_files_of_no_known_kind_select_everything(checkout, name):
    checkout.repo.write({name: "text"})
    assert checkout.affected() == BOTH


def test_prose_that_a_test_searches_for(checkout):
    checkout.commit({"tests/test_c.py": "import pathlib\ndef test_links():\n    pathlib.Path().rglob('*.md')\n"})
    checkout.repo.write({"docs/guide.md": "Hello"})
    assert checkout.affected() == {"links"}


def test_images_in_a_folder_that_a_plugin_is_given(checkout):
    checkout.commit({"pytest.ini": "[pytest]\nmpl-baseline-path = figures\n"})
    checkout.repo.write({"figures/test_one.png": ""})
    assert checkout.affected() == BOTH


def test_ignore_hides_nothing_that_is_linked(checkout):
    reader = "def test_readme():\n    open('README.md')\n"
    checkout.commit({"testgen.toml": "affected.ignore = ['*.md', 'pkg/']", "tests/test_c.py": reader})
    checkout.repo.write({"README.md": "Hello", "pkg/notes.dat": ""})
    checkout.replace("pkg/a.py", "1", "7")
    assert checkout.affected() == {"readme", "one"}


def test_a_function_that_no_test_is_known_to_reach(checkout):
    checkout.repo.write({"pkg/hooks.py": "def on_start():\n    return 1\n"})
    assert checkout.affected() == set()
    checkout.commit({})
    checkout.replace("pkg/hooks.py", "1", "7")
    assert checkout.affected() == BOTH
    assert "pkg/hooks.py::on_start changed, and nothing tells which tests call it" in checkout.notes


@pytest.mark.parametrize(
    "naming",
    [
        {"pytest.ini": "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = pkg.settings\n"},
        {"pytest.ini": "[pytest]\npythonpath = .\naddopts = --ds pkg.settings\n"},
        {"conftest.py": "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'pkg.settings')\n"},
        {"conftest.py": "import web\ndef pytest_configure():\n    web.configure(APPS=['pkg'])\n"},
    ],
)
def test_a_framework_loads_what_configuration_names(checkout, naming):
    checkout.commit(
        {**naming, "pkg/settings.py": "URLS = 'pkg.urls'\n", "pkg/urls.py": "from pkg.a import one\nA = [one]\n"}
    )
    checkout.replace("pkg/a.py", "1", "7")
    assert checkout.affected() == BOTH


@pytest.mark.parametrize(
    "use",
    ["log.addFilter(Quiet())", "match Quiet():\n        case Quiet(filter=0): ...", "toolkit.Runner().add([Quiet()])"],
)
def test_a_member_that_is_used_with_no_attribute_in_sight(checkout, use):
    head = "import logging, toolkit\nfrom pkg.b import Quiet\nlog = logging.getLogger()\n"
    tests = f"def test_hidden():\n    {use}\ndef test_plain():\n    Quiet().filter()\ndef test_other():\n    Quiet()\n"
    checkout.commit(
        {"pkg/b.py": "class Quiet:\n    def filter(self):\n        return 1\n", "tests/test_c.py": head + tests}
    )
    checkout.replace("pkg/b.py", "1", "7")
    assert checkout.affected() == {"hidden", "plain"}


def test_a_plugins_fixture_may_ask_for_the_projects(checkout):
    conftest = "import pytest\n@pytest.fixture\ndef app():\n    return 1\n"
    checkout.commit({"conftest.py": conftest, "tests/test_c.py": "def test_web(client): ...\ndef test_app(app): ...\n"})
    checkout.replace("conftest.py", "1", "7")
    assert checkout.affected() == {"web", "app"}


def test_a_new_module_that_is_exported(checkout):
    checkout.repo.write({"pkg/b.py": "def three():\n    return 3\n", "pkg/__init__.py": "from .b import three\n"})
    assert checkout.affected() == set()
    checkout.repo.write({"pkg/b.py": ORDINARY + "def three():\n    return 3\n"})
    assert checkout.affected() == set()
    checkout.repo.write({"pkg/b.py": "import missing\n\n\ndef three():\n    return 3\n"})
    assert checkout.affected() == BOTH


def test_symbolic_links(checkout):
    checkout.repo.write({"tests/test_c.py": "from other import two\ndef test_link():\n    two()\n"})
    os.symlink("pkg/a.py", "middle.py")
    os.symlink("../middle.py", "tests/other.py")
    checkout.commit({})
    checkout.replace("pkg/a.py", "return 2", "return 7")
    assert checkout.affected() >= {"link", "two"}


def test_a_link_that_is_pointed_elsewhere(checkout):
    checkout.repo.write({"pkg/b.py": "", "tests/test_c.py": "from pkg.other import two\ndef test_link(): ...\n"})
    os.symlink("a.py", "pkg/other.py")
    checkout.commit({})
    os.unlink("pkg/other.py")
    os.symlink("b.py", "pkg/other.py")
    assert checkout.affected() == {"link"}


def test_a_submodule_that_git_is_told_to_ignore(checkout, tmp_path):
    repo = checkout.repo
    repo.git("clone", "-q", ".", tmp_path / "library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", tmp_path / "library", "vendor")
    repo.git("config", "-f", ".gitmodules", "submodule.vendor.ignore", "all")
    checkout.commit(
        {
            "pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests\n",
            "tests/test_c.py": "from vendor.pkg import a\ndef test_vendored():\n    a.one()\n",
        }
    )
    checkout.replace("vendor/pkg/a.py", "1", "7")
    repo.git("-C", "vendor", "commit", "-qam", "Bump")
    assert checkout.affected() == {"vendored"}


@pytest.mark.parametrize(
    ("files", "listed"),
    [
        ({"pytest.ini": "[pytest]\naddopts = --doctest-modules\n", "pkg/b.py": "'''\n>>> 1\n1\n'''\n"}, {"pkg/b.py"}),
        ({"tests/test_guide.txt": ">>> 1\n1\n"}, {"tests/test_guide.txt"}),
        ({"testgen.toml": "exclude = ['test_c.py']", "tests/test_c.py": "def test_c(): ...\n"}, {"tests/test_c.py"}),
        ({"checks/conftest.py": "def pytest_collect_file(parent, file_path): ...\n"}, set()),
        ({"pytest.ini": "[pytest]\naddopts = --nbval\n"}, set()),
    ],
)
def test_a_lane_with_tests_that_are_not_listed_is_not_skipped(checkout, files, listed):
    checkout.commit(files)
    assert checkout.lanes() == set()
    checkout.repo.write({"pkg/new.py": "def three():\n    return 3\n"})
    assert checkout.affected() == listed
    assert checkout.lanes() == {"all"}


def test_prose_that_a_collector_takes(checkout):
    checkout.commit({"pytest.ini": "[pytest]\naddopts = --doctest-glob=*.md\n"})
    checkout.repo.write({"README.md": ">>> 1\n2\n"})
    assert "README.md" in checkout.affected()


@pytest.mark.parametrize(
    ("step", "selected"),
    [
        ("run: pip install . && testgen run --lane two", {"two"}),
        ("run: python -m pytest -v tests/test_one.py", {"one"}),
        ("run: pytest tests", BOTH),
        ("run: ruff check .", set()),
        ("uses: actions/stale@v9", set()),
        ("run: make check", BOTH),
        ("run: echo $(make check)", BOTH),
        ("run: testgen run --lane ${{ matrix.lane }}", BOTH),
        ("uses: ./.github/actions/check", BOTH),
        ("run: [", BOTH),
    ],
)
def test_a_ci_file_selects_the_lanes_that_it_runs(checkout, step, selected):
    checkout.commit({"testgen.toml": LANES})
    checkout.repo.write({".github/workflows/ci.yml": f"on: push\njobs:\n  a:\n    steps:\n      - {step}\n"})
    assert checkout.affected() == checkout.lanes() == selected


@pytest.mark.parametrize("option", ["--since", "--changed-since"])
def test_when_changed_keeps_a_lane_whose_tests_are_reached(checkout, option):
    checkout.commit({"testgen.toml": LANES.replace("paths", "when-changed = ['tests/']\npaths")})
    checkout.replace("pkg/a.py", "1", "7")
    assert checkout.lanes(option) == {"one"}
    assert "lane 'one' runs though its when-changed does not match" in checkout.notes


def test_a_wide_selection_names_its_edge(checkout):
    hook = "from pkg import a\ndef pytest_runtest_setup():\n    a.one()\n"
    checkout.commit({"conftest.py": hook, "tests/test_c.py": "".join(f"def test_{n}(): ...\n" for n in range(10))})
    checkout.replace("pkg/a.py", "1", "7")
    assert len(checkout.affected()) == 12
    assert (
        "pkg/a.py::one selects 12 of 12 tests, through the edge `conftest.py::<setup>` runs `conftest" in checkout.notes
    )
