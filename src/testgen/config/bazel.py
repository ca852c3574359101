"""The `bazel` table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Extra:
    """What analysis cannot see, added to the rules of the files that match."""

    paths: tuple[str, ...]
    deps: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class BazelSettings:
    pip_label: str = ""
    requirements: tuple[str, ...] = ()
    imports: Mapping[str, str] = field(default_factory=dict)
    extra: tuple[Extra, ...] = ()
    exec_properties: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    gpu_resources: bool = False
    shard_seconds: float = 60.0
    lint: bool = False
    test_macro: str = ""

    def __post_init__(self) -> None:
        if self.pip_label and "{name}" not in self.pip_label:
            raise ValueError(f"""'pip-label' needs {{name}}, as in "@pypi//{{name}}", not {self.pip_label!r}""")
        if not 0 < self.shard_seconds < float("inf"):
            raise ValueError(f"'shard-seconds' must be above 0, not {self.shard_seconds}")
        labels = [label for extra in self.extra for label in (*extra.deps, *extra.data)]
        for label in (*labels, *filter(None, (self.pip_label, self.test_macro, *self.imports.values()))):
            if not label.startswith(("//", "@")):
                raise ValueError(f"{label!r} is not a full label, which starts with // or @")
