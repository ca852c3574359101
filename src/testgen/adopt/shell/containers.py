"""What `docker run` and `docker exec` give the command that they start."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from testgen.adopt.jobs import UNKNOWN

_FLAGS = re.compile(
    r"-[itdPqT]+|--(rm|interactive|tty|detach|privileged|init|read-only|quiet|publish-all|no-healthcheck|"
    r"oom-kill-disable|sig-proxy|no-deps|service-ports|no-TTY|build|remove-orphans)"
)
"""Every other option takes a value."""


class Container(NamedTuple):
    env: dict[str, str]
    """No variable of the job reaches a container unless an option names it."""
    mounts: dict[str, str]
    """For each folder inside, the one outside."""
    cwd: str = ""
    gpus: bool = False
    command: Sequence[str] = ()


def container(
    words: Sequence[str], outside: Mapping[str, str], before: Container, lines_of: Callable[[str], list[str]]
) -> Container:
    """`words` follow `run` or `exec`. `before` is the container that `exec` enters, or an empty one."""
    env, mounts, cwd, gpus = dict(before.env), dict(before.mounts), before.cwd, before.gpus
    pending, entrypoint, passed_image = list(words), [], False
    while pending and (pending[0].startswith("-") or UNKNOWN in pending[0]):
        word = pending.pop(0)
        if not word.startswith("-"):  # this may be the image, or further options
            passed_image = True
            continue
        option, value = _option(word, pending)
        if option in ("-e", "--env", "--env-file"):
            for entry in lines_of(value) if option == "--env-file" else [value]:
                name, equals, given = entry.strip().partition("=")
                if not name.startswith("#") and (equals or name in outside):
                    env[name] = given if equals else outside[name]
        elif option in ("-v", "--volume") and ":" in value:
            source, target, *_ = value.split(":")
            mounts[target.rstrip("/")] = source
        elif option == "--mount":
            keys = dict(part.partition("=")[::2] for part in value.split(","))
            target = keys.get("target") or keys.get("dst") or keys.get("destination", "")
            mounts[target.rstrip("/")] = keys.get("source") or keys.get("src", UNKNOWN)
        elif option in ("-w", "--workdir"):
            cwd = value
        elif option == "--entrypoint":
            entrypoint = [value]
        elif option == "--gpus" or (option in ("--runtime", "--device") and re.search("nvidia|kfd", value)):
            gpus = True
    return Container(env, mounts, cwd, gpus, [*entrypoint, *(pending if passed_image else pending[1:])])


def _option(word: str, pending: list[str]) -> tuple[str, str]:
    if _FLAGS.fullmatch(word) or UNKNOWN in word[:3]:
        return word, ""
    if attached := re.fullmatch(r"(--[\w-]+)=(.*)|(-[evw])=?(.+)", word, re.DOTALL):
        return attached[1] or attached[3], attached[2] or attached[4] or ""
    return re.sub(r"^-[itd]+(?=[evw]$)", "-", word), pending.pop(0) if pending else ""
