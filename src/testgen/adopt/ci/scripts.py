"""What the other readers did not come to: other CI services, and scripts and tox that nothing was seen to call."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterator
from dataclasses import replace

from testgen.adopt import tox
from testgen.adopt.jobs import Call, Checkout, Job, Origin, shown
from testgen.adopt.shell.builtins import mentions_pytest
from testgen.adopt.shell.commands import Shell

_OTHER_FOLDERS = (".azure", ".azure-pipelines", ".buildkite", ".circleci", ".kokoro", ".lightning")
_OTHER_FILES = ("jenkinsfile", "azure-pipelines", ".travis.yml", "appveyor.yml", "bitbucket-pipelines", ".cirrus.yml")


def jobs(checkout: Checkout) -> Iterator[Job]:
    """Call this after the other readers, since it leaves out the files that they followed."""
    reached, files = set(checkout.followed), checkout.files
    others = {path: _text(checkout, path) for path in files if _is_other_ci(path) and path not in reached}
    for path, text in others.items():
        doubt = "this CI service's files are not read"
        calls = [Call(Origin(path, n + 1), shown(line), (".",), doubt=doubt) for n, line in mentions_pytest(text)]
        yield Job(_stem(path), path, tuple(calls), machine=_stem(path))
    found, helpers = [], set()
    for path in files:
        if path.endswith((".sh", ".bash")) and path not in reached:
            checkout.followed = set()
            job = _job(checkout, _stem(path), path, f"bash {shlex.quote(path)}")
            found.append(replace(job, wired=any(posixpath.basename(path) in text for text in others.values())))
            helpers |= checkout.followed - {path}
    yield from (job for job in found if job.wired or job.file not in helpers)
    if not any(path.startswith("tox ") for path in reached | helpers):
        yield from _tox_jobs(checkout)


def _tox_jobs(checkout: Checkout) -> Iterator[Job]:
    try:
        environments = tox.environments(checkout, ".", ["-e", "ALL"], {})
    except ValueError:
        return
    for environment in environments:
        if environment.commands:
            file = environment.commands[0][0].path
            job = _job(checkout, "tox", file, f"tox -e {shlex.quote(environment.name)}")
            yield replace(job, matrix={"env": environment.name}, machine=environment.name)


def _job(checkout: Checkout, name: str, path: str, command: str) -> Job:
    shell = Shell(checkout)
    shell.run([(Origin(path), command)], {})
    return Job(name, path, tuple(shell.calls), machine=name, wired=False)


def _is_other_ci(path: str) -> bool:
    if path.endswith((".sh", ".bash", ".md", ".py", ".j2", ".c", ".cpp", ".txt")):
        return False
    return path.partition("/")[0] in _OTHER_FOLDERS or any(n in posixpath.basename(path).lower() for n in _OTHER_FILES)


def _text(checkout: Checkout, path: str) -> str:
    try:
        return checkout.read(path) if checkout.relative(".", path) else ""
    except ValueError:
        return ""


def _stem(path: str) -> str:
    return posixpath.basename(path).lstrip(".").partition(".")[0]
