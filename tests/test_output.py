import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from testgen.output import write_atomically


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, failure):
    target = tmp_path / "manifest.json"
    target.write_text("old")

    def write_half(path, data):
        path.write_text(data.decode()[:1])
        raise failure

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(type(failure)):
        write_atomically(target, "new")
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_permissions_and_links_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o755)
    link.symlink_to(real)
    write_atomically(link, "new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o755


def start_collecting(repo, tests):
    repo.write({"pytest.ini": "", "test_a.py": "".join(f"def test_{n}(): pass\n" for n in range(tests))})
    command = [sys.executable, "-m", "testgen", "collect", "--no-cache"]
    return subprocess.Popen(
        command,
        cwd=repo.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )


def test_a_closed_pipe_is_quiet(repo):
    process = start_collecting(repo, 3)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ctrl_c_is_quiet_and_leaves_no_worker(repo):
    process = start_collecting(repo, 50_000)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while not (workers := children.read_text().split()) or len(os.listdir(f"/proc/{workers[0]}/task")) < 2:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate(), process.returncode) == ((b"", b""), 130)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
