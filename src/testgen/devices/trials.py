"""Evaluates one definition of product code with unknown arguments, without a GPU and then with every kind."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from testgen import limits
from testgen.collect.execution import Run
from testgen.devices.bodies import Body, body_of, refusals
from testgen.devices.cargo import Cargo
from testgen.devices.events import DeviceState, ShownRisky, checks_in
from testgen.devices.handles import Handle
from testgen.devices.machines import Rig, make_rig
from testgen.devices.signs import Signs
from testgen.devices.summaries import Summaries, Summary
from testgen.interpret import branching
from testgen.interpret.classes import Class, Descriptor, Instance
from testgen.interpret.core import Args, Attributes, Exit, Keywords, Module, OutOfSteps, Raised, Thing, Value
from testgen.interpret.events import ReturnsEarly
from testgen.interpret.functions import Function, Wrapper, layers, unknown_arguments
from testgen.interpret.library.functional import Manager
from testgen.interpret.modules import load, top_frame
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import MISSING, MORE, UNKNOWN, Falsy, Likely, OneOf, Truthy, Unknown, is_scalar, sure
from testgen.interpret.world import asks_about_devices
from testgen.model import ANY_GPU, MANY, Device, World
from testgen.project.sources import Project

_DEPTH_COMPARED = 4


class Trial(NamedTuple):
    body: Body
    gives_risk: bool
    """Its result, or an attribute that it sets, holds a GPU's name or risky code."""
    gives_object: bool
    """Or an object with risky methods."""
    result: frozenset[str] | None
    """None if it gave none."""
    attributes: dict[str, Value]
    """What it set on `self`."""
    asked: bool
    """It depends on the machine's devices."""
    returns_idly: bool
    """It may return early, before it has checked anything."""
    asks_vaguely: bool
    """It asks for devices of a kind that is unknown here."""
    checks_after_asking: bool
    """It asserts or may raise, with data that may depend on them."""

    @property
    def sets_attributes(self) -> bool:
        return bool(self.attributes.keys() - {MORE})


class Verdict(NamedTuple):
    summary: Summary
    probed: tuple[str, ...] = ()
    """The attributes of `self` that it gives other values where there is a GPU."""
    is_factory: bool = False
    """It gives, or keeps, an object with risky methods."""


def for_any_machine(
    project: Project, signs: Signs, summaries: Summaries, variables: tuple[tuple[str, str], ...]
) -> Trials:
    """Trials that hold whatever the platform is, and the variables besides these."""
    rig = make_rig(project, (World(env=variables),), signs, summaries)
    rig.m.any_machine = True
    return Trials(rig)


