"""Runs the pages beside this file: `expression  # => repr` must hold both for testgen and for Python itself.

`# => unknown` says that testgen must not claim to know the value. It gives each value as a test's id.
"""

import re
from pathlib import Path

import pytest

from specification import by_testgen, sections, write

SECTIONS = {title: files["test_it.py"] for title, files in sections(Path(__file__).parent).items()}
CLAIM = re.compile(r"^( *)(.*?) +# => (.*)$", re.M)
PROGRAM = """
shown = []
{}
import pytest
@pytest.mark.parametrize("x", [pytest.param(0, id=f"{{n}} {{text}}") for n, text in enumerate(shown)])
def test_values(x): ...
"""
PLAIN_IDS = "[pytest]\ndisable_test_id_escaping_and_forfeit_all_rights_to_community_support = true"


def program(source):
    return PROGRAM.format(CLAIM.sub(r"\1shown.append(repr((\2)))", source))


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    files = {f"test_{n}.py": program(source) for n, source in enumerate(SECTIONS.values())}
    tests = by_testgen(write(tmp_path_factory.mktemp("language"), {**files, "pytest.ini": PLAIN_IDS}))
    cases = {test["id"]: test["cases"] for test in tests}
    return {title: cases[f"test_{n}.py::test_values"] for n, title in enumerate(SECTIONS)}


@pytest.mark.parametrize("title", SECTIONS)
def test_section(title, evaluated):
    claims = [claim for _, _, claim in CLAIM.findall(SECTIONS[title])]
    real = {"__name__": __name__}
    exec(program(SECTIONS[title]), real)

    assert [text if claim != "unknown" else claim for text, claim in zip(real["shown"], claims, strict=True)] == claims
    assert [case["id"].partition(" ")[2][:-1] if case["id"] else "unknown" for case in evaluated[title]] == claims
