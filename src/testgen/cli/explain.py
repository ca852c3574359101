"""`testgen explain`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from testgen.cli.lint import add_lane_options
from testgen.cli.options import add_analysis_options, settings_from
from testgen.config.filters import contains
from testgen.errors import UserError, did_you_mean
from testgen.lint.engine import gather, judge
from testgen.lint.explanation import explain_test
from testgen.lint.request import Request
from testgen.lint.rule import load_rule, rule_names
from testgen.lint.suppressions import rule_name
from testgen.plan.description import manifest_path
from testgen.plan.manifests import read_manifest
from testgen.project.files import Files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="NODEID|RULE", help="a case, test, class or file; or a rule's name")
    add_analysis_options(parser, paths=False)
    add_lane_options(parser)
    parser.add_argument("--manifest", type=Path, metavar="FILE", help="where to find shards (default: the project's)")


def run(args: argparse.Namespace) -> int:
    subject: str = args.subject
    if rule_name(subject) in rule_names():
        rule = load_rule(rule_name(subject))
        print(f"{rule.name} ({rule.level})\n\n{rule.page}")
        return 0
    if not os.path.exists(subject) and not any(sign in subject for sign in (".", "/", "\\", "::")):
        raise UserError(f"{subject!r} is neither a rule nor a node id{did_you_mean(subject, rule_names())}")
    print("\n\n".join(_explanations(args)))
    return 0


def _explanations(args: argparse.Namespace) -> list[str]:
    args.paths = [args.subject]
    settings = settings_from(args)
    node = settings.relative(args.subject)
    request = Request((node.partition("::")[0],), args.gpu_select, args.cpu_select)
    context = gather(settings, request, Files(settings.rootdir))
    tests = [
        test
        for test in context.tests
        if contains(node, test.id) or (contains(test.id, node) and {node, None} & {case.id for case in test.cases})
    ]
    if not tests:
        ids = [case.id or test.id for test in context.tests for case in test.cases if "[" in node]
        raise UserError(f"{args.subject}: no such test{did_you_mean(node, ids or [t.id for t in context.tests])}")
    path = args.manifest or manifest_path(settings)
    manifest = read_manifest(path) if args.manifest or path.exists() else None
    report = judge(context)
    return ["\n".join(explain_test(context, report, manifest, test, node)) for test in tests]
