"""Third-party imports as labels. Only the repository is read, so every machine gives the same answer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from testgen.config.settings import Settings
from testgen.config.tables import read_text
from testgen.emit.bazel.build_file import calls, parse, strings

_REQUIREMENT = re.compile(r"^[A-Za-z0-9][\w.-]*(?=[ \t]*(?:[\[=<>~!;@#\\]|$))", re.MULTILINE)
_DISTRIBUTIONS = {
    "_pytest": "pytest",
    "absl": "absl_py",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv_python",
    "dateutil": "python_dateutil",
    "git": "gitpython",
    "google": "protobuf",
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
_BUILD_FLAVOUR = r"(?:_(?:cpu|gpu|nightly|headless|binary|cu\d+|cuda\w+|rocm\w*))*"


class PipLabels:
    def __init__(self, settings: Settings, workspace: Path) -> None:
        options = settings.options.bazel
        hub, locks = _first_hub(workspace)
        locks = [settings.rootdir / name.replace("\\", "/") for name in options.requirements] or locks
        self._template = options.pip_label or f"@{hub}//{{name}}"
        self._configured = options.imports
        self._locked = sorted({_normal(name) for lock in locks for name in _REQUIREMENT.findall(read_text(lock))})
        self._unmapped: set[str] = set()

    def labels(self, modules: Iterable[str], optional: Iterable[str] = ()) -> set[str]:
        """An optional import counts only if it is locked, since a label that does not exist breaks the build."""
        return {label for module in modules if (label := self._label(module, module in optional))}

    def for_pytest(self) -> set[str]:
        """pytest loads every plugin that is installed, and tests use their fixtures with no import."""
        plugins = [name for name in self._locked if name.startswith("pytest_") and name != "pytest_testgen"]
        return {self.label("pytest"), *self.labels(plugins)} - {""}

    def label(self, module: str) -> str:
        """For a package that the rules cannot do without, locked or not."""
        return self._label(module, False) or self._template.replace("{name}", _DISTRIBUTIONS.get(module, module))

    def notes(self) -> Iterator[str]:
        if self._unmapped:
            cause = (
                "no locked requirement provides" if self._locked else "with no lock file, nothing shows who provides"
            )
            names = ", ".join(sorted(self._unmapped))
            yield f"{cause} these imports, so no rule depends on them: {names}. Lock them, or map them in bazel.imports"

    def _label(self, module: str, optional: bool) -> str:
        if module in self._configured:
            return self._configured[module]
        plain = _normal(module)
        name = _DISTRIBUTIONS.get(module.lower(), plain)
        if self._locked:
            spellings = [re.escape(name), re.escape(plain), f"(?:python_|py){re.escape(plain)}"]
            patterns = [spelling + flavour for flavour in ("", _BUILD_FLAVOUR) for spelling in spellings]
            name = next((each for pattern in patterns for each in self._locked if re.fullmatch(pattern, each)), "")
        if not name or (optional and not self._locked):
            self._unmapped.add(module)
            return ""
        return self._template.replace("{name}", name)


def _normal(name: str) -> str:
    """As rules_python spells a distribution."""
    return re.sub(r"[-_.]+", "_", name).strip("_").lower()


def _first_hub(workspace: Path) -> tuple[str, list[Path]]:
    """The name and the lock files of the first `pip.parse` in MODULE.bazel."""
    module = workspace / "MODULE.bazel"
    for function, call in calls(parse(read_text(module) if module.is_file() else "", module)):
        given = {str(word.arg): strings(word.value) for word in call.keywords}
        if function == "parse" and given.get("hub_name"):
            labels = [label for key, values in given.items() if key.startswith("requirements") for label in values]
            paths = (workspace / label.replace(":", "/").lstrip("/") for label in labels)
            return given["hub_name"][0], [path for path in paths if path.is_file()]
    return "pypi", []