class Trials:
    def __init__(self, rig: Rig) -> None:
        self.m, self.policy, self.inspector = rig.m, rig.policy, rig.inspector
        self.poor = rig.m.oracle.world
        self.rich = self.poor._replace(devices=(Device(ANY_GPU, MANY),))
        self._probed: dict[tuple[World, str, str], dict[str, Value]] = {}
        """For each class, the attributes whose values come from a probe."""

    def summarise(self, path: str, name: str) -> Verdict:
        poor = self.run(self.poor, path, name)
        body = poor.body
        if body.lacks or body.doubt:
            return Verdict(Summary(risky=True))
        rich = self.run(self.rich, path, name) if poor.asked else poor
        # An error that a branch of the poor machine may raise is as often a check of the arguments, and a skip on
        # both machines is no need. Such code is followed, but nothing is lost if that is cut short.
        failures = refusals(body, rich.body)
        refuses = any(each.doubt is None or each.is_assertion or each.speaks_of_gpus for each in failures)
        skips = body.may_be_skipped
        risky = poor.gives_risk or refuses or (skips and not rich.body.may_be_skipped)
        uses = any(not note.event.housekeeping for note in rich.body.uses)
        adapts = bool(uses or rich.body.adapts or rich.body.doubt or body.adapts)
        probed = [
            key
            for key in poor.attributes.keys() & rich.attributes.keys()
            if self._shape(poor.attributes[key]) != self._shape(rich.attributes[key])
        ]
        for world, trial in ((self.poor, poor), (self.rich, rich)):
            kept = self._probed.setdefault((world, path, name.rpartition(".")[0]), {})
            kept.update((key, trial.attributes[key]) for key in probed if _is_lasting(trial.attributes[key]))
        differs = None not in (poor.result, rich.result) and poor.result != rich.result
        stops = failures or skips or body.breakpoints or rich.body.skipped or (body.returned and uses)
        steers = bool(stops or probed or differs or poor.asks_vaguely or Likely.__name__ in (poor.result or ()))
        adapts = adapts or (rich.gives_risk and not risky and bool(probed))
        return Verdict(Summary(risky, steers, adapts), tuple(sorted(probed)), poor.gives_object)

    def could_be_switched_on(self, path: str, name: str, settings: Collection[str]) -> bool:
        """Whether it may use a GPU once these names of its module have other values."""
        return any(not note.event.housekeeping for note in self.run(self.rich, path, name, settings).body.uses)

    def run(self, world: World, path: str, name: str, unknown_globals: Collection[str] = ()) -> Trial:
        m = self.m
        m.oracle.enter(world)
        asker = m.project.files.reads
        steps = limits.SUMMARY_STEPS.most
        result: Value = None
        attributes: dict[str, Value] = {}
        with m.project.files.recording() as reads, m.heap.overlay(), m.fresh(steps, in_body=True) as trace:
            module = load(m, path)
            m.frames.append(top_frame(module, 1))
            for each in unknown_globals:
                m.store(module, each, UNKNOWN)
            raised, finished, shape, cargo = None, True, None, Cargo()
            try:
                self.policy.registries.import_risky(path)
                result = branching.run_to_end(m, lambda: Exit("next", self._evaluate(module, name))).value
                subject = trace.state(DeviceState).subject
                attributes = (
                    {key: sure(each) for key, each in subject.data.items()} if isinstance(subject, Instance) else {}
                )
                kept = [None if result is subject else result, *attributes.values()]
                cargo, shape = self.inspector.cargo(kept), self._shape(result)
            except ShownRisky:
                pass  # its trace says why
            except Raised as error:
                raised = error
            except (OutOfSteps, RecursionError):
                m.hit(limits.SUMMARY_STEPS)
                finished = False
            body = body_of(Run(trace, raised, finished, steps - m.steps), None)
        asker.include(reads)
        asked = asks_about_devices(reads)
        # A module may have asked as it was imported, and it is not known what came after that.
        before = (
            0 if any(map(asks_about_devices, (module.reads, *reads.parts))) else trace.state(DeviceState).checks_before
        )
        checks_after = asked and (raised is not None or checks_in(trace) > before)
        returns_idly = any(not note.event.checks for note in trace.notes_of(ReturnsEarly))
        gives_risk = bool(cargo.devices or cargo.code)
        gives_object, is_vague = bool(cargo.objects), trace.state(DeviceState).asks_vaguely
        return Trial(body, gives_risk, gives_object, shape, attributes, asked, returns_idly, is_vague, checks_after)

    def _evaluate(self, module: Module, name: str) -> Value:
        """A function's result, or a variable's value."""
        m = self.m
        holder: Value = module
        *owners, last = name.split(".")
        for owner in owners:
            found = sure(holder.data.get(owner)) if isinstance(holder, Attributes) else None
            holder = next((each for each in _options(found) if isinstance(each, Class)), None)
        if not isinstance(holder, Attributes) or last not in holder.data:
            # A definition that this machine does not have, or one that is out of reach. Only the second is a risk.
            if module.problem or (holder is None and owners[0] in module.data):
                raise OutOfSteps
            return MISSING
        value = sure(holder.data[last])
        m.frames[-1].line = next((each.line for each in layers(value) if isinstance(each, Function)), 1)
        cls = holder if isinstance(holder, Class) else None
        return value.each(m, lambda each: self._call(each, cls)) if type(value) is OneOf else self._call(value, cls)

    def _call(self, value: Value, cls: Class | None) -> Value:
        m = self.m
        args, keywords = unknown_arguments()
        if isinstance(value, Descriptor):
            first = [] if value.kind == "staticmethod" else [cls] if value.kind == "classmethod" else [self._self(cls)]
            if value.setter is not None:
                m.choose(frozenset(), [lambda: self._enter(value.setter, [*first, UNKNOWN], {}), lambda: None])
            return self._enter(value.function, [*first, *args], keywords)
        if isinstance(value, Function | Wrapper):
            return self._enter(value, [self._self(cls), *args] if cls else args, keywords)
        return m.demand(value) if isinstance(value, Deferred) or self.policy.is_notable(value) else value

    def _enter(self, callee: Value, args: Args, keywords: Keywords) -> Value:
        """Its own summary is what is being made, so it must not be applied."""
        m = self.m
        state = m.trace.state(DeviceState)
        state.summarised = layers(callee)
        result = m.call(callee, args, keywords)
        if isinstance(result, Manager):
            entered = result.enter(m)
            if entered.leave:
                entered.leave()
            return entered.value
        return m.demand(result) if isinstance(result, External) and self.policy.is_notable(result) else result

    def _self(self, cls: Class | None) -> Value:
        if cls is None:
            return UNKNOWN
        m = self.m
        instance = m.trace.state(DeviceState).subject = Instance(m, cls)
        for base in reversed(cls.mro(m)):
            if isinstance(base, Class):
                instance.data.update(self._probed.get((m.oracle.world, base.module.path, base.name), {}))
        instance.data[MORE] = UNKNOWN
        return instance

    def _shape(self, value: Value, depth: int = _DEPTH_COMPARED) -> frozenset[str]:
        """What is known of a value. It is equal for two, from different worlds, that no caller could tell apart."""
        value = sure(value)
        if is_scalar(value):
            return frozenset([repr(value)])
        if isinstance(value, Handle):
            return frozenset([value.label])
        if isinstance(value, Likely | Falsy | Truthy):
            return frozenset([type(value).__name__])
        if isinstance(value, Function | Class | External):
            return frozenset([value.name])
        if isinstance(value, Instance):
            return frozenset([value.cls.name])  # its own methods' summaries cover what it holds
        parts = value if type(value) is tuple else value.parts() if isinstance(value, Thing) else ()
        return frozenset().union(*(self._shape(part, depth - 1) for part in parts if depth))


def _options(value: Value) -> tuple[Value, ...]:
    return value.options if type(value) is OneOf else (value,)


def _is_lasting(value: Value) -> bool:
    """Whether it can be kept from one evaluation to the next."""
    return all(is_scalar(each) or isinstance(each, Handle | Unknown) for each in _options(value))
