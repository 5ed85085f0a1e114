"""The detectors at work on one run, and which of them is given what."""

from collections.abc import Iterable, Iterator

from monitor.core.model import Labels, incident_key
from monitor.core.snapshot import stateful
from monitor.detect import custom
from monitor.detect.alert import AlertState
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.detectors import DETECTORS


@stateful
class RuleInstance:
    """One detector with its alert, judging some series for one rule."""

    __slots__ = ("alert", "detector", "labels", "rule", "signals")

    def __init__(
        self, rule: str, detector: Detector, signals: tuple[str, ...], labels: Labels
    ) -> None:
        self.rule, self.detector, self.signals, self.labels = rule, detector, signals, labels
        self.alert = AlertState()

    @property
    def key(self) -> str:
        """Instances with the same key share an incident."""
        return incident_key(self.rule, self.labels)

    @property
    def identity(self) -> tuple[object, ...]:
        """A reload keeps the instances whose identities stay."""
        return self.rule, type(self.detector), self.signals, self.labels

    def reset(self) -> None:
        self.detector, self.alert = type(self.detector)(), AlertState()

    def overrides(self, hook: str) -> bool:
        return getattr(type(self.detector), hook) is not getattr(Detector, hook)


def _new_instances(configs: dict[str, DetectorConfig], labels: Labels) -> Iterator[RuleInstance]:
    for rule, config in configs.items():
        if not config.enabled:
            continue
        if isinstance(config, custom.CustomConfig):
            if not labels:
                yield RuleInstance(rule, custom.build(config), (config.source,), labels)
        elif (detector := DETECTORS[rule]).per_labels or not labels:
            each = [(signal,) for signal in detector.signals]
            for signals in each if detector.per_signal else [detector.signals]:
                yield RuleInstance(rule, detector(), signals, labels)


@stateful
class RuleSet:
    """The instances of the rules that are on. Those of `kept` that still apply carry on."""

    def __init__(
        self, configs: dict[str, DetectorConfig], kept: Iterable[RuleInstance] = ()
    ) -> None:
        self.instances: list[RuleInstance] = []
        self.on_step: list[RuleInstance] = []
        self.on_event: list[RuleInstance] = []
        self._on_value: dict[Labels, dict[str, list[RuleInstance]]] = {}
        known = {instance.identity: instance for instance in kept}
        for labels in dict.fromkeys([(), *(instance.labels for instance in known.values())]):
            self._add(labels, (known.get(i.identity, i) for i in _new_instances(configs, labels)))

    def on_value(
        self, configs: dict[str, DetectorConfig], labels: Labels
    ) -> dict[str, list[RuleInstance]]:
        """By signal, the instances that judge the series with these labels."""
        if labels not in self._on_value:
            self._add(labels, _new_instances(configs, labels))
        return self._on_value[labels]

    def upholds(self, key: str) -> bool:
        return any(instance.alert.is_open and instance.key == key for instance in self.instances)

    def _add(self, labels: Labels, instances: Iterable[RuleInstance]) -> None:
        by_signal = self._on_value[labels] = {}
        for instance in instances:
            self.instances.append(instance)
            if instance.overrides("on_step"):
                self.on_step.append(instance)
            if instance.overrides("on_event"):
                self.on_event.append(instance)
            for signal in instance.signals:
                by_signal.setdefault(signal, []).append(instance)
