"""`testgen graph`."""

from __future__ import annotations

import argparse
import sys

from testgen.analysis.graph.build import Graph, build_graph
from testgen.analysis.suite import analyse
from testgen.cli.options import add_analysis_options, positive, settings_from
from testgen.config.settings import Settings
from testgen.emit.graph import FORMATS
from testgen.errors import UserError, did_you_mean


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    parser.add_argument("--format", choices=FORMATS, default="json")
    parser.add_argument("--around", metavar="NODE", help="only a node's neighbours: a test, file, symbol or bare name")
    parser.add_argument("--depth", type=positive, default=2, metavar="N", help="with --around, how many edges away")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    worlds = [step.world for lane in settings.lanes for step in lane.steps]
    suite = analyse(settings, [settings.relative(path) for path in args.paths], worlds, needs=False)
    graph = build_graph(settings, suite)
    nodes = graph.around(_find(settings, graph, args.around), args.depth) if args.around else graph.digraph
    sys.stdout.write(FORMATS[args.format](*graph.records(nodes)))
    return 0


def _find(settings: Settings, graph: Graph, argument: str) -> str:
    for spelling in (settings.relative(argument), argument, settings.relative(argument).partition("[")[0]):
        if spelling in graph.digraph:
            return spelling
    named = sorted(node for node in graph.digraph if node.endswith("::" + argument.replace(".", "::")))
    if len(named) > 1:
        raise UserError(f"{argument} is defined more than once; choose from {', '.join(named[:10])}")
    if not named:
        raise UserError(f"there is no node {argument}{did_you_mean(argument, graph.digraph)}")
    return named[0]
