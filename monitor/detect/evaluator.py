"""Gives one run's samples and events to its detectors, and turns their verdicts into incidents."""

from __future__ import annotations

from math import isfinite
from typing import TYPE_CHECKING

from monitor.core.events import (
    AttemptStarted,
    CheckpointSaved,
    ErrorLogged,
    SeriesStarted,
    TraitsChanged,
)
from monitor.core.model import Sample
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding
from monitor.detect.custom import CustomConfig
from monitor.detect.incidents.builder import IncidentBuilder
from monitor.detect.incidents.store import NOT_IN_LOG
from monitor.detect.rule_set import RuleInstance, RuleSet
from monitor.detect.run_state import RunState

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from monitor.core.events import Event, Item
    from monitor.core.model import (
        EndReason,
        Incident,
        IncidentChange,
        PredictionInterval,
        RunIdentity,
        Status,
    )
    from monitor.detect.alert import Verdict
    from monitor.detect.base import DetectorConfig
    from monitor.detect.prediction.run_forecasts import RunForecasts
    from monitor.detect.rules import Rules
    from monitor.forecast import Forecaster


@stateful
class RuleEvaluator:
    """How items are split into batches changes no incident."""

    def __init__(
        self, identity: RunIdentity, rules: Rules, forecaster: Forecaster | None = None
    ) -> None:
        self.run = RunState()
        self._builder = IncidentBuilder(identity, rules, self.run)
        self._store = self._builder.store
        self._rule_set = RuleSet({})
        self._matching: tuple[int, ...] = ()
        self._forecasts: RunForecasts | None = None
        self.reconfigure(rules, forecaster)

    def identify(self, identity: RunIdentity) -> None:
        """The rules for its new labels or aliases apply from the next `reconfigure`."""
        self._store.identity = identity

    def reconfigure(self, rules: Rules, forecaster: Forecaster | None) -> None:
        """Apply new settings and keep baselines. Incidents of rules that are gone expire."""
        self._builder.rules = rules
        self._matching = rules.matching(self._store.identity)
        if forecaster is None:
            self._forecasts = None
        elif self._forecasts is None:
            from monitor.detect.prediction.run_forecasts import RunForecasts

            self._forecasts = RunForecasts(forecaster)
        else:
            self._forecasts.forecaster = forecaster
        self._rule_set = RuleSet(self._configs, self._rule_set.instances)
        self._end_unfounded("expired")

    def feed(self, items: list[Item], now: float | None = None) -> list[IncidentChange]:
        self.run.set_time(now)
        configs = self._configs
        for item in items:
            if isinstance(item, Sample):
                self._on_sample(item, configs)
            else:
                self._on_event(item, configs)
        if self._forecasts and self.run.now is not None:
            self._forecasts.keep_fresh(self.run.now)
        return self._store.take()

    def adopt(self, sent: Mapping[str, str], known: Sequence[Incident], used: set[str]) -> None:
        """What the log does not show stays open until its detector finds the run well."""
        judged = {instance.key: instance for instance in self._rule_set.instances}
        known = [each for each in known if each.kind not in NOT_IN_LOG or each.key in judged]
        self._store.adopt(sent, known, used)
        for each in self._store.open_incidents():
            instance = judged.get(each.key)
            if each.kind in NOT_IN_LOG and instance and not instance.alert.is_open:
                # A run that has steps is blind only while it cannot be read.
                tag = "unreadable" if self.run.record or self.run.unreadable else "unrecognised"
                finding = Finding(each.severity, each.summary, each.onset_step, advice_tag=tag)
                instance.alert.fire(finding._replace(certain=each.certain))
                if each.kind == "crash" and not (self.run.job.errors or self.run.job.is_looping):
                    # Long ago: any step ends it.
                    self.run.job.apply(ErrorLogged(fatal=each.certain), 0.0)

    def expire(self, now: float) -> list[IncidentChange]:
        self.run.set_time(now)
        self._end_all("expired")
        return self._store.take()

    @property
    def incidents(self) -> list[Incident]:
        return list(self._store.by_id.values())

    @property
    def counts(self) -> dict[str, int]:
        return self._store.counts

    @property
    def status(self) -> Status:
        """An error or a silence counts once it has been waited out, and so has an incident."""
        job, alerts = self.run.job, self._store.open
        status = job.ending.status
        if status == "running" and "stall" in alerts:
            return "stalled"
        if "crash" in alerts:
            return "crashed"
        return "running" if status == "crashed" and not job.is_dead else status

    @property
    def ending(self) -> str | None:
        """How the job is known to have ended."""
        ending = self.run.job.ending
        if self.status == ending.status:
            return ending.how
        return "an error" if self.status == "crashed" else None

    @property
    def last_checkpoint(self) -> str | None:
        return self._builder.evidence.last_checkpoint

    def armed(self) -> list[str]:
        run, configs, armed = self.run, self._configs, {}
        for instance in self._rule_set.instances:
            own = (run.get(signal, instance.labels) for signal in instance.signals)
            with_values = [series for series in own if series and series.record]
            config = _detector_config(configs[instance.rule])
            if instance.detector.armed(config, run, with_values):
                armed[instance.rule] = True
        return list(armed)

    def forecasts(self, latest: bool = False) -> dict[str, PredictionInterval]:
        """Those of a live run may be a little old, unless the `latest` are asked for."""
        if self._forecasts and (latest or self.run.now is None):
            self._forecasts.renew()
        return self._forecasts.intervals(self.run.series[()]) if self._forecasts else {}

    @property
    def _configs(self) -> dict[str, DetectorConfig]:
        return self._builder.rules.configs(self._matching)

    def _on_sample(self, sample: Sample, configs: dict[str, DetectorConfig]) -> None:
        """While an alert has no finding, no other verdict moves it."""
        step, record, line, values, _, labels, source, _ = sample
        run, forecasts = self.run, None if labels else self._forecasts
        run.source = source
        self._builder.evidence.samples.append(sample)
        if record != run.record and run.begin_record(sample):
            for instance in self._rule_set.on_step:
                config, alert = configs[instance.rule], instance.alert
                verdict = instance.detector.on_step(config, run, alert)
                if verdict if alert.finding else type(verdict) is Finding:
                    self._advance(instance, config, verdict, line)
        elif "eval_loss" in values or "eval_reward" in values:
            run.job.on_work()
        by_signal = self._rule_set.on_value(configs, labels)
        # Detectors compare series, so all of them are brought up to date first.
        for series in run.add_values(step, values, labels):
            finite = isfinite(series.last)
            for instance in by_signal.get(series.signal, ()):
                detector, alert, config = instance.detector, instance.alert, configs[instance.rule]
                if finite or detector.takes_nonfinite:
                    own = _detector_config(config) if type(config) is CustomConfig else config
                    verdict = detector.on_value(own, run, alert, series)
                    if (finite or verdict) if alert.finding else type(verdict) is Finding:
                        self._advance(instance, config, verdict, line, series.count)
            if finite and forecasts:
                for prediction in forecasts.update(series, self._threshold):
                    self._builder.on_prediction(configs[prediction.kind], prediction, line)

    def _on_event(self, event: Event, configs: dict[str, DetectorConfig]) -> None:
        run = self.run
        match event:
            case SeriesStarted():
                return self._start_series(event)
            case TraitsChanged():
                if series := run.get(event.signal, event.labels):
                    series.traits = event.traits
                return None
            case AttemptStarted():
                run.apply(event)
                self._tell_detectors(event, configs)  # They see the attempt that ends.
                self._end_all("superseded", but="crash" if run.job.is_looping else "")
                run.restart()
                return self._builder.evidence.samples.clear()
            case CheckpointSaved():
                self._builder.evidence.on_checkpoint(event)
        run.apply(event)
        return self._tell_detectors(event, configs)

    def _tell_detectors(self, event: Event, configs: dict[str, DetectorConfig]) -> None:
        for instance in self._rule_set.on_event:
            config = configs[instance.rule]
            if verdict := instance.detector.on_event(config, self.run, instance.alert, event):
                self._advance(instance, config, verdict, event.line)

    def _advance(
        self,
        instance: RuleInstance,
        config: DetectorConfig,
        verdict: Verdict,
        line: int | None,
        count: int = 0,
    ) -> None:
        if isinstance(verdict, Finding) and verdict.supersedes:
            self._store.end(instance.key, "superseded", self.run)
            instance.alert = AlertState()
        record = self.run.record if instance.detector.may_recur else None
        news = instance.alert.advance(verdict, _pending_for(config), self.run.step, count, record)
        if isinstance(news, str):
            incident = self._store.current(instance.key)
            if incident and not incident.predicted and not self._rule_set.upholds(instance.key):
                self._store.end(instance.key, news, self.run)
        elif news:
            self._builder.on_finding(instance.rule, instance.labels, config, news, line)

    def _threshold(self, rule: str, signal: str) -> tuple[float, float] | None:
        """What the rule's detector holds a signal to, unless its alert is already open."""
        known, series, configs = self._store.current(rule), self.run.get(signal), self._configs
        if series and series.count and not (known and known.is_alert):
            for instance in self._rule_set.on_value(configs, ()).get(signal, ()):
                if instance.rule == rule:
                    return instance.detector.threshold(configs[rule], self.run, series)
        return None

    def _start_series(self, event: SeriesStarted) -> None:
        """The key's earlier values set the baselines, and a finding that still holds counts."""
        run, configs = self.run, self._configs
        series = run.start_series(event.signal, event.traits, event.labels)
        instances = self._rule_set.on_value(configs, event.labels).get(event.signal, ())
        instances = [instance for instance in instances if instance.detector.per_signal]
        for instance in instances:
            instance.reset()
        for step, value in event.history:
            series.add(step, run.record, value)
            for instance in instances:
                config, detector = configs[instance.rule], instance.detector
                if isfinite(value):
                    verdict = detector.on_value(
                        _detector_config(config), run, instance.alert, series
                    )
                    instance.alert.advance(verdict, _pending_for(config), step, series.count)
        for instance in instances:
            if instance.alert.is_open and (finding := instance.alert.finding):
                config = configs[instance.rule]
                self._builder.on_finding(
                    instance.rule, instance.labels, config, finding, event.line
                )
        self._end_unfounded("superseded")

    def _end_unfounded(self, reason: EndReason) -> None:
        """End the incidents that no detector upholds."""
        configs = self._configs
        for incident in self._store.open_incidents():
            predicted = incident.predicted and self._forecasts and configs[incident.rule].enabled
            if not predicted and not self._rule_set.upholds(incident.key):
                self._store.end(incident.key, reason, self.run)

    def _end_all(self, reason: EndReason, but: str = "") -> None:
        for key in [key for key in self._store.open if key != but]:
            self._store.end(key, reason, self.run)
        kept = [instance for instance in self._rule_set.instances if instance.key == but]
        self._rule_set = RuleSet(self._configs, kept)


def _pending_for(config: DetectorConfig) -> int:
    return config.for_steps if isinstance(config, CustomConfig) else 1


def _detector_config(config: DetectorConfig) -> DetectorConfig:
    """A custom rule that uses a built-in detector holds that detector's config."""
    inner: DetectorConfig | None = config.settings if type(config) is CustomConfig else None
    return inner or config
