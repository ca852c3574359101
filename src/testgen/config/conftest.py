"""The `conftest` table: what `emit-conftest` puts in the generated runtime."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Framework = Literal["jax", "tensorflow", "torch"]
GpuKind = Literal["gpu", "cuda", "rocm", "metal", "vulkan", "opencl", "xpu", "tpu"]


@dataclass(frozen=True)
class BackendSource:
    """Where the name of the current backend comes from."""

    function: str = ""
    variable: str = ""
    default: str = ""

    def __post_init__(self) -> None:
        if bool(self.function) == bool(self.variable):
            raise ValueError("give either 'function' or 'variable'")
        _check_functions("function", [self.function] if self.function else [])


@dataclass(frozen=True)
class Backend:
    exclusions: tuple[str, ...] = ()
    exclusion_reason: str = ""
    framework: Framework | None = None
    gpu_setup: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "exclusions", _posix(self.exclusions))
        _check_functions("gpu-setup", self.gpu_setup)


@dataclass(frozen=True)
class BackendMark:
    reason: str
    skip_on: tuple[str, ...] = ()
    only_on: tuple[str, ...] = ()
    devices: int = 1

    def __post_init__(self) -> None:
        if self.devices < 1:
            raise ValueError("'devices' must be 1 or more")
        if not (self.skip_on or self.only_on or self.devices > 1):
            raise ValueError("this mark would never skip; give 'skip-on', 'only-on' or 'devices'")


@dataclass(frozen=True)
class TargetKind:
    device: GpuKind | None = None
    marks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_marks("marks", self.marks)


@dataclass(frozen=True)
class Targets:
    default: tuple[str | Mapping[str, Any], ...]
    variable: str = ""
    kinds: Mapping[str, TargetKind] = field(default_factory=dict)
    open_device: str = ""
    is_built: str = ""
    mark_explicit: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "mark_explicit", _posix(self.mark_explicit))
        if not self.default:
            raise ValueError("'default' must list at least one target")
        for target in self.default:
            kind = target if isinstance(target, str) else target.get("kind")
            if not isinstance(kind, str) or not kind.strip():
                raise ValueError(f"a target is a name, or a table with a 'kind', not {target!r}")
            _check_json(target)
        _check_functions("open-device", [self.open_device] if self.open_device else [])
        _check_functions("is-built", [self.is_built] if self.is_built else [])


@dataclass(frozen=True)
class ConftestSettings:
    header: str = ""
    markers: Mapping[str, str] = field(default_factory=dict)
    plugins: tuple[str, ...] = ()
    import_first: tuple[str, ...] = ()
    ci_hooks: tuple[str, ...] = ()
    guards: bool = True
    pytest_options: bool = True
    gpu_mark: str = "gpu"
    framework: Framework | None = None
    probe: str = ""
    disable_tf32: bool = False
    inferred_marks: bool = False
    backend: BackendSource | None = None
    backends: Mapping[str, Backend] = field(default_factory=dict)
    marks: Mapping[str, BackendMark] = field(default_factory=dict)
    targets: Targets | None = None

    def __post_init__(self) -> None:
        _check_marks("markers", self.markers)
        _check_marks("marks", self.marks)
        _check_marks("gpu-mark", [self.gpu_mark])
        if "\0" in self.header:
            raise ValueError("header: Python source cannot hold a NUL character")
        _check_functions("ci-hooks", self.ci_hooks)
        _check_functions("probe", [self.probe] if self.probe else [])
        for module in (*self.plugins, *self.import_first):
            if not _is_dotted(module):
                raise ValueError(f"{module!r} is not the name of a module")
        if not self.backend and (self.backends or any(mark.skip_on or mark.only_on for mark in self.marks.values())):
            raise ValueError("backends are named, so 'backend' must say how to find the current one")
        if self.disable_tf32 and not (self.framework or self.backend):
            raise ValueError("'disable-tf32' needs 'framework' or 'backend'")
        if not self.guards and (self.targets or self.inferred_marks):
            raise ValueError("'targets' and 'inferred-marks' need 'guards'")

    @property
    def exclusion_files(self) -> dict[str, tuple[str, ...]]:
        """Each backend's lists, relative to the rootdir."""
        return {name: backend.exclusions for name, backend in self.backends.items() if backend.exclusions}

    @property
    def script_files(self) -> tuple[str, ...]:
        """The files that functions are named in as `path/file.py:function`."""
        references = [*self.ci_hooks, self.probe, self.backend.function if self.backend else ""]
        references += [hook for backend in self.backends.values() for hook in backend.gpu_setup]
        references += [self.targets.open_device, self.targets.is_built] if self.targets else []
        return _posix(path for reference in references if (path := reference.rpartition(":")[0]).endswith(".py"))


def _posix(paths: Iterable[str]) -> tuple[str, ...]:
    import posixpath

    return tuple(posixpath.normpath(path.replace("\\", "/")) for path in paths)


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _check_json(target: object) -> None:
    import json

    try:
        json.dumps(target, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError(f"a target holds only what JSON can, unlike {target!r}") from None


def _check_marks(key: str, names: Iterable[str]) -> None:
    for name in names:
        if not name.replace("-", "_").isidentifier() or name.startswith("_"):
            raise ValueError(f"{key}: {name!r} cannot be the name of a mark")


def _check_functions(key: str, references: Iterable[str]) -> None:
    for reference in references:
        module, _, name = reference.rpartition(":")
        if not (_is_dotted(name) and (_is_dotted(module) or module.endswith(".py"))):
            raise ValueError(f"{key}: expected 'module:function' or 'path/file.py:function', not {reference!r}")
