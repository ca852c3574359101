"""Skips tests by backend: configured marks, exclusion lists and `skip_if_backend`."""

from __future__ import annotations

from typing import Any

import pytest

from testgen.runtime.configured import PROJECT, PROJECT_ROOT
from testgen.runtime.current_backend import current_backend
from testgen.runtime.exclusions import exclusion_entries, exclusion_spellings
from testgen.runtime.probes import device_count


def skip_if_backend(backend: str | list[str] | tuple[str, ...], reason: str) -> pytest.MarkDecorator:
    """A mark that skips on this backend, or on any of several."""
    names = [backend] if isinstance(backend, str) else backend
    return pytest.mark.skipif(current_backend() in names, reason=reason)


def _read_exclusions(path: str) -> list[str]:
    try:
        text = (PROJECT_ROOT / path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise pytest.UsageError(f"testgen: cannot read the exclusion list {path} as UTF-8 text: {error}") from None
    return [spelling for _, entry in exclusion_entries(text) for spelling in exclusion_spellings(entry)]


def _rules_out(rule: dict[str, Any], backend: str) -> bool:
    return backend in rule["skip_on"] or (bool(rule["only_on"]) and backend not in rule["only_on"])


class BackendHooks:
    def __init__(self) -> None:
        backend = current_backend()
        self.skipped_marks = {
            name: rule["reason"] for name, rule in PROJECT["marks"].items() if _rules_out(rule, backend)
        }
        self.exclusions = []
        if backend in PROJECT["backends"]:
            table = PROJECT["backends"][backend]
            for path in table["exclusions"]:
                reason = table["exclusion_reason"] or f"excluded on {backend} by {path}"
                self.exclusions.append((_read_exclusions(path), reason))

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            for name, reason in self.skipped_marks.items():
                if item.get_closest_marker(name) is not None:
                    item.add_marker(pytest.mark.skipif(True, reason=reason))
            for entries, reason in self.exclusions:
                for entry in entries:
                    if entry in item.nodeid:
                        item.add_marker(pytest.mark.skipif(True, reason=reason))
                        break

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        for name, rule in PROJECT["marks"].items():
            wanted = rule["devices"] if item.get_closest_marker(name) is not None else 1
            if wanted > 1 and (device_count("gpu") or device_count("cpu")) < wanted:
                pytest.skip(rule["reason"])
