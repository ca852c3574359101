"""The questions that evaluated code asks of the machine that it runs on."""

from __future__ import annotations

from collections.abc import Mapping

from testgen.model import MANY, World
from testgen.project.files import Files, Question, Reads

Answer = bool | int | float | str | tuple["Answer", ...] | None
VARIABLE = "<env>"
"""In `Machine.patches`, this prefix and a name hold what code has written to that variable."""


class Oracle:
    """Records each question, so that a result is shared by all worlds that give the same answers."""

    def __init__(self, files: Files, worlds: tuple[World, ...]) -> None:
        self.files = files
        self.answerable = frozenset(key for world in worlds for key, _ in world.facts)
        """The facts that some world gives. Only questions about these are worth recording."""
        self.last_names = frozenset(key.partition("(")[0].rpartition(".")[2] for key in self.answerable)
        """Of those facts. This spares spelling out the key of most names and calls."""
        self._answers_by_world: dict[World, dict[Question, Answer]] = {}
        self.enter(worlds[0])

    def enter(self, world: World) -> None:
        self.world = world
        self._answers = self._answers_by_world.setdefault(world, {})

    def variable(self, name: str) -> str | None:
        reply = self._ask("variable", name)
        return reply if isinstance(reply, str) else None

    def variable_names(self) -> list[str]:
        self._ask("variable names", "")
        return [name for name, _ in self.world.env]

    def fact(self, key: str) -> Answer:
        return self._ask("fact", key) if key in self.answerable else None

    def depend_on_preset(self, key: str) -> None:
        """A case reads this variable, which its collection may have set. See `with_presets`."""
        self._ask("fact", key)

    def arguments(self) -> tuple[str, ...]:
        self._ask("arguments", "")
        return self.world.args

    def has(self, kinds: str, least: int) -> bool:
        """`kinds` is a kind of device, or several joined by `|`."""
        return self._ask("has", f"{kinds}:{least}") is True

    def has_plenty(self) -> bool:
        """Whether no world with more devices is tried. A no is not recorded, so what follows it must hold anywhere."""
        return self.world.count_of("cuda") >= MANY and self._ask("plenty", "") is True

    def count(self, kinds: str) -> int:
        reply = self._ask("count", kinds)
        return reply if isinstance(reply, int) else 0

    def capability(self, kinds: str) -> str | None:
        reply = self._ask("capability", kinds)
        return reply if isinstance(reply, str) else None

    def agrees(self, reads: Reads) -> bool:
        """Whether the current world gives the answers that a finished computation got."""
        if not reads.facts.keys() <= self._answers.keys():
            self._answers.update((question, answer(self.world, question)) for question in reads.facts)
        return reads.facts.items() <= self._answers.items()

    def _ask(self, topic: str, subject: str) -> Answer:
        question, reads = (topic, subject), self.files.reads
        if question not in self._answers:
            self._answers[question] = answer(self.world, question)
        reply = reads.facts[question] = self._answers[question]
        reads.direct.add(question)
        return reply


def presets_in(patches: Mapping[str, object]) -> dict[str, Answer]:
    """The variables that are set to known text, or removed."""
    variables = ((key, value) for key, value in patches.items() if key.startswith(VARIABLE) and key != VARIABLE)
    return {key: value for key, value in variables if value is None or type(value) is str}


def with_presets(world: World, presets: Mapping[str, Answer]) -> World:
    """The world that cases start in, once imports and hooks have set variables. Those matter only to who reads them."""
    if not presets:
        return world
    answers = [(VARIABLE, repr(list(presets))), *((key, repr(value)) for key, value in presets.items())]
    return world._replace(facts=(*world.facts, *answers))


def is_about_devices(question: Question) -> bool:
    return question[0] in ("has", "count", "capability", "plenty")


def asks_about_devices(reads: Reads) -> bool:
    return any(map(is_about_devices, reads.facts))


def answer(world: World, question: Question) -> Answer:
    topic, subject = question
    if topic == "variable":
        return dict(world.env).get(subject)
    if topic == "variable names":
        return tuple(name for name, _ in world.env)
    if topic == "fact":
        return dict(world.facts).get(subject)
    if topic == "arguments":
        return world.args
    if topic == "plenty":
        return world.count_of("cuda") >= MANY
    kinds, _, least = subject.partition(":")
    if topic == "capability":
        return next((device.capability for device in world.gpus if device.kind in kinds.split("|")), None)
    count = max(map(world.count_of, kinds.split("|")))
    return count >= int(least) if topic == "has" else count
