"""What the commands print with which scripts find their own folder, or set variables for later steps."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from itertools import takewhile

from testgen.adopt.jobs import UNKNOWN

_SILENT = {"mkdir", "rm", "cp", "mv", "touch", "chmod", "set"}


def printed(words: Sequence[str], cwd: str, top: str) -> list[str]:
    """The lines, of which one that is not known is `UNKNOWN`."""
    match [word for word in words if word != "--"]:
        case ["echo", *arguments]:
            options = arguments.pop(0) if arguments and re.fullmatch("-[neE]+", arguments[0]) else ""
            text = " ".join(arguments)
            return (_unescaped(text) if "e" in options else text).split("\n")
        case ["printf", form, *values] if not form.startswith("-"):
            return _formatted(_unescaped(form), values).removesuffix("\n").split("\n")
        case ["pwd", *_]:
            return [cwd]
        case ["git", "rev-parse", "--show-toplevel"]:
            return [top]
        case ["dirname", path] if UNKNOWN not in path:
            return [posixpath.dirname(path) or "."]
        case ["basename", path, *suffix] if UNKNOWN not in path and "*" not in path:
            return [posixpath.basename(path.rstrip("/")).removesuffix("".join(suffix))]
        case ["realpath", path] | ["readlink", "-f", path]:
            return [posixpath.normpath(posixpath.join(cwd, path))]
        case ["find", *arguments] if not {"-exec", "-printf"}.intersection(arguments):
            return found_by(arguments)
        case [name, *_] if name in _SILENT:
            return []
    return [UNKNOWN]


def found_by(arguments: Sequence[str]) -> list[str]:
    """Of the paths that `find` gives, only the folders are known in which it starts."""
    folders = takewhile(lambda word: word[:1] not in "-(!", arguments)
    return [posixpath.join(folder, UNKNOWN) for folder in folders] or [UNKNOWN]


def doubted(line: str) -> str:
    """A line that may not have been printed. Of `NAME=value`, the name still says what may have changed."""
    name = re.match(r"[\w-]+(?==|<<)", line)
    return f"{name[0]}={UNKNOWN}" if name else UNKNOWN


def _unescaped(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\t", "\t")


def _formatted(form: str, values: list[str]) -> str:
    """printf uses its format again until the values run out."""
    pieces = re.split(r"(%[-\d.]*[a-z])", form)
    text = ""
    while True:
        for position, piece in enumerate(pieces):
            if position % 2:
                value = values.pop(0) if values else ""
                text += value if piece in ("%s", "%d") else UNKNOWN
            else:
                text += piece
        if not values or len(pieces) == 1:
            return text
