"""Runs a testgen command on a copy of the declared files, so that it sees the same with or without a sandbox.

Usage: testgen_main.py COMMAND.json [OUTPUT]. An action gives its output; a test gives none.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from testgen.cli.main import main


def run(command_file: str, output: str = "") -> int:
    command = json.loads(Path(command_file).read_bytes())
    words = [*command["words"], "--no-cache", *(["-o", os.path.abspath(output)] if output else [])]
    with tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR")) as workspace:
        for name, action_path in command["files"].items():
            source, target = Path(action_path if output else name), Path(workspace, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)
        # This marks the top of the checkout, above which testgen looks for nothing.
        Path(workspace, ".git").mkdir()
        os.chdir(Path(workspace, os.path.dirname(command["config"])))
        return main(words)


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]))
