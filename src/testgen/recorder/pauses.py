"""Before Python 3.12 every call costs, pytest's own too. So the tracer rests where only pytest and its plugins run."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Any

import pytest

from testgen.recorder.usage import Usage

_Wrapper = Generator[None, Any, Any]
_COLLECTING = ("collectstart", "collectreport", "itemcollected", "collection_modifyitems", "collection_finish")
_RUNNING = ("runtest_protocol", "runtest_makereport", "runtest_logreport", "runtest_logstart", "runtest_logfinish")
_PHASES = ("runtest_setup", "runtest_call", "runtest_teardown")


class Pauses:
    """It does not rest through a hook that the repository has. An import wakes it in any case."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage

    def _is_in_repository(self, config: pytest.Config, hooks: tuple[str, ...], only_wrappers: bool = False) -> bool:
        for hook in hooks:
            for implementation in getattr(config.hook, f"pytest_{hook}").get_hookimpls():
                code = getattr(implementation.function, "__code__", None)
                counts = implementation.wrapper or implementation.hookwrapper or not only_wrappers
                if code and counts and self._usage.names.of(code):
                    return True
        return False

    def _resting_through(self, config: pytest.Config, *hooks: str) -> AbstractContextManager[None]:
        return self._usage.tracing(self._is_in_repository(config, hooks))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> _Wrapper:
        with self._resting_through(session.config, "collection", *_COLLECTING):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> _Wrapper:
        with self._usage.tracing(True):
            report = yield
        # It may have loaded a conftest file, whose hooks come next.
        if isinstance(collector, pytest.Directory) and self._is_in_repository(collector.config, _COLLECTING):
            self._usage.set_tracing(True)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector) -> _Wrapper:
        # A module's or a class's own `pytest_generate_tests` is called as a hook too, and so wakes it.
        with self._resting_through(collector.config, "pycollect_makeitem"):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_generate_tests(self) -> _Wrapper:
        with self._usage.tracing(True):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> _Wrapper:
        config = session.config
        has_hook = self._is_in_repository(config, ("runtestloop", *_RUNNING))
        with self._usage.tracing(has_hook or self._is_in_repository(config, _PHASES, only_wrappers=True)):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> _Wrapper:
        with self._usage.tracing(True):
            return (yield)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call
