"""The one policy of what is followed.

Support code is always followed. A call into product code is followed if its summary says that it is risky or steers,
or if it is given something that the summary did not allow for. Any other call is safe, and is left alone. Whatever
is not followed to its end, though it should have been, leaves a suspicion.
"""

from __future__ import annotations

from collections.abc import Iterable

from testgen import limits
from testgen.collect.events import CaseState, Parameter
from testgen.devices import omissions, presumptions, tails
from testgen.devices.cargo import Cargo, Inspector
from testgen.devices.catalog import Catalog
from testgen.devices.events import (
    Adapts,
    Depends,
    DeviceMissing,
    DeviceState,
    Failed,
    Place,
    SharedAtImport,
    ShownRisky,
    Suspicion,
)
from testgen.devices.handles import Handle, Target
from testgen.devices.registries import Registries
from testgen.devices.searches import Searches
from testgen.devices.summaries import UNFOLLOWED_FACTORIES, Summary
from testgen.devices.uses import device_of, inspect_call, is_test_case, suspect
from testgen.devices.vocabulary import GPU_WORD
from testgen.index.support import is_support
from testgen.interpret.branching import MayRaise
from testgen.interpret.classes import Class, Descriptor, Instance, Namespace, bind
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Attributes, Follow, Frame, Invocation, Leave, Machine, Mutable, Raised, Route, Value
from testgen.interpret.facts import NO_FACTS, Facts, names_in
from testgen.interpret.functions import Function, unknown_arguments
from testgen.interpret.library import system
from testgen.interpret.references import External
from testgen.interpret.values import MISSING, MORE, UNKNOWN, Result, Unknown, facts_of, is_class_name
from testgen.limits import Limit
from testgen.syntax import ir

_FOLLOW = Follow()
_LOGGING = frozenset({"getLogger", "get_logger", "debug", "info", "warning", "warn", "error"})
_NEVER_CALL_BACK = ("assert", "register")
_TRIVIAL_CALL_STEPS = 30
_ASSERTION = Raised(("builtins.AssertionError", "builtins.Exception", "builtins.BaseException"), UNKNOWN, "", ())


