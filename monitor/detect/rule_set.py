"""The detectors at work on one run, and which of them is given what."""

from collections.abc import Iterable, Iterator, Mapping

from monitor.core.model import Labels, incident_key
from monitor.core.signals import COMPONENT, family, member_labels
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState
from monitor.detect.base import Detector
from monitor.detect.detectors import CUSTOM
from monitor.detect.detectors.dead_reward_function import DeadRewardFunction
from monitor.detect.prediction.early_warning import EarlyWarning
from monitor.detect.rules import Rule
from monitor.detect.series import HUGE, Series


@stateful
class RuleInstance:
    """One detector with its alert, judging one series or the whole run for one rule."""

    __slots__ = ("alert", "detector", "rule", "series")

    def __init__(self, rule: str, detector: Detector, series: Series | None) -> None:
        self.rule, self.detector, self.series, self.alert = rule, detector, series, AlertState()

    @property
    def labels(self) -> Labels:
        return self.series.labels + member_labels(self.series.signal) if self.series else ()

    @property
    def key(self) -> str:
        """Instances with the same key share an incident."""
        return incident_key(self.rule, self.labels)

    @property
    def predicts(self) -> bool:
        return isinstance(self.detector, EarlyWarning)


@stateful
class SeriesJudges:
    """The instances that are given a series' values, and the band in which all of them sleep."""

    __slots__ = ("due", "high", "instances", "low", "series")

    def __init__(self, series: Series, instances: list[RuleInstance]) -> None:
        self.series, self.instances = series, instances
        self.wake()

    def wake(self) -> None:
        """What their bands were worked out from has changed."""
        self.low, self.high, self.due = -HUGE, HUGE, 0
        for instance in self.instances:
            instance.detector.sleep(0)


@stateful
class RuleSet:
    """The instances of the rules that are on. Those of `kept` that still apply carry on."""

    def __init__(
        self,
        rules: Mapping[str, Rule],
        all_series: Iterable[Series],
        predicts: bool,
        kept: Iterable[RuleInstance],
    ) -> None:
        self._predicts = predicts
        self._kept = {(each.rule, type(each.detector), each.series): each for each in kept}
        whole = (rule for rule in rules.values() if not rule.signals)
        self.of_run = [self._instance(rule.name, rule.detector(), None) for rule in whole]
        self.on_event = self.of_run
        self.judges: dict[Labels, dict[str, SeriesJudges]] = {}  #: Then by signal.
        self._of_functions: dict[str, RuleInstance] = {}  # By each reward function's signal.
        for series in all_series:
            self.add(rules, series)
        self._kept = {}

    def add(self, rules: Mapping[str, Rule], series: Series) -> SeriesJudges:
        """Those who judged the series that it replaces are dismissed."""
        signal, labels, asked_as = series.signal, series.labels, family(series.signal)
        own = {
            rule.name: self._instance(rule.name, rule.detector(), series)
            for rule in rules.values()
            if asked_as in rule.signals
            if not labels or (rule.detector.per_labels and rule.kind != CUSTOM)
        }
        instances = list(own.values())
        if not labels:
            instances += (each for each in self.of_run if each.detector.reads == signal)
            others = [i for i in self.on_event if not i.series or i.series.signal != signal]
            self.on_event = others + [
                each for each in own.values() if each.detector.listens == signal
            ]
            if self._predicts and (judge := own.get("reward_collapse")):
                warner = EarlyWarning(judge.detector, judge.alert)
                instances.append(self._instance(judge.rule, warner, series))
        judges = self.judges.setdefault(labels, {})[signal] = SeriesJudges(series, instances)
        if asked_as in (COMPONENT, "reward") and "reward_collapse" in rules:
            self._watch_functions(series)
        return judges

    def _watch_functions(self, series: Series) -> None:
        """The judges of reward functions sit with those of the total, whichever begins first."""
        if series.signal != "reward":
            detector = DeadRewardFunction(series)
            self._of_functions[series.signal] = self._instance("reward_collapse", detector, series)
        if total := self.judges[()].get("reward"):
            others = (it for it in total.instances if type(it.detector) is not DeadRewardFunction)
            total.instances = [*self._of_functions.values(), *others]
            total.wake()

    def __iter__(self) -> Iterator[RuleInstance]:
        yield from self.of_run
        for by_signal in self.judges.values():
            for judges in by_signal.values():
                yield from (each for each in judges.instances if each.series)

    def _instance(self, rule: str, detector: Detector, series: Series | None) -> RuleInstance:
        kept = self._kept.get((rule, type(detector), series))
        return kept or RuleInstance(rule, detector, series)
