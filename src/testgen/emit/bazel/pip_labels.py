"""Third-party imports as labels. Only the repository is read, so every machine gives the same answer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from testgen.config.settings import Settings
from testgen.emit.bazel.hubs import find_hub, locked_in, normal_name
from testgen.emit.bazel.plugins import OTHER_PLUGINS

_DISTRIBUTIONS = {
    "_pytest": "pytest",
    "absl": "absl_py",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv_python",
    "dateutil": "python_dateutil",
    "git": "gitpython",
    "hydra": "hydra_core",
    "mpl_toolkits": "matplotlib",
    "pil": "pillow",
    "pkg_resources": "setuptools",
    "pynvml": "nvidia_ml_py",
    "skimage": "scikit_image",
    "sklearn": "scikit_learn",
    "testgen": "pytest_testgen",
    "tree": "dm_tree",
    "xdist": "pytest_xdist",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}
_NAMESPACES = ("google", "azure", "nvidia", "jaraco", "ruamel", "zope", "sphinxcontrib", "backports", "opentelemetry")
"""Many distributions share each of these, so the top-level name does not say which is meant."""
_IN_NAMESPACES = {
    "google_api": "googleapis_common_protos",
    "google_oauth2": "google_auth",
    "google_protobuf": "protobuf",
    "google_rpc": "googleapis_common_protos",
    "opentelemetry_trace": "opentelemetry_api",
}
_BUILD_FLAVOUR = r"(?:_(?:cpu|gpu|nightly|headless|binary|cu\d+|cuda\w+|rocm\w*))*"


class PipLabels:
    def __init__(self, settings: Settings, workspace: Path) -> None:
        options = settings.options.bazel
        hub = find_hub(workspace)
        locks = [settings.rootdir / name.replace("\\", "/") for name in options.requirements]
        self._template = options.pip_label or f"@{hub.name}//{{name}}"
        self._configured = options.imports
        self.locked = sorted(locked_in(locks) if locks else hub.locked)
        self._unmapped: set[str] = set()

    def labels(self, modules: Iterable[str], optional: Iterable[str] = ()) -> set[str]:
        """An optional import counts only if it is locked, since a label that does not exist breaks the build.

        A module is a top-level name or, in a namespace package, a dotted one.
        """
        labels = (self._label(module, module.partition(".")[0] in optional) for module in modules)
        return set(labels) - {""}

    def for_pytest(self) -> set[str]:
        """pytest loads every plugin that is installed, and tests use their fixtures with no import."""
        plugins = [name for name in self.locked if name.startswith("pytest_") or name in OTHER_PLUGINS]
        return {self.label("pytest"), *self.labels(set(plugins) - {"pytest_testgen"})} - {""}

    def label(self, module: str) -> str:
        """For a package that the rules cannot do without, locked or not."""
        return self._label(module, False) or self._template.replace("{name}", _DISTRIBUTIONS.get(module, module))

    def notes(self) -> Iterator[str]:
        if self._unmapped:
            cause = "no locked requirement provides" if self.locked else "with no lock file, nothing shows who provides"
            names = ", ".join(sorted(self._unmapped))
            yield f"{cause} these imports, so no rule depends on them: {names}. Lock them, or map them in bazel.imports"

    def _label(self, module: str, optional: bool) -> str:
        if module in self._configured:
            return self._configured[module]
        if "." in module:
            return self._in_a_namespace(module, optional)
        plain = normal_name(module)
        name = _DISTRIBUTIONS.get(module.lower(), plain)
        if self.locked:
            spellings = [re.escape(name), re.escape(plain), f"(?:python_|py){re.escape(plain)}"]
            patterns = [spelling + flavour for flavour in ("", _BUILD_FLAVOUR) for spelling in spellings]
            name = next((each for pattern in patterns for each in self.locked if re.fullmatch(pattern, each)), "")
        if not name or (optional and not self.locked):
            self._unmapped.add(module)
            return ""
        return self._template.replace("{name}", name)

    def _in_a_namespace(self, module: str, optional: bool) -> str:
        """The distribution is named after the longest start of the module that is locked."""
        parts = module.split(".")
        for length in range(len(parts), 0, -1):
            start = ".".join(parts[:length])
            name = re.sub(r"_v\d\w*$", "", normal_name(start))
            name = _IN_NAMESPACES.get(name, name)
            if start in self._configured:
                return self._configured[start]
            if name in self.locked or (name == "protobuf" and not self.locked and not optional):
                return self._template.replace("{name}", name)
        self._unmapped.add(".".join(parts[:3]))
        return ""


def spelled_out(top_level: Iterable[str], dotted: Iterable[str]) -> tuple[str, ...]:
    """A file's third-party imports, with each namespace package replaced by what it imports from that."""
    inside = {name for name in dotted if "." in name and name.partition(".")[0] in _NAMESPACES}
    return tuple(name for top in top_level for name in sorted(n for n in inside if n.startswith(f"{top}.")) or [top])
