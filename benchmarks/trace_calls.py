"""A pytest plugin for affected.py: writes which functions each test calls to the file named by `TRACE_CALLS`."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from types import CodeType, FrameType

import pytest

_called: defaultdict[str, set[CodeType]] = defaultdict(set)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    called = _called[item.nodeid.partition("[")[0]]

    def trace(frame: FrameType, event: str, argument: object) -> None:
        called.add(frame.f_code)

    sys.settrace(trace)
    threading.settrace(trace)
    try:
        return (yield)
    finally:
        sys.settrace(None)


def pytest_sessionfinish(session: pytest.Session) -> None:
    root = f"{session.config.rootpath}{os.sep}"
    calls = {
        test: sorted(
            {(c.co_filename.removeprefix(root), c.co_qualname) for c in codes if c.co_filename.startswith(root)}
        )
        for test, codes in _called.items()
    }
    Path(os.environ["TRACE_CALLS"]).write_text(json.dumps(calls))
