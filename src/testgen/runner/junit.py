"""The merged JUnit file: a suite for each step, and exactly one `<testcase>` for each case that ran."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from testgen.plan.junit import junit_name
from testgen.runner.report import StepReport
from testgen.runner.results import Attempt, Result, Status, Subject

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(reports: Iterable[StepReport]) -> bytes:
    root = Element("testsuites", name="testgen run")
    root.extend(map(_suite, reports))
    indent(root)
    text = _NOT_XML.sub(lambda found: f"#x{ord(found[0]):02X}", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _suite(report: StepReport) -> Element:
    results = report.results
    suite = Element("testsuite", name=report.name, tests=str(len(results)))
    _add_properties(suite, report.job.to_junit().items())
    suite.extend([_case(result, report.configured.junit_prefix) for result in results])
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{sum(result.decisive.seconds for result in results):.3f}")
    suite.set("timestamp", report.started.isoformat(timespec="seconds"))
    return suite


def _case(result: Result, prefix: str | None) -> Element:
    classname, name = ("testgen", result.id) if result.subject is Subject.LANE else junit_name(result.id)
    decisive = result.decisive
    classname = ".".join(filter(None, (prefix, classname)))
    case = Element("testcase", classname=classname, name=name, time=f"{decisive.seconds:.3f}")
    flaky = result.status is Status.FLAKY
    _add_properties(case, [*decisive.properties, *([("testgen.flaky", "true")] if flaky else [])])
    if decisive.status.bad:
        in_test = result.subject is Subject.CASE and decisive.status is not Status.ERROR
        _add_attempt(case, "failure" if in_test else "error", decisive).text = decisive.details
    elif decisive.status is not Status.PASSED:
        kind = "pytest.xfail" if decisive.status is Status.XFAILED else "pytest.skip"
        SubElement(case, "skipped", type=kind, message=decisive.message)
    for attempt in result.failures:
        if attempt is not decisive:  # as Maven Surefire writes them, which CI servers know
            earlier = _add_attempt(case, "flakyFailure" if flaky else "rerunFailure", attempt)
            SubElement(earlier, "stackTrace").text = attempt.details
    return case


def _add_attempt(case: Element, tag: str, attempt: Attempt) -> Element:
    return SubElement(case, tag, type=attempt.status.value, message=attempt.message)


def _add_properties(parent: Element, pairs: Iterable[Sequence[str]]) -> None:
    if properties := [Element("property", name=name, value=value) for name, value in pairs]:
        SubElement(parent, "properties").extend(properties)