class DevicePolicy:
    def __init__(self, m: Machine, catalog: Catalog, inspector: Inspector) -> None:
        self.m, self.catalog, self.inspector = m, catalog, inspector
        self.searches: Searches | None = None
        """Without them, no quiet tail is left out."""
        self.registries = Registries(m, inspector.summaries)
        self.test_file = ""
        self._target_lists = catalog.names("target_lists")

    @property
    def state(self) -> DeviceState:
        return self.m.trace.state(DeviceState)

    def is_support(self, path: str) -> bool:
        return path == self.test_file or is_support(self.m.project, path)

    def may_be_support(self, last_name: str) -> bool:
        return "test" in last_name or "fixture" in last_name

    # What to follow.

    def route(self, call: Invocation) -> Route:
        callee = call.callee
        if self.m.in_body and call.name.endswith(self._target_lists) and not self.m.trace.state(CaseState).setting_up:
            self.m.note(Adapts(over_targets=True), "it goes through whichever targets the machine has")
        if isinstance(callee, External):
            return self._route_reference(call, callee)
        if isinstance(callee, Function):
            return _FOLLOW if callee.module.support else self._route_function(call, callee)
        if isinstance(callee, Class):
            return Leave.UNKNOWN if not callee.module.support and self.catalog.is_described(call.name) else _FOLLOW
        # What a safe call returned. It is worth finding out for known arguments, as a decorator has.
        vague = any(isinstance(arg, Unknown) for arg in call.args)
        return Leave.UNKNOWN if vague and not self._is_given_more(call) else _FOLLOW

    def _route_reference(self, call: Invocation, callee: External) -> Route:
        """Following a reference only finds its definition, which is then routed in its turn."""
        m = self.m
        if callee.home is None or m.library.is_opaque(callee.name) or self.catalog.is_described(callee.name):
            return Leave.UNKNOWN
        if m.forcing or self.state.thorough:
            return _FOLLOW
        if not m.in_body and not m.frames[-1].module.support:
            # What a call at the top of a module is handed, it may register.
            hands_over = len(m.frames) == 1 and any(isinstance(each, Attributes | Dict | List) for each in call.given)
            registers = hands_over and "regist" in call.name.lower()
            return _FOLLOW if registers or self.inspector.cargo(call.given).devices else Leave.FOR_LATER
        summary = self.inspector.summary_of(callee)
        if summary.is_followed or self._is_given_more(call) or self._is_predicate(call):
            return _FOLLOW
        return self._leave(call, summary)

    def _route_function(self, call: Invocation, function: Function) -> Route:
        m = self.m
        if not m.in_body:
            too_vague = m.forcing and self._is_too_vague() and not self.inspector.summary_of(function).is_followed
            return Leave.UNKNOWN if too_vague else _FOLLOW if m.forcing else self.route_for_value(call)
        if function in self.state.summarised and function not in m.trace.entered:
            return _FOLLOW
        if self.catalog.is_described(call.name) or self._moves_to_gpu(call, function):
            return Leave.UNKNOWN
        if function.is_nested:
            summary = Summary(risky=bool(self.inspector.cargo([function])), steers=True)
        else:
            summary = self.inspector.summary_of(function)
        if function.code.name == "__init__" and call.args and isinstance(call.args[0], Instance):
            summary = summary.merged(self._constructing(call.args[0]))
        is_given_more = not summary.risky and self._is_given_more(call)
        if summary.is_followed or is_given_more:
            if self.state.summarised and self._is_in_doubt():
                raise ShownRisky
            self.registries.import_risky(function.module.path)
            is_harmless = not summary.risky and self._has_all_that_is_given(call)
            limit = limits.PRESENT_DEVICE_STEPS if is_harmless else limits.PRODUCT_CALL_STEPS
            return self._budget(limit, may_use=summary.risky or is_given_more)
        if m.forcing and not self._is_too_vague():
            return _FOLLOW
        if self.state.thorough or self._is_predicate(call):
            return self._budget(limits.SAFE_CALL_STEPS, may_use=True)
        return self._leave(call, summary)

    def _is_too_vague(self) -> bool:
        """An earlier `return` on an unknown condition counts as one around the call."""
        return len(self.m.doubts) + len(self.m.pending) > limits.NESTED_DOUBTS.most

    def _has_all_that_is_given(self, call: Invocation) -> bool:
        """Whether a test hands the product GPUs that this machine has, so that nothing can fail for want of them."""
        places = self._cargo(call).devices if self.m.frames[-1].module.support else []
        return bool(places) and all(self.m.oracle.has(place.kinds.partition(":")[0], place.least) for place in places)

    def _is_predicate(self, call: Invocation) -> bool:
        """Followed product code often asks a helper what it was given, as in `if is_cupy_array(x):`."""
        last = call.name.rpartition(".")[2].lstrip("_")
        asks = last.startswith("is_") and GPU_WORD.search(last) is not None
        return asks and self.m.in_body and not self.m.frames[-1].module.support

    def _is_in_doubt(self) -> bool:
        """Whether a GPU that the world lacks may have been used so far."""
        trace = self.m.trace
        possible = (note.event.raised for note in trace.notes_of(MayRaise))
        return bool(trace.notes_of(Suspicion)) or any(
            isinstance(each, DeviceMissing) and not each.incidental for each in possible
        )

    def _constructing(self, instance: Instance) -> Summary:
        """An object's state decides what its risky methods do, so its constructor steers."""
        bases = [base for base in instance.cls.mro(self.m) if isinstance(base, Class)]
        summaries = [self.inspector.summary_of(base) for base in bases]
        is_risky = any(summary.risky for summary in summaries)
        if is_risky and instance not in self.state.objects:
            self.state.objects.append(instance)
        if any(summary.adapts for summary in summaries):
            self._note_adapts(instance.cls.name)
        return Summary(steers=is_risky)

    def _moves_to_gpu(self, call: Invocation, function: Function) -> bool:
        """The product's own `.cuda()` or `.to("cuda")` is taken to do what the framework's does."""
        entry = self.catalog.find("methods", function.code.name)
        if entry is None or not call.args or not isinstance(call.args[0], Instance):
            return False
        given = [*call.args[1:2], call.keywords.get("device")]
        return bool(entry.value) or any(
            isinstance(each, str | Handle) and self.inspector.cargo([each]) for each in given
        )

    def _is_given_more(self, call: Invocation) -> bool:
        """Whether the arguments hold what a summary does not allow for: a GPU that is not yet used, or risky code.

        Such code is first tried by itself, which is far cheaper than finding out whether the callee calls it.
        """
        cargo = self._cargo(call)
        if cargo.adapts and self.m.in_body:
            self._note_adapts(call.name)
        if not self.m.in_body:
            return bool(cargo.devices)
        has_device = self._has_unused_device(cargo)
        if has_device and self.m.frames[-1].module.support:
            self.state.escaped = True
        return has_device or (bool(cargo) and self.state.thorough) or self._is_on_registry(call, cargo)

    def _is_on_registry(self, call: Invocation, cargo: Cargo) -> bool:
        """A module's own object holds risky code. Only following the call can tell whether it picks that."""
        receiver = call.args[0] if call.args else None
        return isinstance(receiver, Mutable) and bool(receiver.owner) and bool(cargo.code)

    def _cargo(self, call: Invocation) -> Cargo:
        cargo = self.inspector.cargo(call.given)
        index = call.keywords.get("device")
        if type(index) is int and index >= 0:
            return Cargo([*cargo.devices, Place("gpu", index + 1, str(index))], cargo.code, cargo.objects)
        return cargo

    def _has_unused_device(self, cargo: Cargo) -> bool:
        """Once a device is surely used, following it further could show nothing new."""
        state = self.state
        if not state.used:
            return state.shared or bool(cargo.devices)
        return not state.has_used(cargo.devices)

    def _budget(self, limit: Limit, may_use: bool) -> Follow:
        m = self.m
        if not m.frames[-1].module.support:
            # The caller keeps some steps, with which it may still come to a use that settles the matter. It keeps most
            # of them if the callee only steers, as cutting that short leaves no suspicion.
            share = m.steps - m.steps // 10 if may_use else m.steps // 4
            return Follow(min(share, limit.most), limit)
        left = limits.PRODUCT_STEPS.most - m.trace.steps_in_calls
        if left < limit.most:
            return Follow(max(left, _TRIVIAL_CALL_STEPS), limits.PRODUCT_STEPS, contains_errors=True)
        return Follow(limit.most, limit, contains_errors=True)

    def _leave(self, call: Invocation, summary: Summary) -> Leave:
        """In a test's body, only a call that looks like a question, such as `has_feature("x")`, is taken up later."""
        if not self.m.in_body:
            return Leave.FOR_LATER
        if summary.adapts:
            self._note_adapts(call.name)
        is_question = not is_class_name(call.name) and all(type(each) in (str, bool) for each in call.given)
        return Leave.FOR_LATER if is_question and not self.m.forcing else Leave.UNKNOWN

    def _note_adapts(self, name: str) -> None:
        case = self.m.trace.state(CaseState)
        if not case.ambient and not self.m.trace.notes_of(Adapts):
            self.m.note(Adapts(), f"{name}() may use a GPU where there is one")

    def route_for_value(self, call: Invocation) -> Follow:
        m = self.m
        if m.forcing:
            return Follow(for_value=True)
        limit = limits.COLLECTION_CALL_STEPS
        if m.in_body or any(isinstance(each, Unknown) for each in call.given):
            limit = limits.SAFE_CALL_STEPS
        elif m.trace.steps_in_calls > limits.STATEMENT_PRODUCT_STEPS.most:
            m.hit(limits.STATEMENT_PRODUCT_STEPS)
            limit = limits.SAFE_CALL_STEPS
        steps = limit.most
        if not m.in_body and m.loader.stack and not m.frames[0].module.support:
            left = limits.PRODUCT_IMPORT_STEPS.most - (limits.MODULE_STEPS.most - m.steps)
            if left < steps:
                steps, limit = max(left, _TRIVIAL_CALL_STEPS), limits.PRODUCT_IMPORT_STEPS
        is_support = isinstance(call.callee, Function) and call.callee.module.support
        return Follow(steps, limit, for_value=True, contains_errors=not is_support)

    def route_decorator(self, decorator: Value, target: Value) -> Route:
        if not isinstance(target, Function | Class) or (
            "." in target.name and not self.inspector.summary_of(target).risky
        ):
            return Leave.UNKNOWN
        limit = limits.PRODUCT_DECORATOR_STEPS
        return Follow(limit.most, limit, for_value=True, contains_errors=True)

    def statements(self, frame: Frame, body: ir.Block) -> Iterable[ir.Statement]:
        function = frame.function
        if not (self.searches and self.m.in_body and isinstance(function, Function) and body is function.code.body):
            return body
        if tails.may_be_cut(self.inspector, function):
            return tails.statements(self.searches, frame, function, self._note_adapts)
        return body

    def hurries_loops(self) -> bool:
        return not (self.m.forcing or self.state.thorough or self.m.trace.state(CaseState).setting_up)

    def may_be_empty(self, facts: Facts) -> bool:
        return any(map(GPU_WORD.search, names_in(facts)))

    def waits_for(self, facts: Facts) -> bool:
        if not any(type(fact) is Parameter for fact in facts):
            return False
        self.m.note(Depends(facts))
        self.m.note(Suspicion(facts), "its test has too many cases to tell what this takes")
        return True

    def is_omitted(self, facts: Facts) -> bool:
        return bool(omissions.omitted_in(facts))

    def is_notable(self, value: Value) -> bool:
        if isinstance(value, Handle | Target):
            return True
        cargo = self.inspector.cargo([value])
        return bool(cargo) or cargo.steers

    # What was not followed.

    def unfollowed(self, call: Invocation) -> Value:
        m = self.m
        call = self._as_method(call)
        last = call.name.rpartition(".")[2]
        m.trace.checks += last.lower().startswith(("assert", "check"))
        m.trace.calls += last not in _LOGGING
        inspect_call(m, self.catalog, self.inspector, call)
        if not m.in_body:
            return self._unfollowed_at_import(call)
        callee = call.callee
        role = self.catalog.role(call.name)
        has_omitted = bool(self.state.lent)
        if has_omitted and isinstance(callee, Unknown):
            omissions.note_call(m, self.inspector, callee, call.given)
        if not (role.harmless or role.method or call.name.partition(".")[0] in self.catalog.packages):
            m.trace.blind_calls += 1
        if isinstance(callee, Instance) and call.name.startswith("."):
            keeps = any(m.library.keeps_type(base, last) for base in callee.cls.base_names(m))
            if keeps or role.method:
                return callee
        if isinstance(callee, Function) or (
            isinstance(callee, External) and callee.home and not m.library.is_opaque(callee.name)
        ):
            self._left_product_call(call)
            if has_omitted and (facts := omissions.of_question(call)):
                return Result(facts, call.name, call.args, call.keywords)
        else:
            self._left_outside_call(call, last)
        return presumptions.about_call(self.m, self.inspector, call)

    def _left_product_call(self, call: Invocation) -> None:
        """Either it is safe, or its definition could not be found."""
        callee = call.callee
        home = (
            callee.module.path
            if isinstance(callee, Function)
            else callee.home
            if isinstance(callee, External)
            else None
        )
        is_risky = self.inspector.summaries.of_any(home, call.name.rpartition(".")[2]).risky if home else False
        if is_risky and isinstance(callee, External) and not self.catalog.is_described(call.name):
            suspect(self.m, f"{call.name}() may use a GPU, and its definition is not found")
        if not call.name.rpartition(".")[2].startswith(_NEVER_CALL_BACK):
            self._try_callbacks(self.inspector.cargo(call.given), self._dispatches(call.callee), call.callee)
        self._forget_receiver(call)
        if home and self.inspector.summaries.named(home, UNFOLLOWED_FACTORIES):
            self.state.left_factories[call.name] = home

    def _dispatches(self, callee: Value) -> bool:
        """A method may call any other of its class."""
        if isinstance(callee, Function) and not callee.module.support:
            owner = self.inspector.summaries.of(callee.module.path, callee.name.partition(".")[0])
            if owner.dispatches:
                return True
        return self.inspector.summary_of(callee).dispatches

    def _left_outside_call(self, call: Invocation, last: str) -> None:
        is_method = call.name.startswith(".")
        cargo = self.inspector.cargo([*call.given, *(() if is_method or call.name else [call.callee])])
        if cargo.adapts:
            self._note_adapts(call.name)
        if last in _LOGGING or last.startswith(_NEVER_CALL_BACK):
            return
        if cargo.devices and call.name.partition(".")[0] not in self.catalog.packages and not is_method:
            self.state.escaped = True
        self._try_callbacks(cargo, any_method=False)
        if is_method and isinstance(call.callee, Unknown):
            self._on_unknown_receiver(call.callee, last)

    def _on_unknown_receiver(self, receiver: Unknown, method: str) -> None:
        """It may be an object that was lost track of, or one that a factory gave which was not followed."""
        m = self.m
        for instance in self.state.objects:
            if isinstance(instance, Instance) and self.inspector.cargo([instance.cls.own(m, method)]).code:
                self._try(m.attr(instance, method), (instance, method))
        for name, home in self.state.left_factories.items() if m.frames[-1].module.support else ():
            leads = self.inspector.summaries.named(home, method) if name in receiver.facts else ()
            for lead in leads:
                if lead.summary.risky and "." in lead.name:
                    suspect(m, f".{method}() may be {lead.name}(), which may use a GPU")

    def _unfollowed_at_import(self, call: Invocation) -> Value:
        for value in call.args:
            if isinstance(value, Namespace):  # globals(), given to code that may add tests to it
                self.m.store(value.holder, MORE, UNKNOWN)
            elif isinstance(value, Instance) and isinstance(call.callee, Unknown) and not value.cls.module.support:
                value.forget(self.m)  # a registry, given to whatever fills it
        if entry := self.catalog.find("random", call.name):
            is_array = len(call.args) > entry.value or "size" in call.keywords  # whose id is its position
            if not is_array:
                return Result(facts_of(system.random(self.m)), call.name, call.args, call.keywords)
        return MISSING

    def cut_short(self, call: Invocation, why: Limit | Raised) -> None:
        m = self.m
        if m.in_body:
            if isinstance(why, Raised):
                m.note(Failed(is_assertion=False), evidence=why.evidence)
            reason = f"seems to raise ({why.message})" if isinstance(why, Raised) else f"is past the limit of {why}"
            cargo = self._cargo(call)
            if self._has_unused_device(cargo):
                suspect(m, f"{call.name}() is given a GPU, and {reason}")
            elif self.inspector.cargo([call.callee]).code:
                suspect(m, f"{call.name}() may use a GPU, and {reason}")
            else:
                self._try_callbacks(cargo, self._dispatches(call.callee), call.callee)
        self._forget_receiver(call)

    def _forget_receiver(self, call: Invocation) -> None:
        receiver = call.args[0] if call.args else None
        if isinstance(receiver, Instance) and not is_test_case(self.m, receiver):
            receiver.forget(self.m)

    def _try_callbacks(self, cargo: Cargo, any_method: bool, caller: Value = None) -> None:
        """Evaluate what unfollowed code may call: of an object, its protocols and hooks, or any method."""
        m = self.m
        for value in cargo.code:
            self._try(value, value)
        for value in cargo.objects:
            if not isinstance(value, Instance):
                continue
            if (value, any_method) in self.state.tried:
                continue
            self.state.tried.add((value, any_method))
            for name, member in self.inspector.risky_methods(value.cls).items():
                if _are_siblings(member, caller):
                    continue  # the caller's summary covers what it calls in its own class
                is_known = name.startswith("__") or name in self.catalog.names("dispatch")
                is_hook = isinstance(member, Function) and member.module.support
                if (
                    name != "__init__"
                    and (is_known or is_hook or any_method)
                    and not self.catalog.find("methods", name)
                ):
                    self._try(bind(m, member, value, value.cls), (value, name))

    def _try(self, callback: Value, key: object) -> None:
        m = self.m
        if key in self.state.tried:
            return
        self.state.tried.add(key)
        m.choose(NO_FACTS, [lambda: m.call(callback, *unknown_arguments()), lambda: None])

    def stored(self, holder: Value, value: Value) -> None:
        m = self.m
        if type(value) in (Unknown, Result) or not (m.in_body or isinstance(value, str | Handle)):
            return
        if self.state.lent:
            omissions.note_store(m, self.inspector, holder, value)
        if isinstance(holder, Mutable) and any(
            frame.module.support and frame.module.owner == holder.owner for frame in m.frames if holder.owner
        ):
            return  # support code's own globals are followed
        cargo = self.inspector.cargo([value])
        if isinstance(holder, Unknown):
            place = device_of(m, self.catalog, value)
            if place and m.in_body:
                suspect(m, f"the device {place.label!r} is put into an object that is not followed")
            if m.in_body:
                self._try_callbacks(Cargo(code=cargo.code), any_method=False)
        elif cargo.devices and isinstance(value, str | Handle):
            self.state.shared = self.state.escaped = True
            if not m.in_body:
                m.note(SharedAtImport())

    def entered(self, manager: Value) -> None:
        omissions.rely_on(self.m, facts_of(manager))

    def intercepts_write(self, instance: Value, value: Value) -> bool:
        """An object that holds a GPU may move there what it is given, unless that is nothing that can be moved."""
        is_empty = value is None or type(value) is bool or (isinstance(value, List | Dict) and not value.data)
        return not is_empty and self._has_unused_device(self.inspector.cargo([instance]))

    def looked_for(self, key: str) -> None:
        if not self.m.frames[-1].module.support:
            self.registries.import_keyed(self.m.frames[-1].module.path, key)

    # Assertions and presumptions.

    def asserted(self, holds: bool | None, facts: Facts) -> None:
        m, state = self.m, self.state
        frame = m.frames[-1]
        state.assertions += 1
        after_refusal = state.refused_at == (frame, frame.line)
        if holds is not False:
            state.passed.add((frame.module.path, frame.line))
            if after_refusal and holds is None:
                m.note(Depends(facts))
            elif holds is None and state.lent and omissions.checks_matter(self.inspector):
                omissions.rely_on(m, facts)
        elif m.would_catch(_ASSERTION):
            m.throw("AssertionError", "an assertion fails")
        else:
            m.note(Failed(is_assertion=True, after_refusal=after_refusal), "an assertion about the GPU fails")

    def presume(self, unknown: Value, op: str, known: Value) -> bool | None:
        return presumptions.about_comparison(self.m, self.inspector, unknown, op, known)

    def trusts_presumptions(self) -> bool:
        m = self.m
        return m.in_body and not m.forcing and not m.frames[-1].module.support and not self.state.used

    def _as_method(self, call: Invocation) -> Invocation:
        """A method that a class inherits from outside, or that a profile describes, is known by its last name alone."""
        callee = call.callee
        inherited = isinstance(callee, External) and callee.inherited
        if call.args and (inherited or (isinstance(callee, Function) and self._moves_to_gpu(call, callee))):
            return Invocation(call.args[0], f".{call.name.rpartition('.')[2]}", call.args[1:], call.keywords)
        return call


def _are_siblings(first: Value, second: Value) -> bool:
    """Whether they are methods of the same class in product code."""
    first = first.function if isinstance(first, Descriptor) else first
    if not isinstance(first, Function) or not isinstance(second, Function) or first.module.support:
        return False
    return first.module.path == second.module.path and first.name.rpartition(".")[0] == second.name.rpartition(".")[0]
