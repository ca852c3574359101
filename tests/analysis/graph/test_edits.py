"""Runs edits.md."""

import re
from pathlib import Path

import pytest

from testgen.cli.main import main

SECTIONS = dict(
    re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", Path(__file__).with_name("edits.md").read_text(), re.M | re.S)
)
EDITS = [(title, edit) for title, text in SECTIONS.items() for edit in re.findall(r"^- (.*=>.*)", text, re.M)]


def names_in(ids):
    return {line.partition("[")[0].rpartition("::test_")[2] for line in ids}


@pytest.mark.parametrize(("title", "edit"), EDITS, ids=[edit for _, edit in EDITS])
def test_edit(repo, monkeypatch, capsys, title, edit):
    repo.write(dict(re.findall(r"^```\w+ (\S+)\n(.*?)^```", SECTIONS[title], re.M | re.S)))
    repo.git("init", "-q")
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Start")
    name, change, expected = re.fullmatch(r"(\S+): (.*) =>(.*)", edit.replace("\\n", "\n"), re.S).groups()
    file = repo.root / name
    if change == "deleted":
        file.unlink()
    else:
        old, new = change.split(" -> ")
        assert file.read_text().count(old) == 1
        file.write_text(file.read_text().replace(old, new))
    monkeypatch.chdir(repo.root)

    assert main(["affected", "--since", "HEAD", "--jobs", "1"]) == 0
    selected = [line for line in capsys.readouterr().out.splitlines() if "::" in line]
    assert names_in(selected) == set(expected.split())

    # Whatever was left out still passes.
    deselect = [f"--deselect={test}" for test in selected]
    real = repo.pytest("-q", "-rfE", *deselect, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    broken = re.findall(r"^(?:FAILED|ERROR) (\S+)", real.stdout, re.M)
    assert all(any(test.startswith(f"{each}::") for test in selected) for each in broken), real.stdout
