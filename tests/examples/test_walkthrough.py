"""The walkthrough's commands, run in order on a copy of its example."""

import re
import shutil
from pathlib import Path

import pytest

from generated_project import EXAMPLES, quick_pytest

PAGE = Path(__file__).parents[2] / "docs" / "walkthrough.md"
AUTHOR = {f"GIT_{who}_{key}": "test@example.invalid" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
FAILURE = re.compile(r"error\[|Differences: [1-9]")


def commands():
    """Each command, with the lines that the page shows of its output. A line of `>` continues a command."""
    for block in re.findall(r"```console\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            first, *rest = entry.splitlines()
            continued = [line[2:] for line in rest if line.startswith(">")]
            yield "\n".join([first, *continued]), rest[len(continued) :]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_each_command_prints_what_the_page_shows(repo):
    shutil.copytree(EXAMPLES / "walkthrough", repo.root, dirs_exist_ok=True)
    env = {**AUTHOR, **quick_pytest(), "PYTEST_ADDOPTS": "-p testgen"}
    steps = list(commands())
    assert len(steps) > 15
    for command, shown in steps:
        done = repo.run("bash", "-c", f"exec 2>&1\n{command}", env=env)
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert re.search(f"^{pattern}$", done.stdout, re.MULTILINE), f"{command}\n{done.stdout}"
        assert done.returncode == bool(FAILURE.search("\n".join(shown))), f"{command}\n{done.stdout}"
