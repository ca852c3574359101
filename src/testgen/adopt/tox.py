"""The commands that a call of tox runs, from `tox.ini`, `setup.cfg`, `tox.toml` or `pyproject.toml`."""

from __future__ import annotations

import configparser
import os
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from typing import Any, NamedTuple

from testgen.adopt.jobs import UNKNOWN, Checkout, Origin
from testgen.adopt.shell.words import MAX_LENGTH, alternatives
from testgen.config.tables import read_toml
from testgen.errors import UserError

FILES = ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")

Sections = dict[str, dict[str, str]]
"""As in `tox.ini`, with the underscores taken out of keys: tox takes `set_env` and `setenv` alike."""

_SUBSTITUTION = re.compile(r"\{([^{}]*)\}")
_FACTORS = re.compile(r"([\w!{},.-]+(?:, [\w!{},.-]+)*):\s+(.*)")
_MAX_NESTING = 10


class Environment(NamedTuple):
    name: str
    cwd: str
    env: dict[str, str]
    commands: list[tuple[Origin, str]]
    doubt: str = ""
    """Why it may not run, or not as its section says."""


def environments(checkout: Checkout, cwd: str, arguments: Sequence[str], env: Mapping[str, str]) -> list[Environment]:
    """Raises ValueError, with a predicate, if the configuration cannot be read."""
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    options = " ".join(arguments[:cut])
    if re.search(r"(^| )(--notest|--version|--help|-l|-a|list|config)( |$)", options):
        return []
    given = re.search(r"(?:^| )(?:-c|--conf)[ =](\S+)", options)
    path, sections = _configuration(checkout, cwd, (given[1], *(f"{given[1]}/{n}" for n in FILES)) if given else FILES)
    here = (checkout.top / cwd).as_posix()
    # tox rewrites the arguments that are paths, so that they still hold after `changedir`.
    posargs = [f"{here}/{word}" if word and os.path.exists(f"{here}/{word}") else word for word in arguments[cut + 1 :]]
    reader = _Reader(checkout, path, sections, shlex.join(posargs), env)
    names, doubt = _chosen(reader, options)
    if re.search(r"(^| )(-x|--override)[ =]", options) or "TOX_OVERRIDE" in env:
        doubt = "tox's configuration is overridden"
    return [reader.environment(name)._replace(doubt=doubt) for name in dict.fromkeys(names)]


def _chosen(reader: _Reader, options: str) -> tuple[list[str], str]:
    """The environments that tox's options ask for, and why they may be fewer."""
    core = reader.sections.get("tox", {})
    listed = _names(core.get("envlist", "")) or ["py"]
    every = [*listed, *(name for title in reader.sections for name in _names(title.partition("testenv:")[2]))]
    asked = ",".join(re.findall(r"(?:^| )-[vqr]*e[ =]?(\S+)", options)) or reader.env.get("TOXENV", "")
    factors, labels = (
        [group.split() for group in re.findall(rf"(?:^| )-{flag}((?: [^-\s]\S*)+)", options)] for flag in "fm"
    )
    if UNKNOWN in asked + "".join(word for group in (*factors, *labels) for word in group):
        return every, "which of tox's environments run is known only when CI runs"
    if factors or labels:
        wanted = {label for group in labels for label in group}
        lines = (line.partition("=") for line in core.get("labels", "").splitlines())
        names = [name for label, _, members in lines if label.strip() in wanted for name in _names(members)]
        names += [name for name in every if wanted.intersection(_names(",".join(reader.lines(name, "labels", {}))))]
        names += [name for name in every for group in factors if _has_factors(name, "-".join(group))]
    else:
        names = every if asked == "ALL" else _names(asked) or listed
    given = re.search(r"--skip-env[ =](\S+)", options)
    skipped = given[1] if given else reader.env.get("TOX_SKIP_ENV", "")
    try:
        return [name for name in names if not skipped or not re.match(skipped, name)], ""
    except re.error:
        return names, ""


def _configuration(checkout: Checkout, cwd: str, names: Sequence[str]) -> tuple[str, Sections]:
    for name in names:
        if (path := checkout.relative(cwd, name)) is None:
            continue
        sections = _from_toml(checkout, path) if path.endswith(".toml") else _from_ini(checkout.read(path))
        if any(name.startswith("testenv") for name in sections):
            checkout.followed.add(f"tox {path}")
            return path, sections
    raise ValueError("was not found")


def _from_ini(text: str) -> Sections:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes="#")
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(f"is not valid: {error.message.splitlines()[0]}") from None
    return {
        name.removeprefix("tox:"): {key.replace("_", ""): value for key, value in section.items()}
        for name, section in parser.items()
    }


def _from_toml(checkout: Checkout, path: str) -> Sections:
    try:
        table = read_toml(checkout.top / path)
        table = table.get("tool", {}).get("tox", {}) if path.endswith("pyproject.toml") else table
        if "legacy_tox_ini" in table:
            return _from_ini(table["legacy_tox_ini"])
        tables = {f"testenv:{name}": keys for name, keys in table.get("env", {}).items()}
        tables |= {"testenv": table["env_run_base"]} if "env_run_base" in table else {}
        return {
            "tox": {
                "envlist": ",".join(map(_word, table.get("env_list", ()))),
                "labels": "\n".join(f"{label}={','.join(names)}" for label, names in table.get("labels", {}).items()),
            },
            **{name: _section(keys) for name, keys in tables.items()},
        }
    except (UserError, AttributeError, TypeError):
        raise ValueError("is not valid") from None


