"""Tries a support function by itself, to show that its signs of devices lead to nothing.

A shared helper often has such a sign, as one does that loosens a tolerance on some device. Without this, every test
that names it would be evaluated to its end.
"""

from __future__ import annotations

from testgen.config.lanes import MANY_GPUS
from testgen.devices.machines import Rig
from testgen.devices.trials import Trial, Trials
from testgen.interpret.functions import Function
from testgen.interpret.library.mocks import MOCKED
from testgen.interpret.world import VARIABLE, is_about_devices
from testgen.project.files import Reads
from testgen.project.memo import Memo


class Helpers:
    def __init__(self, rig: Rig, anywhere: Trials) -> None:
        """`anywhere` takes every variable as unknown, so what it shows ties a test to no world."""
        self.m, self._anywhere, self._here = rig.m, anywhere, Trials(rig)
        self._answers: Memo[bool] = Memo(rig.m.project.files, rig.m.oracle.agrees)

    def is_harmless(self, helper: Function) -> bool:
        """Whatever it is given, and whichever devices the machine has."""
        key = helper.module.path, helper.name
        files = self.m.project.files
        with files.recording() as reads:
            found = self._answers.get(key, lambda: self._try(self._anywhere, *key) or self._try(self._here, *key))
        files.reads.include(reads)
        return found and not self._has_changed_settings(reads)

    def _has_changed_settings(self, reads: Reads) -> bool:
        """A helper is tried as things stand after the imports, and the case may have changed that since."""
        patches = self.m.patches.data
        variables = [f"{VARIABLE}{name}" for topic, name in reads.facts if topic == "variable"]
        for variable in variables:
            self.m.oracle.depend_on_preset(variable)
        if any(name.startswith(MOCKED) or name == VARIABLE for name in patches) or not patches.keys().isdisjoint(
            variables
        ):
            return True
        return any(module.layer != module.owner for module in self.m.loader.askers if variables)

    def _try(self, trials: Trials, path: str, name: str) -> bool:
        m, files = trials.m, self.m.project.files
        world = m.oracle.world
        with files.recording() as reads, m.heap.pristine():
            try:
                poor = trials.run(world._replace(devices=()), path, name)
                is_harmless = _does_nothing(poor) and not poor.checks_after_asking
                if is_harmless and poor.asked:
                    rich = trials.run(world._replace(devices=MANY_GPUS), path, name)
                    is_harmless = _does_nothing(rich) and not (rich.checks_after_asking and _counts_devices(reads))
            finally:
                m.oracle.enter(world)
        is_tied = trials is self._here
        reads.facts = {each: given for each, given in reads.facts.items() if is_tied and not is_about_devices(each)}
        reads.direct &= reads.facts.keys()
        files.reads.include(reads)
        return is_harmless


def _counts_devices(reads: Reads) -> bool:
    """If not, a machine with one GPU is told the same as the rich one."""
    about_devices = filter(is_about_devices, reads.facts)
    return any(topic != "has" or not subject.endswith(":1") for topic, subject in about_devices)


def _does_nothing(trial: Trial) -> bool:
    body = trial.body
    if trial.asked and (trial.result != frozenset(["None"]) or trial.sets_attributes):
        return False
    acts = body.lacks or body.doubt or body.uses or body.breakpoints or body.over_targets or body.may_be_skipped
    return (
        body.finished
        and bool(body.entered)
        and not (acts or trial.returns_idly or trial.gives_risk or trial.gives_object)
    )
