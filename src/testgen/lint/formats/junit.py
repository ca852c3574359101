"""JUnit XML, for CI systems that show test reports. A finding is a test case: an error fails, a warning skips."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from testgen.lint.findings import Report, Severity
from testgen.lint.formats import View, details, findings_of, from_checkout, summary

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def render(report: Report, view: View) -> str:
    findings = findings_of(report, view)
    failures = sum(finding.severity is Severity.ERROR for finding in findings)
    counts = {"tests": len(findings) + 1, "failures": failures, "errors": 0, "skipped": len(findings) - failures}
    root = Element("testsuites", name="testgen")
    suite = SubElement(root, "testsuite", {"name": "testgen lint", **{key: str(n) for key, n in counts.items()}})
    properties = SubElement(suite, "properties")
    for name, value in (("files", report.files), ("tests", report.tests), ("unknown", len(report.undecided))):
        SubElement(properties, "property", name=name, value=str(value))
    names: set[tuple[str, str]] = set()
    for finding in findings:
        file, name = from_checkout(finding.path, view.settings), finding.test or f"{finding.path}:{finding.line}"
        while (finding.rule, name) in names:  # GitLab drops a test case whose name it has seen
            name += "'"
        names.add((finding.rule, name))
        case = SubElement(suite, "testcase", classname=finding.rule, name=name, file=file, line=str(finding.line))
        tag = "failure" if finding.severity is Severity.ERROR else "skipped"
        lines = [f"{file}:{finding.line}: {finding.headline}", *details(finding)]
        SubElement(case, tag, message=finding.headline).text = "\n".join(lines)
    # A clean report still has one test case, since some readers refuse a file with none.
    SubElement(SubElement(suite, "testcase", classname="testgen", name="summary"), "system-out").text = summary(report)
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text.encode("ascii", "xmlcharrefreplace").decode()}\n'