def _section(keys: Mapping[str, Any]) -> dict[str, str]:
    section = {
        "setenv": "\n".join(f"{name}={_word(value)}" for name, value in keys.get("set_env", {}).items()),
        "changedir": _word(keys.get("change_dir", "")),
    }
    for key in ("commands_pre", "commands", "commands_post"):
        commands = (words if isinstance(words, list) else ["pytest", UNKNOWN] for words in keys.get(key, ()))
        section[key.replace("_", "")] = "\n".join(" ".join(map(_argument, words)) for words in commands)
    for key in ("pass_env", "disallow_pass_env", "labels", "base"):
        section[key.replace("_", "")] = "\n".join(map(_word, keys.get(key, ()))).replace("env_run_base", "testenv")
    return {key: value for key, value in section.items() if value}


def _word(value: object) -> str:
    return value if isinstance(value, str) else UNKNOWN


def _argument(value: object) -> str:
    if isinstance(value, dict) and value.get("replace") == "posargs":
        return f"{{posargs:{shlex.join(map(_word, value.get('default', ())))}}}"
    return _word(value) if _word(value).startswith("{posargs") else shlex.quote(_word(value))


def _names(text: str) -> list[str]:
    """`py{310,311}-a, b` is three names."""
    text = re.sub(r"(?<=[{,])(\d{1,3})-(\d{1,3})(?=[,}])", _range, text)
    entries = re.findall(r"(?:\{[^{}]*\}|[^,\s{}])+", text)
    return [re.sub(r"[{}]", "", name) for entry in entries for name in alternatives(entry)]


def _range(bounds: re.Match[str]) -> str:
    return ",".join(map(str, range(int(bounds[1]), int(bounds[2]) + 1)))


class _Reader(NamedTuple):
    checkout: Checkout
    path: str
    sections: Sections
    posargs: str
    env: Mapping[str, str]

    def environment(self, name: str) -> Environment:
        """Substitutions see all of the job's variables, but commands get only those that `pass_env` names."""
        own: dict[str, str] = {}
        for line in self.lines(name, "setenv", self.env):
            file = self.checkout.relative(self.folder, line.strip().removeprefix("file|"))
            for entry in self.checkout.peek(file).splitlines() if file else [line]:
                key, equals, value = entry.partition("=")
                own |= {key.strip(): value.strip()} if equals and not key.startswith("#") else {}
        env = {**self.env, **own}
        passed, barred = (" ".join(self.lines(name, key, env)).upper() for key in ("passenv", "disallowpassenv"))
        kept = {key: value for key, value in self.env.items() if _listed(key, passed) and not _listed(key, barred)}
        cwd = posixpath.normpath(posixpath.join(self.folder, *self.lines(name, "changedir", env)[:1]))
        lines = (line for key in ("commandspre", "commands", "commandspost") for line in self.lines(name, key, env))
        commands = [line.strip().lstrip("-! ") for line in lines]
        return Environment(name, cwd, kept | own, [(self.origin(command), command) for command in commands])

    @property
    def folder(self) -> str:
        return (self.checkout.top / self.path).parent.as_posix()

    def origin(self, command: str) -> Origin:
        """The line that shares most words with a command: the parsers keep no positions."""
        words = set(re.findall(r"\w+", command))
        shared = [
            len(words.intersection(re.findall(r"\w+", line))) for line in self.checkout.read(self.path).split("\n")
        ]
        return Origin(self.path, shared.index(max(shared)) + 1)

    def lines(self, name: str, key: str, env: Mapping[str, str]) -> list[str]:
        own = [keys for title, keys in self.sections.items() if name in _names(title.partition("testenv:")[2])]
        titles = _names(next((keys["base"] for keys in own if "base" in keys), "testenv"))
        bases = [self.sections.get(title) or self.sections.get(f"testenv:{title}", {}) for title in titles]
        text = next((keys[key] for keys in (*own, *bases) if key in keys), "")
        text = re.sub(r"(?<=\s)\[\](?=\s|$)", "{posargs}", _for_factors(text, name))
        for _ in range(_MAX_NESTING):
            text = _SUBSTITUTION.sub(lambda match: self.substitute(match[1], name, env), text)
            if len(text) > MAX_LENGTH:
                raise ValueError("refers to itself without end")
        return [line for line in text.splitlines() if line.strip()]

    def substitute(self, text: str, name: str, env: Mapping[str, str]) -> str:
        if reference := re.fullmatch(r"\[(.+)\](\w+)", text):
            return _for_factors(self.sections.get(reference[1], {}).get(reference[2].replace("_", ""), UNKNOWN), name)
        kind, _, rest = text.partition(":")
        if kind == "posargs":
            return self.posargs or rest
        if kind == "env":
            variable, colon, default = rest.partition(":")
            return env.get(variable, default if colon else UNKNOWN)
        known = {"toxinidir": self.folder, "toxroot": self.folder, "envname": name, "envpython": "python", "/": "/"}
        return known.get(text.replace("_", ""), UNKNOWN)


def _listed(name: str, patterns: str) -> bool:
    return any(fnmatch(name.upper(), pattern) for pattern in patterns.replace(",", " ").split())


def _for_factors(text: str, name: str) -> str:
    """Keep a line such as `py311-!gpu,docs: ...` only if the environment's name has those factors."""
    lines = []
    for line in text.replace("\\\n", " ").splitlines():
        if not (match := _FACTORS.fullmatch(line.strip())):
            lines.append(line)
        elif _has_factors(name, match[1]):
            lines.append(match[2])
    return "\n".join(lines)


def _has_factors(name: str, condition: str) -> bool:
    factors = {name, *name.split("-")}
    return any(
        all((part.removeprefix("!") in factors) != part.startswith("!") for part in choice.split("-"))
        for choice in _names(condition)
    )
