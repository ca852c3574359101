"""What a target leaves out by need, with the digest of the files that the target declares."""

from __future__ import annotations

from collections.abc import Mapping

from testgen.analysis.file_dependencies import FileDependencies
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.model import Suite, TestFile
from testgen.plan.needs import unwanted_ids
from testgen.runtime.stored_needs import digest_of_needs


def needs_arguments(
    settings: Settings, step: Step, file: TestFile, files: Mapping[str, FileDependencies]
) -> dict[str, object]:
    """Those of `testgen_lane`. A target with other files than these has another digest, and runs every case."""
    unwanted = unwanted_ids(step, Suite((file,), settings.base))
    if not unwanted:
        return {}
    sources, pending = {file.path}, [file.path]
    while pending:
        dependencies = files[pending.pop()]
        new = {*dependencies.imports, *dependencies.plugins} - sources
        sources |= new
        pending += new
    inputs = {*sources, *(data for path in sources for data in files[path].data), *filter(None, [settings.pytest.file])}
    return {
        "unwanted": sorted(node.partition("::")[2] for node in unwanted),
        "needs_digest": digest_of_needs(settings.rootdir, (), sorted(inputs)),
    }
