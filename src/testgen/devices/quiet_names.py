"""What code could do with a dotted name that it mentions, going by the profiles and the summaries."""

from __future__ import annotations

from typing import NamedTuple

from testgen.devices.cargo import Inspector
from testgen.devices.launches import STARTS_A_PROCESS
from testgen.devices.summaries import SAFE
from testgen.interpret.core import Machine
from testgen.interpret.references import External

_REACH_ANYTHING = frozenset(
    {f"builtins.{name}" for name in ("globals", "locals", "vars", "eval", "exec", "__import__", "open")}
    | {"importlib.import_module", "inspect.getmembers", "inspect.getmodule", "operator.attrgetter"}
    | {"operator.methodcaller", "os.getenv", "os.listdir", "glob.glob", *STARTS_A_PROCESS}
)
"""These give or run what the code does not name."""
_CHECK = frozenset({"pytest.fail", "pytest.exit", "pytest.raises"})
_STORE = ("builtins.setattr", "builtins.delattr", "unittest.mock.patch")
_ABOUT_DEVICES = ("least_capabilities", "default_device", "device_modules", "simulators", "soft_placement")
"""The tables whose names matter to a test, though they are no sign in product code."""


class NameVerdict(NamedTuple):
    has_sign: bool
    is_unclear: bool
    adapts: bool
    checks: bool
    stores: bool


class QuietNames:
    """For one test file, since that is what records the summaries that were looked at."""

    def __init__(self, m: Machine, inspector: Inspector, by_profiles: dict[str, NameVerdict]) -> None:
        """`by_profiles` keeps what is the same for all files."""
        self.m, self.inspector, self.catalog = m, inspector, inspector.catalog
        self._by_profiles = by_profiles
        self._verdicts: dict[tuple[str, str | None], NameVerdict] = {}

    def afresh(self) -> QuietNames:
        """For a search that must record all that it reads."""
        return QuietNames(self.m, self.inspector, self._by_profiles)

    def of(self, reference: External) -> NameVerdict:
        name = reference.name
        key = name, reference.home
        if key not in self._verdicts:
            if name not in self._by_profiles:
                self._by_profiles[name] = self._from_profiles(name)
            has_sign, is_unclear, _, checks, stores = self._by_profiles[name]
            summary = SAFE if self.catalog.is_described(name) else self.inspector.summary_of(reference)
            self._verdicts[key] = NameVerdict(
                has_sign or summary.is_followed, is_unclear or self.is_module(reference), summary.adapts, checks, stores
            )
        return self._verdicts[key]

    def _from_profiles(self, name: str) -> NameVerdict:
        outside = self.m.library.outside_part(name)
        return NameVerdict(
            has_sign=self._has_sign(name) or (outside is not None and self._has_sign(outside)),
            is_unclear=name in _REACH_ANYTHING,
            adapts=False,
            checks=name in _CHECK or name.rpartition(".")[2].lower().startswith(("assert", "check")),
            stores=name.startswith(_STORE),
        )

    def is_module(self, reference: External) -> bool:
        """Code that has a whole module in hand can take anything from it."""
        if reference.home is None or self.m.library.is_opaque(reference.name):
            return reference.name in self.catalog.packages
        location: str | None = reference.home
        for name in reference.attrs:
            location = location and self.m.project.imports.submodule(location, name)
        return location is not None

    def gives_loud_result(self, name: str) -> bool:
        """Such as a kernel, which uses a GPU when it is called."""
        return self.inspector.signs.is_acting_name(name) or self.catalog.find("result_uses", f"{name}()") is not None

    def _has_sign(self, name: str) -> bool:
        catalog, signs = self.catalog, self.inspector.signs
        if self.gives_loud_result(name) or signs.is_probe(name):
            return True
        if name.endswith(catalog.names("target_lists")) or any(catalog.find(each, name) for each in _ABOUT_DEVICES):
            return True
        role, handle = catalog.role(name), catalog.find("handles", name)
        # These take a bare number for a device.
        return (
            (handle is not None and not handle.value)
            or (role.placing is not None and catalog.find("device_indices", name) is not None)
            or any(rule.kind and rule.position is not None for rule in role.rules)
        )
