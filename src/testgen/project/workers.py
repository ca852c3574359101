"""Worker processes. Parsing happens only here, where a crash of the parser costs one file and not the run."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar, cast

from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.project.cache import decode, encode
from testgen.project.dealing import Dealer
from testgen.project.garbage import Sweeper
from testgen.project.progress import Progress
from testgen.project.sources import Project

Task = TypeVar("Task")
Result = TypeVar("Result")

_STACK_BYTES = 256 * 2**20
_FRAME_SLOTS = 2**20
_RECURSION_LIMIT = 30_000
_MOST_BLOCKS = 2_500_000
"""With this many, a worker takes about 500 MB. One that keeps more between tasks starts afresh."""


def run_tasks(
    settings: Settings, start: Callable[[Project], Callable[[Task], Result]], tasks: Sequence[Task], what: str
) -> list[Result]:
    """Run the tasks in `settings.jobs` processes, and return their results in order.

    Each process calls `start` once, and what that returns for each task. `start` and the tasks must pickle, and
    results must be what the cache can store. `what` labels the progress bar. Messages name a tuple by its first item.
    """
    results = dict(stream_tasks(settings, start, tasks, what))
    return [results[index] for index in range(len(tasks))]


def stream_tasks(
    settings: Settings,
    start: Callable[[Project], Callable[[Task], Result]],
    tasks: Sequence[Task],
    what: str,
    urgent: int = 0,
) -> Iterator[tuple[int, Result]]:
    """The same, with each result given as soon as it is there, after its task's position.

    The first tasks, as many as are `urgent`, are started before any other.
    """
    with Progress(what, len(tasks)) as progress:
        for index, result, seconds in _run(settings, start, tasks, progress.tick, urgent):
            progress.advance(_name_of(tasks[index]), seconds)
            yield index, result


def _name_of(task: object) -> str:
    while isinstance(task, tuple) and task:
        task = task[0]
    return task if isinstance(task, str) else "a file"


class _Worker:
    def __init__(self, settings: Settings, start: Callable[[Project], Any], crashed: frozenset[str]) -> None:
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self.parsing = context.RawArray("c", 64)
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(
            target=_serve, args=(theirs, self.parsing, settings, start, crashed), daemon=True
        )
        self.process.start()
        theirs.close()
        self.task = -1
        self.started = 0.0

    def stop(self) -> None:
        self.process.terminate()
        self.process.join()
        self.pipe.close()


def _run(
    settings: Settings, start: Callable[[Project], Any], tasks: Sequence[object], tick: Callable[[], None], urgent: int
) -> Iterator[tuple[int, Any, float]]:
    """Each task's position, result and seconds. `tick` is called now and then, even while none finishes."""
    waiting = Dealer(len(tasks), urgent)
    crashed: frozenset[str] = frozenset()
    busy: dict[Connection, _Worker] = {}

    def assign(worker: _Worker) -> None:
        busy[worker.pipe] = worker
        worker.task, worker.started = waiting.deal(worker), time.monotonic()
        worker.pipe.send(tasks[worker.task])

    try:
        while waiting or busy:
            while waiting and len(busy) < settings.jobs:
                assign(_Worker(settings, start, crashed))
            tick()
            for pipe in cast(list[Connection], wait(list(busy), timeout=1)):
                worker = busy[pipe]
                index, seconds = worker.task, time.monotonic() - worker.started
                name = _name_of(tasks[index])
                try:
                    reply = pipe.recv_bytes()
                except (EOFError, ConnectionError):
                    busy.pop(pipe).stop()
                    if not worker.parsing.value:
                        raise UserError(f"a worker died while analysing {name}; is memory short?") from None
                    crashed |= {worker.parsing.value.decode()}
                    waiting.take_back(index)
                    continue
                if waiting:
                    assign(worker)
                else:
                    busy.pop(pipe).stop()
                status, value = decode(reply)
                if status != "done":
                    raise UserError(value) if status == "refused" else RuntimeError(f"on {name}:\n{value}")
                yield index, value, seconds
    finally:
        for worker in busy.values():
            worker.stop()


def _serve(
    pipe: Connection, parsing: Any, settings: Settings, start: Callable[[Project], Any], crashed: frozenset[str]
) -> None:
    def begin() -> Callable[[object], object]:
        project = Project(settings)
        project.crashed = crashed
        project.announce = lambda digest: setattr(parsing, "value", digest.encode())
        return cast(Callable[[object], object], start(project))

    def loop() -> None:
        handle, sweeper = None, Sweeper()
        while True:
            task = pipe.recv()
            try:
                handle = handle or begin()
                reply = encode(("done", handle(task)))
            except UserError as error:
                reply = encode(("refused", str(error)))
            except Exception:
                reply = encode(("failed", traceback.format_exc()))
            pipe.send_bytes(reply)
            if sweeper.sweep() > _MOST_BLOCKS:  # no result depends on what earlier tasks left behind
                handle = None
                sweeper.sweep(everything=True)

    # CPython keeps frames in small chunks, and maps or unmaps one each time that a call crosses a chunk's end. A deep
    # evaluation does so all the time. One huge frame gets a chunk with as much room again for the frames above it.
    loop.__code__ = loop.__code__.replace(co_stacksize=_FRAME_SLOTS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    threading.excepthook = lambda failure: os._exit(1)
    threading.Thread(target=loop, daemon=True).start()
    if owner := multiprocessing.parent_process():
        owner.join()  # so that a killed parent leaves no worker behind
