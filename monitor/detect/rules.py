"""Loading rules: the shipped ones, a user's file over them, and overlays for some runs."""

import functools
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from monitor.core.cause_table import OwnCause
from monitor.core.model import RunIdentity, Severity
from monitor.core.signals import RAW_KEY
from monitor.core.yaml_files import read_yaml, shipped_rules, validate
from monitor.detect.advice import Tip
from monitor.detect.base import Detector, DetectorConfig, StrictModel
from monitor.detect.custom import CustomConfig, Threshold
from monitor.detect.detectors import CUSTOM, DETECTORS, KINDS
from monitor.errors import UserError

#: Keys by detector, as a file gives them.
Layer = Mapping[str, Mapping[str, Any] | None]


class Rule(NamedTuple):
    """A detector with its settings, whether built in or the user's own."""

    name: str
    kind: str
    detector: type[Detector]
    config: DetectorConfig
    signals: tuple[str, ...]
    severity: Severity | None
    tips: Sequence[Tip]  #: Those of its kind.
    pending_for: int = 1
    advice: tuple[str, ...] = ()  #: In their place.


class _ForRuns(StrictModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    match: dict[str, str] = Field(min_length=1)
    detectors: dict[str, dict[str, Any] | None]

    def fits(self, identity: RunIdentity) -> bool:
        names = ({**identity.labels, "run": name} for name in identity.names)
        return any(
            all(key in labels and fnmatchcase(labels[key], it) for key, it in self.match.items())
            for labels in names
        )


class _File(StrictModel):
    version: Literal[1] = 1
    detectors: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    custom: list[dict[str, Any]] = Field(default_factory=list)
    runs: list[_ForRuns] = Field(default_factory=list)
    causes: tuple[OwnCause, ...] = ()
    advice: dict[str, list[Tip]] = Field(default_factory=dict)


def _read(path: Path) -> _File:
    sections = {key: value for key, value in read_yaml(path).items() if value is not None}
    return validate(_File, sections, path)


@functools.cache
def _shipped(name: str) -> _File:
    return _read(shipped_rules(name))


class Rules:
    """The settings of every rule. Whatever can be wrong with them is found by `load`."""

    def __init__(self, file: _File, origin: str, overlay: Layer, overlay_origin: str) -> None:
        self._file, self._origin = file, origin
        self._overlay, self._overlay_origin = overlay, overlay_origin
        self.enabled = functools.cache(self._resolve)
        self.causes = file.causes  #: The user's own.
        shipped = _shipped("advice.yaml").advice
        for kind in file.advice.keys() - set(KINDS):
            raise UserError(f"{origin}: advice.{kind}: unknown kind")
        self.advice = {kind: [*file.advice.get(kind, ()), *shipped.get(kind, ())] for kind in KINDS}
        #: The logged keys that custom rules need.
        self.raw_keys = frozenset(
            signal.removeprefix(RAW_KEY)
            for matching in [(), *((at,) for at in range(len(file.runs)))]
            for rule in self.enabled(matching).values()
            for signal in rule.signals
            if signal.startswith(RAW_KEY)
        )

    @staticmethod
    def load(path: Path | None = None, overlay: Layer | None = None, origin: str = "") -> "Rules":
        """The shipped rules, under the file at `path`, under `overlay`, which is from `origin`."""
        origin = origin or "config"
        layer = validate(_File, {"detectors": overlay or {}}, origin).detectors
        return Rules(_read(path) if path else _File(), str(path or "rules"), layer, origin)

    def matching(self, identity: RunIdentity) -> tuple[int, ...]:
        """Which entries of `runs` apply to a run."""
        return tuple(at for at, entry in enumerate(self._file.runs) if entry.fits(identity))

    def _resolve(self, matching: tuple[int, ...]) -> dict[str, Rule]:
        """The rules that are on, by name, for the runs that match these entries."""
        data: dict[str, dict[str, Any]] = {kind: {} for kind in DETECTORS}
        settings: dict[str, DetectorConfig] = {}
        for at, rule in enumerate(self._file.custom):
            custom = validate(CustomConfig, rule, self._origin, f"custom[{at}]")
            if custom.name in data:
                raise UserError(f"{self._origin}: custom[{at}].name: used twice")
            data[custom.name], settings[custom.name] = dict(rule), custom
        layers: list[tuple[Layer, str, str]] = [
            (_shipped("detectors.yaml").detectors, "shipped rules", "detectors"),
            (self._file.detectors, self._origin, "detectors"),
            *(
                (self._file.runs[n].detectors, self._origin, f"runs[{n}].detectors")
                for n in matching
            ),
            (self._overlay, self._overlay_origin, "detectors"),
        ]
        for layer, origin, where in layers:
            for name, changes in layer.items():
                if name not in data:
                    known = ", ".join(data)
                    raise UserError(f"{origin}: {where}.{name}: unknown detector; use {known}")
                data[name] |= changes or {}
                model = DETECTORS[name].Config if name in DETECTORS else CustomConfig
                settings[name] = validate(model, data[name], origin, f"{where}.{name}")
        rules = {name: self._rule(name, settings[name], data) for name in data}
        return {name: rule for name, rule in rules.items() if settings[name].enabled}

    def _rule(self, name: str, keys: DetectorConfig, data: dict[str, dict[str, Any]]) -> Rule:
        if not isinstance(keys, CustomConfig):
            signals = DETECTORS[name].signals
            return Rule(
                name, name, DETECTORS[name], keys, signals, keys.severity, self.advice[name]
            )
        detector: type[Detector] = Threshold
        config: DetectorConfig = keys
        if keys.detector:
            detector, merged = DETECTORS[keys.detector], data[keys.detector] | (keys.settings or {})
            config = validate(detector.Config, merged, self._origin, f"custom.{name}.settings")
        signals, tips = (keys.signal or f"{RAW_KEY}{keys.key}",), self.advice[CUSTOM]
        return Rule(
            name,
            CUSTOM,
            detector,
            config,
            signals,
            keys.severity,
            tips,
            keys.for_steps,
            keys.advice,
        )
