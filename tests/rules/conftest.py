"""Real Bazel with no network: one workspace and one server, which xdist's workers take turns to use."""

import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest

from testgen.cli.main import main

HERE = Path(__file__).parent
TOP = HERE.parents[1]
PROGRAMS = os.pathsep.join([str(TOP / ".tools/bazel/bin"), os.environ.get("PATH", "")])

# What Bazel's own module depends on, reduced to the little that a Python test reaches.
MODULES = {
    **{
        name: {}
        for name in ("apple_support", "buildozer", "protobuf", "rules_cc", "rules_java", "rules_license", "zlib")
    },
    "rules_shell": {
        "shell/BUILD": "",
        "shell/sh_binary.bzl": "def sh_binary(name, srcs = [], **_): native.filegroup(name = name, srcs = srcs)",
    },
    "platforms": {
        "host/BUILD": 'platform(name = "host", constraint_values = ["//os:linux"])',
        "host/constraints.bzl": 'HOST_CONSTRAINTS = ["@platforms//os:linux"]',
        **{
            f"{setting}/BUILD": f'constraint_setting(name = "{setting}")\n'
            f'[constraint_value(name = name, constraint_setting = "{setting}") for name in {values}]'
            for setting, values in {
                "os": ["freebsd", "linux", "macos", "openbsd", "windows"],
                "cpu": ["aarch64", "x86_64"],
            }.items()
        },
    },
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")


class Bazel:
    def __init__(self, program, home):
        self.program, self.home, self.root = program, home, home / "workspace"

    def set_up(self):
        overrides = {"rules_python": HERE / "rules_python"}
        for name, files in MODULES.items():
            overrides[name] = self.home / "modules" / name
            public = 'repo(default_visibility = ["//visibility:public"])'
            write_files(overrides[name], {"MODULE.bazel": f'module(name = "{name}")', "REPO.bazel": public, **files})
        options = [
            f"startup --output_user_root={self.home}/output --max_idle_secs=300",
            "startup --host_jvm_args=-XX:TieredStopAtLevel=1",  # the server lives too briefly to gain from more
            f"common --repository_disable_download --registry=file://{self.home}/modules --lockfile_mode=off",
            *(f"common --override_module={name}={path}" for name, path in overrides.items()),
            # conda-forge's sandbox programs need the libraries of their prefix.
            "build --action_env=LD_LIBRARY_PATH --host_action_env=LD_LIBRARY_PATH --test_env=LD_LIBRARY_PATH",
            "build --noshow_progress --test_output=errors --test_env=PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
        ]
        write_files(self.home, {"bazelrc": "\n".join(options)})
        self.root.mkdir(exist_ok=True)

    @contextmanager
    def turn(self):
        import fcntl

        with open(self.home / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def __call__(self, *arguments, status=0):
        prefix = Path(self.program).resolve().parents[1]
        env = {"LD_LIBRARY_PATH": f"{prefix}/lib", "JAVA_HOME": f"{prefix}/lib/jvm", "TESTGEN_PYTHON": sys.executable}
        done = subprocess.run(
            ["nice", self.program, "--nohome_rc", f"--bazelrc={self.home}/bazelrc", *arguments],
            cwd=self.root,
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=900,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def write(self, files):
        write_files(self.root, files)

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        self.write({name: text.replace(old, new)})

    def cases(self, target):
        """The names of the cases in the JUnit XML of a target's last run, by shard."""
        folder = self.root / "bazel-testlogs" / target
        reports = sorted(folder.rglob("test.xml"))
        assert reports
        return [[case.get("name") for case in ElementTree.parse(path).iter("testcase")] for path in reports]

    def forget(self, target):
        """Bazel leaves the logs of an earlier count of shards beside the new ones."""
        shutil.rmtree(self.root / "bazel-testlogs" / target)


def find_program(name):
    return shutil.which(name, path=PROGRAMS) or pytest.skip(f"conda-forge's {name} is not installed; .ci/run does that")


@pytest.fixture(scope="session")
def server(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    bazel = Bazel(find_program("bazel-real"), (base if worker_id == "master" else base.parent) / "bazel")
    bazel.home.mkdir(exist_ok=True)
    with bazel.turn():
        if not bazel.root.exists():
            bazel.set_up()
    yield bazel
    with bazel.turn():
        bazel("clean", "--expunge")  # this also stops the server, and removes folders that pytest could not


@pytest.fixture
def bazel(server, monkeypatch):
    """A fresh copy of examples/bazel with the rules in it, as the working folder."""
    with server.turn():
        for entry in server.root.iterdir():
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
        litter = shutil.ignore_patterns("bazel-*", "third_party", "__pycache__", "*.lock")
        shutil.copytree(TOP / "examples/bazel", server.root, dirs_exist_ok=True, ignore=litter)
        monkeypatch.chdir(server.root)
        assert main(["emit-rules"]) == 0
        yield server


@pytest.fixture
def buildifier():
    def check(folder):
        command = [find_program("buildifier"), "-r", "-mode=diff", "-diff_command=diff -u", "-lint=warn", folder]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check
