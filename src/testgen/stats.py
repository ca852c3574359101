"""What `--stats` shows: where one command's time went, what the cache spared, and which limits were hit."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from testgen.model import LimitHit

_PLACES_SHOWN = 10


@dataclass
class _Stats:
    started: float = field(default_factory=time.perf_counter)
    seconds: dict[str, float] = field(default_factory=dict)
    open_phases: list[str] = field(default_factory=list)
    files: Counter[str] = field(default_factory=Counter)
    whole_result_cached: bool = False
    limits: set[LimitHit] = field(default_factory=set)


_current = _Stats()


def reset() -> None:
    global _current
    _current = _Stats()


@contextmanager
def phase(name: str) -> Iterator[None]:
    """Time inside an inner phase counts for that one alone."""
    started = time.perf_counter()
    _current.open_phases.append(name)
    try:
        yield
    finally:
        seconds, taken = _current.seconds, time.perf_counter() - started
        seconds[name] = seconds.get(_current.open_phases.pop(), 0) + taken
        for outer in _current.open_phases[-1:]:
            seconds[outer] = seconds.get(outer, 0) - taken


def count_files(cached: int, analysed: int) -> None:
    _current.files.update(cached=cached, analysed=analysed)


def count_cached_result() -> None:
    _current.whole_result_cached = True


def add_limits(hits: Iterable[LimitHit]) -> None:
    _current.limits.update(hits)


def report() -> str:
    total = time.perf_counter() - _current.started
    phases = {**_current.seconds, "the rest": total - sum(_current.seconds.values())}
    lines = [f"Time: {total:.2f} s", *(f"  {name}: {seconds:.2f} s" for name, seconds in phases.items())]
    if _current.whole_result_cached and not _current.files:
        lines.append("Cache: the whole result was there")
    else:
        cached, analysed = _current.files["cached"], _current.files["analysed"]
        lines.append(f"Cache: {cached:,} test files were there, and {analysed:,} were analysed")
    lines.append("Limits hit:" if _current.limits else "Limits hit: none")
    for limit, count in sorted(Counter(hit.limit for hit in _current.limits).items()):
        lines.append(f"  {limit}: at {count:,} {'line' if count == 1 else 'lines'}")
        places = sorted(hit for hit in _current.limits if hit.limit == limit)
        lines += [f"    {hit.path}:{hit.line}" for hit in places[:_PLACES_SHOWN]]
        if count > _PLACES_SHOWN:
            lines.append(f"    and {count - _PLACES_SHOWN:,} more")
    return "\n".join(lines)
