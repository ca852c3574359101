"""Turns what shapes each file's cases into the proofs of a manifest."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from testgen.config.settings import Settings
from testgen.model import Test, TestFile
from testgen.plan.description import filled
from testgen.plan.manifests import ids_by_file
from testgen.plan.proof.modules import Modules
from testgen.plan.proof.origins import Origins
from testgen.plan.proof.shaping import Shapes, Shaping
from testgen.plan.proof.writers import Writers
from testgen.plan.setups import with_xunit_setups
from testgen.project.files import Files
from testgen.project.imports import Imports
from testgen.runtime.ids import file_of, without_parameters
from testgen.runtime.proofs import EVERY_SOURCE, Proofs, SourceDigests

_NUMBERED = re.compile(r"(?<=[\[-])([^\W\d]\w*?)\d+(?=[\]-])")
"""Such as `cfg3`, which pytest makes of an argument's name and a position. `float32` looks the same."""
_COUNTING = re.compile(r"(?<!\d)0*([01])(?!\d)")
"""The first two positions, in ids that the project numbers in its own way."""


class _Proof(NamedTuple):
    reads: tuple[str, ...]
    gathering: bool
    ordered: frozenset[str]
    """The tests whose values come in one order everywhere, and the file itself if its generated tests do."""
    steady: frozenset[str]
    """The tests that are ordered unless a third party, which gives some of their values, is not."""
    generated: frozenset[str]


class Prover:
    def __init__(self, settings: Settings, files: Sequence[TestFile]) -> None:
        self._root = settings.rootdir
        self._files = files
        sources = Files(settings.rootdir, settings.drafts)
        self._modules = Modules(sources, Imports(settings, sources))
        self._writers = Writers(sources, self._modules)
        self._shaping = Shaping(self._modules)
        self._shapes: dict[str, Shapes] = {}
        self._cut_by_name: set[str] = set()

    def with_setups(self, file: TestFile) -> TestFile:
        """The file with `setup_class` and its like as fixtures, which are found while its source is at hand."""
        completed = with_xunit_setups(file, self._modules)
        self._shapes_of(file)
        return completed

    def may_cut(self, test: Test, ids: Collection[str]) -> bool:
        """Whether these cases of the test can go to different shards."""
        proof = self._proofs[test.path]
        if test.id in proof.ordered:
            return True
        arguments = {name for case in test.cases for name, _ in case.parameters}
        numbered = {name for node_id in ids for name in _NUMBERED.findall(node_id, len(test.id))}
        if numbered & arguments or (numbered and not arguments):
            return False
        counted = {digit for node_id in ids for digit in _COUNTING.findall(node_id, len(test.id))}
        # Of any other test, a shard still tells apart the cases whose ids spell their values.
        if test.id in proof.steady and len(counted) < 2:
            self._cut_by_name.add(test.id)
        return True

    def may_part(self, test: Test) -> bool:
        """Whether the test can be in another shard than the rest of its file: it is not the nth of a loose list."""
        proof = self._proofs[test.path]
        return test.id not in proof.generated or test.path in proof.ordered

    def manifest_entry(self, units: Iterable[str]) -> dict[str, Any]:
        """The proofs, for a plan with these units in its lanes."""
        cut = {without_parameters(unit) for unit in units if unit != without_parameters(unit)}
        cut |= {path for path, proof in self._proofs.items() if proof.generated}
        ordered = [each for each in cut if each in self._cut_by_name or each in self._proofs[file_of(each)].ordered]
        reads = {path: proof.reads for path, proof in sorted(self._proofs.items()) if proof.reads}
        folders = self._writers.folders if any(EVERY_SOURCE in paths for paths in reads.values()) else []
        digests = SourceDigests(self._root, Proofs(reads=reads, folders=tuple(folders)))
        return filled(
            {
                "digests": {path: digests.of_proof(path) for path in sorted(self._proofs)},
                "reads": {path: list(paths) for path, paths in reads.items()},
                "folders": folders,
                "gathering": sorted(path for path, proof in self._proofs.items() if proof.gathering),
                "ordered": ids_by_file(ordered),
            }
        )

    def _shapes_of(self, file: TestFile) -> Shapes:
        if file.path not in self._shapes:
            self._shapes[file.path] = _without_words(self._shaping.of_file(file))
        return self._shapes[file.path]

    @cached_property
    def _proofs(self) -> dict[str, _Proof]:
        shapes = {file.path: self._shapes_of(file) for file in self._files}
        shared = {variable for path in shapes for variable in shapes[path].whole.variables if variable[0] != path}
        changed = self._writers.changed(shared)
        return {file.path: _proof(file, shapes[file.path], changed) for file in self._files}


def _without_words(shapes: Shapes) -> Shapes:
    """They are most of the memory."""
    own = {test: dataclasses.replace(origins, words=set()) for test, origins in shapes.own.items()}
    return shapes._replace(shared=dataclasses.replace(shapes.shared, words=set()), own=own)


def _proof(file: TestFile, shapes: Shapes, changed: set[tuple[str, str]]) -> _Proof:
    def gathers(origins: Origins) -> bool:
        return origins.gathered or any(
            variable in changed for variable in origins.variables if variable[0] != file.path
        )

    def is_steady(origins: Origins) -> bool:
        return not origins.unordered and not gathers(origins)

    whole = shapes.whole
    # Where the evaluator listed every case, no third party had a say in which there are.
    open_ended = {
        test.id for test in file.tests if not test.complete and (shapes.shared.outside or shapes.own[test.id].outside)
    }
    open_file = not file.complete and whole.outside
    steady = {test.id for test in file.tests if is_steady(shapes.shared) and is_steady(shapes.own[test.id])}
    ordered = {test.id for test in file.tests if test.id in steady and test.complete and test.stable}
    if file.complete and shapes.generated <= ordered:
        ordered.add(file.path)
    # A variable of another module stays as it is only while no source gains a line that changes it.
    reads_variables = any(path != file.path for path, _ in whole.variables)
    above = {path for path in whole.paths if _is_conftest_above(path, file.path)}
    reads = [*sorted(whole.paths - above - {file.path}), *([EVERY_SOURCE] if reads_variables else [])]
    gathering = gathers(whole) or open_file or bool(open_ended)
    return _Proof(tuple(reads), gathering, frozenset(ordered), frozenset(steady), shapes.generated)


def _is_conftest_above(path: str, test_file: str) -> bool:
    return path.rpartition("/")[2] == "conftest.py" and test_file.startswith(path.removesuffix("conftest.py"))
