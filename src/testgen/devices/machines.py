"""Puts an evaluator together with its models, the profiles and the policy."""

from __future__ import annotations

from typing import NamedTuple

from testgen.collect import generated_methods, pytest_api, unittest_api
from testgen.collect.configuring import Configurations
from testgen.devices.cargo import Inspector
from testgen.devices.catalog import Catalog
from testgen.devices.library import ProfileLibrary
from testgen.devices.policy import DevicePolicy
from testgen.devices.signs import Signs
from testgen.devices.summaries import Summaries
from testgen.interpret import records
from testgen.interpret.core import Machine, Model
from testgen.interpret.evaluator import Evaluator
from testgen.interpret.library import functional, iteration, mocks, paths, reflection, system
from testgen.interpret.twins import Twins
from testgen.model import World
from testgen.project.sources import Project

MODELS: dict[str, Model] = {
    **iteration.MODELS,
    **reflection.MODELS,
    **functional.MODELS,
    **records.MODELS,
    **system.MODELS,
    **paths.MODELS,
    **mocks.MODELS,
    **pytest_api.MODELS,
    **unittest_api.MODELS,
    **generated_methods.MODELS,
}
CONSTANTS: dict[str, Model] = {**reflection.CONSTANTS, **system.CONSTANTS, **pytest_api.CONSTANTS}


class Rig(NamedTuple):
    m: Machine
    policy: DevicePolicy
    inspector: Inspector
    configurations: Configurations
    twins: Twins


def make_rig(project: Project, worlds: tuple[World, ...], signs: Signs, summaries: Summaries) -> Rig:
    catalog: Catalog = signs.catalog
    m = Evaluator(project, worlds, MODELS, CONSTANTS)
    m.library = ProfileLibrary(m, catalog)
    inspector = Inspector(m, catalog, signs, summaries)
    policy = m.policy = DevicePolicy(m, catalog, inspector)
    return Rig(m, policy, inspector, Configurations(m), Twins(m))
