"""Reads JUnit XML, and maps its names back to node ids."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple
from xml.parsers import expat

from testgen.errors import UserError
from testgen.runtime.ids import file_of, without_parameters, without_xdist_group
from testgen.runtime.properties import JobProperties


class Result(NamedTuple):
    classname: str
    name: str
    seconds: float = 0.0
    outcome: Literal["passed", "failed", "skipped"] = "passed"
    """An expected failure ran, and so counts as passed."""
    tries: int = 1
    reason: str = ""
    """Why it was skipped."""


class Run(NamedTuple):
    """One `<testsuite>`, with one result for each case: that of its last try."""

    properties: dict[str, str]
    results: list[Result]

    @property
    def job(self) -> JobProperties:
        return JobProperties.from_junit(self.properties)


def read_junit(path: Path) -> list[Run]:
    reader, parser = _Reader(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.StartDoctypeDeclHandler = _refuse_doctype
    try:
        with path.open("rb") as stream:
            parser.ParseFile(stream)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise UserError(f"{path}: is not JUnit XML: {error}") from None
    return [Run(properties, list(results.values())) for properties, results in reader.suites]


def _refuse_doctype(*_: object) -> None:
    raise ValueError("it has a DOCTYPE, whose entities could exhaust memory")


class _Reader:
    def __init__(self) -> None:
        self.suites: list[tuple[dict[str, str], dict[tuple[str, str], Result]]] = []
        self._open: list[int] = []
        self._result: Result | None = None
        self._in_teardown = False
        self._started = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._started and tag not in ("testsuites", "testsuite"):
            raise ValueError(f"it starts with <{tag}>")
        self._started = True
        if tag == "testsuite":
            self._open.append(len(self.suites))
            self.suites.append(({}, {}))
        elif self._result is not None:
            if tag in ("failure", "error"):
                self._result = self._result._replace(outcome="failed")
                self._in_teardown = attributes.get("message", "").startswith("failed on teardown")
            elif tag == "skipped" and attributes.get("type") != "pytest.xfail":
                self._result = self._result._replace(outcome="skipped", reason=attributes.get("message", ""))
        elif tag == "testcase" and self._open:
            name = without_xdist_group(attributes.get("name", ""))
            self._result = Result(attributes.get("classname", ""), name, _seconds(attributes.get("time", "")))
            self._in_teardown = False
        elif tag == "property" and self._open:
            self.suites[self._open[-1]][0][attributes.get("name", "")] = attributes.get("value", "")

    def end(self, tag: str) -> None:
        if tag == "testsuite":
            self._open.pop()
        elif tag == "testcase" and self._result is not None and self._open:
            result, self._result = self._result, None
            results = self.suites[self._open[-1]][1]
            earlier = results.get(result[:2])
            if earlier and earlier.outcome == "failed" and self._in_teardown:  # pytest writes that try as two cases
                result = earlier._replace(seconds=earlier.seconds + result.seconds)
            elif earlier:
                result = result._replace(tries=earlier.tries + 1)
            results[result[:2]] = result


def _seconds(text: str) -> float:
    try:
        seconds = float(text or 0)
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise ValueError(f"a test's time is {text!r}, which is not a number of seconds")
    return max(seconds, 0.0)  # a clock that was set back gives less


def junit_name(node_id: str) -> tuple[str, str]:
    """The `classname` and `name` that pytest writes."""
    test = without_parameters(node_id)
    path, *names = test.split("::")
    *outer, name = path.removesuffix(".py").replace("/", "."), *names
    return ".".join(outer), name + node_id[len(test) :]


class NodeIds:
    """A `classname` does not say where the path ends, so known tests are mapped forward and looked up."""

    def __init__(self, test_ids: Iterable[str]) -> None:
        self._tests: dict[tuple[str, str], list[str]] = {}
        self._files: dict[str, str] = {}
        for test_id in dict.fromkeys(map(without_parameters, test_ids)):
            self._tests.setdefault(junit_name(test_id), []).append(test_id)
            self._files.setdefault(junit_name(file_of(test_id))[1], file_of(test_id))

    def find(self, classname: str, name: str) -> str | None:
        return next(iter(self.find_all(classname, name)), None)

    def find_all(self, classname: str, name: str) -> list[str]:
        """There are several where `v1.2/` and `v1/2/` collide. A known file's unknown tests are found too."""
        function, bracket, parameters = name.partition("[")
        if tests := self._tests.get((classname, function)):
            return [test + bracket + parameters for test in tests]
        parts = classname.split(".")
        for start in range(len(parts)):  # past what --junit-prefix added
            if tests := self._tests.get((".".join(parts[start:]), function)):
                return [test + bracket + parameters for test in tests]
            for end in range(len(parts), start, -1):
                if path := self._files.get(".".join(parts[start:end])):
                    return ["::".join([path, *parts[end:], name])]
        return []
