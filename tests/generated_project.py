"""A project with a generated conftest, run by a real pytest that cannot import testgen."""

import contextlib
import io
import os
import shutil
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from testgen.cli.main import main

EXAMPLES = Path(__file__).parents[1] / "examples"


def quick_pytest():
    """Variables with which pytest starts without other plugins, and is compiled only once."""
    bytecode = os.path.join(os.environ["TESTGEN_CACHE_DIR"], "..", "bytecode")
    return {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}


def command(repo, *args, cwd="."):
    """The exit status, stdout and stderr of testgen, run in this process."""
    out, err = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        patch.chdir(repo.root / cwd)
        for name, value in quick_pytest().items():
            patch.setenv(name, value)
        status = main([*map(str, args[:1]), "--jobs", "1", *map(str, args[1:])])
    return status, out.getvalue(), err.getvalue()


def generate(repo, configuration=None, files=None):
    if configuration is not None:
        ini = "[pytest]\naddopts = --strict-markers\nfilterwarnings = error\n"
        repo.write({"pytest.ini": ini, "testgen.toml": configuration, **(files or {})})
    status, _, error = command(repo, "emit-conftest")
    assert status == 0, error
    return repo


def copy_example(repo, name):
    leftovers = shutil.ignore_patterns("_testgen_*", "__pycache__", "testgen-*.json")
    shutil.copytree(EXAMPLES / name, repo.root, dirs_exist_ok=True, ignore=leftovers)
    return generate(repo)


def machine(repo, cuda=0, vulkan=0):
    """The variables of a machine whose vendor tools list these devices. Each tool notes that it was called."""
    folder = repo.root.parent / f"machine-{cuda}-{vulkan}"
    folder.mkdir(exist_ok=True)
    (folder / "testgen.py").write_text("raise ImportError('testgen is not installed')")
    listings = dict.fromkeys(["rocminfo", "system_profiler", "xpu-smi"], "")
    listings["nvidia-smi"] = "".join(f"GPU {n}: Card (UUID: GPU-{n})\\n" for n in range(cuda))
    listings["vulkaninfo"] = "\\tdeviceType = PHYSICAL_DEVICE_TYPE_DISCRETE_GPU\\n" * vulkan
    for tool, listing in listings.items():
        (folder / tool).write_text(f"#!/bin/sh\necho {tool} >> '{repo.root.parent}/probes'\nprintf '{listing}'\n")
        (folder / tool).chmod(0o755)
    return {"PATH": str(folder), "PYTHONPATH": str(folder), **quick_pytest()}


def probes_made(repo):
    log = repo.root.parent / "probes"
    return log.read_text().split() if log.exists() else []


def run(repo, *args, env=None, cwd=".", **devices):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"):
            patch.delenv(name, raising=False)
        return repo.pytest(*args, env={**machine(repo, **devices), **(env or {})}, cwd=cwd)


def outcomes(repo, *args, **options):
    """Each selected case's name, with "passed", "xfailed", "failed: MESSAGE" or "skipped: REASON"."""
    report = repo.root.parent / "outcomes.xml"
    report.unlink(missing_ok=True)
    done = run(repo, f"--junitxml={report}", *args, **options)
    assert done.returncode in (0, 1, 5), done.stdout + done.stderr
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        outcome = "passed"
        for child in case:
            outcome = f"{'skipped' if child.tag == 'skipped' else 'failed'}: {child.get('message')}"
            outcome = "xfailed" if child.get("type") == "pytest.xfail" else outcome
        found[case.get("name")] = outcome
    return found


def passed(repo, *args, **options):
    found = outcomes(repo, *args, **options)
    assert not [outcome for outcome in found.values() if outcome.startswith("failed")], found
    return {name for name, outcome in found.items() if outcome == "passed"}
