import os
import pickle
import random
import shutil
import subprocess
import sys
import zlib

import pytest

from testgen.cli.main import main
from testgen.config.settings import load_settings
from testgen.project.cache import Cache, decode
from testgen.project.files import Files
from testgen.project.sources import Project

SUITE = {
    "pytest.ini": "[pytest]\ntestpaths = suites/*\n",
    "helpers.py": "DEVICE = 'cuda'\n",
    "suites/a/test_a.py": "import torch\nfrom helpers import DEVICE\ndef test_a():\n    torch.ones(1, device=DEVICE)\n",
}
SKIP = "import pytest, torch\n@pytest.fixture(autouse=True)\ndef guard():\n    if not torch.cuda.is_available():\n        pytest.skip()\n"  # noqa: E501
IMPORTS = "import torch\nfrom helpers import DEVICE\n"
VERSIONS = {
    "helpers.py": ["DEVICE = 'cpu'\n", "DEVICE = 'cuda'\n", "from lib import DEVICE\n", "def broken(:\n"],
    "suites/a/helpers.py": ["DEVICE = 'cpu'\n", "DEVICE = 'cuda:1'\n"],
    "lib/__init__.py": ["from .devices import *\n", "DEVICE = 'mps'\n"],
    "lib/devices.py": ["DEVICE = 'cuda'\n", "OTHER = 1\n", "DEVICE = open('device.txt').read().strip()\n"],
    "device.txt": ["cpu\n", "cuda\n"],
    "conftest.py": [SKIP, "", "collect_ignore_glob = ['*/test_b.py']\n"],
    "suites/b/conftest.py": [SKIP, "def pytest_collection_modifyitems(items):\n    items[0].add_marker('gpu')\n"],
    "suites/a/check_c.py": [IMPORTS + "def test_c():\n    torch.ones(1).to(DEVICE)\n"],
    "suites/b/test_b.py": [IMPORTS + "def test_b():\n    torch.ones(1).to(DEVICE)\n", "def test_b():\n    pass\n"],
    "pytest.ini": ["[pytest]\ntestpaths = suites/*\n", "[pytest]\npython_files = test_*.py check_*.py\n"],
    "testgen.toml": ["[lanes.cpu]\n[lanes.gpu]\ngpus = 1\nselect = 'gpu'\n", "[profile]\nharmless = ['torch.*']\n"],
}


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TESTGEN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def run(repo, cache_folder, monkeypatch, capsys):
    monkeypatch.chdir(repo.write(SUITE).root)
    return lambda *args: (main([*args, "--format", "json", "--jobs", "1"]), capsys.readouterr().out)


@pytest.mark.parametrize("seed", range(3))
def test_a_warm_run_equals_a_cold_one_after_random_edits(repo, run, seed):
    chance = random.Random(seed)
    outputs = set()
    repo.write(
        {name: versions[-1] for name, versions in VERSIONS.items() if name.startswith(("lib", "device", "suites"))}
    )
    for _ in range(12):
        name = chance.choice(sorted(VERSIONS))
        path, action = repo.root / name, chance.random()
        if path.exists() and action < 0.2 and name != "pytest.ini":
            path.unlink()
        elif path.exists() and action < 0.4 and name.endswith(".py"):
            path.rename(path.with_name(f"test_{path.name}"))
        else:
            repo.write({name: chance.choice(VERSIONS[name])})
        command = chance.choice(["lint", "collect"])
        outputs.add(warm := run(command))
        assert warm == run(command, "--no-cache"), name
    assert len(outputs) > 3


def test_a_new_folder_under_a_pattern_is_seen(repo, run):
    run("collect")
    repo.write({"suites/new/test_new.py": "def test_new(): pass\n"})
    assert "test_new" in run("collect")[1]


def imports_of_lint(repo):
    done = repo.run(sys.executable, "-X", "importtime", "-m", "testgen", "lint")
    assert done.returncode == 1
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_cache_restored_into_another_checkout_spares_the_parser(repo, cache_folder, tmp_path):
    assert "libcst" in imports_of_lint(repo.write(SUITE))
    repo.root = shutil.copytree(repo.root, tmp_path / "elsewhere")
    assert not {"libcst", "networkx", "pytest", "testgen.interpret"} & imports_of_lint(repo)


@pytest.mark.parametrize("damage", [b"", b"garbage", zlib.compress(b"garbage")])
def test_damage_is_a_miss(run, cache_folder, damage):
    cold = run("lint")
    for entry in cache_folder.rglob("*"):
        if entry.is_file():
            entry.write_bytes(damage)
    assert run("lint") == cold


def test_a_folder_that_cannot_be_written_is_done_without(run, cache_folder):
    cache_folder.write_text("a file, where a folder should be")
    assert run("lint") == run("lint", "--no-cache")


def test_two_runs_at_once_agree(repo, cache_folder):
    command = [sys.executable, "-m", "testgen", "lint"]
    runs = [subprocess.Popen(command, cwd=repo.write(SUITE).root, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (each.communicate()[0] for each in runs)
    assert first == second and b"unmarked-gpu-test" in first


def test_an_entry_cannot_run_code(tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(pickle.UnpicklingError):
        decode(pickle.dumps(Hostile()))
    assert not (tmp_path / "made").exists()


def test_trimming_drops_what_was_used_longest_ago(cache_folder):
    cache = Cache(enabled=True)
    for key in "abc":
        cache.put(key, key)
    for entry in cache.folder.iterdir():
        os.utime(entry, (0, 0))
    assert cache.get("b") == "b"
    cache.trim(limit=5000)
    assert [cache.get(key) for key in "abc"] == [None, "b", None]


def test_a_file_that_changes_during_a_run_poisons_nothing(repo, cache_folder):
    settings = load_settings(repo.write({"pytest.ini": "", "test_a.py": "OLD = 1\n"}).root)
    during = Project(settings)
    during.files.look("read", "test_a.py")
    repo.write({"test_a.py": "NEW = 1\n"})
    assert "NEW" in repr(during.syntax("test_a.py"))
    assert not Files(repo.root).unchanged(during.files.reads.footprint())

    repo.write({"test_a.py": "OLD = 1\n"})
    assert "OLD" in repr(Project(settings).syntax("test_a.py"))
    assert not Files(repo.root).unchanged(during.files.reads.footprint())


def test_any_locale_works(repo, cache_folder, monkeypatch):
    repo.write({**SUITE, "testgen.toml": 'env = { AUTHOR = "José" }\n'})
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "unmarked-gpu-test" in repo.run(sys.executable, "-m", "testgen", "lint").stdout
