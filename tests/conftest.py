import os
import subprocess
import sys
import textwrap

import pytest


class Repo:
    """A scratch project, and the real programs run in it."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return self

    def run(self, *command, env=None, cwd=".", timeout=300):
        command = [str(word) for word in command]
        env = {**os.environ, **(env or {})}
        return subprocess.run(command, cwd=self.root / cwd, env=env, capture_output=True, text=True, timeout=timeout)

    def testgen(self, *args, **options):
        return self.run(sys.executable, "-m", "testgen", *args, **options)

    def pytest(self, *args, **options):
        return self.run(sys.executable, "-m", "pytest", "-p", "no:randomly", "-p", "no:cacheprovider", *args, **options)

    def git(self, *args):
        done = self.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *args)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TESTGEN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or every child process compiles pytest again
        patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        patch.setenv("TESTGEN_DEBUG", "1")
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        for name in [
            name for name in os.environ if name == "CI" or name.startswith(("GITHUB_", "GIT_", "PYTEST_XDIST"))
        ]:
            patch.delenv(name)
        yield


@pytest.fixture
def repo(tmp_path):
    root = tmp_path / "repo"
    root.mkdir()
    return Repo(root)
