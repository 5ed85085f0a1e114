"""Passes one run's samples and events to its detectors, and their verdicts to the clerk."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monitor.detect.incidents.builder import IncidentBuilder
from monitor.detect.rule_set import RuleInstance, RuleSet
from monitor.detect.run_state import RecentValues, RunState
from monitor.model import Binding, Event, EventKind, Sample, SeriesTraits
from monitor.snapshot import stateful

if TYPE_CHECKING:
    from monitor.detect.base import DetectorConfig, Finding
    from monitor.detect.prediction.run_forecasts import RunForecasts
    from monitor.detect.rules import Rules
    from monitor.forecast import Forecaster
    from monitor.model import (
        EndReason,
        Incident,
        IncidentChange,
        Item,
        PredictionInterval,
        RunIdentity,
        Status,
    )


@stateful
class RuleEvaluator:
    """How items are split into batches changes no verdict."""

    def __init__(
        self, identity: RunIdentity, rules: Rules, forecaster: Forecaster | None = None
    ) -> None:
        self._run = RunState()
        self._clerk = IncidentBuilder(identity, rules, self._run)
        self._panel = RuleSet({}, [])
        self._matching: tuple[int, ...] = ()
        self._outlook: RunForecasts | None = None
        self.reconfigure(rules, forecaster)

    def reconfigure(self, rules: Rules, forecaster: Forecaster | None) -> None:
        """Apply new settings and keep baselines. Incidents of rules that are gone expire."""
        self._clerk.rules = rules
        self._matching = rules.matching(self._clerk.ledger.identity)
        if forecaster is None:
            self._outlook = None
        elif self._outlook is None:
            from monitor.detect.prediction.run_forecasts import RunForecasts

            self._outlook = RunForecasts(forecaster)
        else:
            self._outlook.forecaster = forecaster
        self._reseat(self._panel.seats, "expired")

    def feed(
        self,
        items: list[Item],
        now: float | None = None,
        trainer: str | None = None,
        total_steps: int | None = None,
    ) -> list[IncidentChange]:
        run, clerk, settings = self._run, self._clerk, self._settings
        run.now, run.total_steps, run.recognised = now, total_steps, trainer is not None
        clerk.trainer = trainer
        curves, keep = run.curves, clerk.evidence.samples.append
        woken: list[tuple[RecentValues, bool]] = []
        for item in items:
            if type(item) is not Sample:
                self._other(item, settings)
                curves = run.curves
                continue
            step, record, line, values, _ = item
            keep(item)
            if record != run.record:
                if run.records and run.step is not None and step > run.step:
                    run.stride = step - run.step
                run.step, run.record, run.said = step, record, "running"
                run.records += 1
                self._step(settings, line)
            for signal in values:
                curve = curves.get(signal) or self._start(signal, SeriesTraits(signal))
                woken.append((curve, curve.add(step, record, values[signal])))
            # Detectors look across at other curves, so all of them are brought up to date first.
            if woken:
                for curve, finite in woken:
                    self._wake(curve, finite, settings, line)
                woken.clear()
        if self._outlook and now is not None:
            self._outlook.keep_fresh(now)
        return clerk.ledger.take()

    def expire(self, now: float) -> list[IncidentChange]:
        self._run.now = now
        self._end_all("expired")
        return self._clerk.ledger.take()

    @property
    def incidents(self) -> list[Incident]:
        return list(self._clerk.ledger.by_id.values())

    @property
    def counts(self) -> dict[str, int]:
        return self._clerk.ledger.counts

    @property
    def status(self) -> Status:
        if "crash" in self._clerk.ledger.open:
            return "crashed"
        return "stalled" if "stall" in self._clerk.ledger.open else self._run.said

    def armed(self) -> list[str]:
        run, settings = self._run, self._settings
        having = {name: curve for name, curve in run.curves.items() if curve.record}
        armed = {}
        for seat in self._panel.seats:
            curves = [having[signal] for signal in seat.signals if signal in having]
            if seat.detector.armed(settings[seat.rule], run, curves):
                armed[seat.rule] = True
        return list(armed)

    def forecasts(self, latest: bool = False) -> dict[str, PredictionInterval]:
        """Those of a live run may be a little old, unless the `latest` are asked for."""
        if self._outlook and (latest or self._run.now is None):
            self._outlook.renew()
        return self._outlook.bands(self._run.curves) if self._outlook else {}

    @property
    def _settings(self) -> dict[str, DetectorConfig]:
        return self._clerk.rules.settings(self._matching)

    def _step(self, settings: dict[str, DetectorConfig], line: int | None) -> None:
        for seat in self._panel.on_step:
            if verdict := seat.detector.on_step(settings[seat.rule], self._run):
                self._heed(seat, verdict, line)

    def _wake(
        self,
        curve: RecentValues,
        finite: bool,
        settings: dict[str, DetectorConfig],
        line: int | None,
    ) -> None:
        """Show a curve's latest value to its detectors."""
        run = self._run
        for seat in self._panel.on_signal.get(curve.signal, ()):
            detector, keys = seat.detector, settings[seat.rule]
            if finite:
                verdict = detector.on_value(keys, run, curve)
            else:
                verdict = detector.on_nonfinite(keys, run, curve)
            if verdict:
                self._heed(seat, verdict, line)
        if finite and self._outlook:
            for omen in self._outlook.look(curve, self._limit):
                self._clerk.foreseen(settings[omen.kind], omen, line)

    def _limit(self, rule: str, signal: str) -> tuple[float, float] | None:
        """What the rule's detector holds a signal to, unless its alert is already open."""
        known, curve = self._clerk.ledger.current(rule), self._run.curves.get(signal)
        if curve and curve.count and not (known and known.is_alert):
            for seat in self._panel.on_signal.get(signal, ()):
                if seat.rule == rule:
                    return seat.detector.limit(self._settings[rule], self._run, curve)
        return None

    def _other(self, item: Item, settings: dict[str, DetectorConfig]) -> None:
        if type(item) is Event:
            self._event(item, settings)
        elif type(item) is Binding:
            self._bind(item)

    def _event(self, event: Event, settings: dict[str, DetectorConfig]) -> None:
        run = self._run
        match event.kind:
            case EventKind.ATTEMPT:
                self._end_all("superseded")
                run.restart()
                self._clerk.evidence.samples.clear()
                return
            case EventKind.CHECKPOINT:
                self._clerk.evidence.saved(event)
            case _:
                run.note(event)
        for seat in self._panel.on_event:
            if verdict := seat.detector.on_event(settings[seat.rule], run, event):
                self._heed(seat, verdict, event.line)

    def _bind(self, binding: Binding) -> None:
        known = self._run.curves.get(binding.signal)
        if known and not binding.fresh:
            known.traits = binding.traits
            return
        self._start(binding.signal, binding.traits)
        if known:
            fed = self._panel.on_signal.get(binding.signal, [])
            kept = [s for s in self._panel.seats if not (s.detector.per_signal and s in fed)]
            self._reseat(kept, "superseded")

    def _start(self, signal: str, traits: SeriesTraits) -> RecentValues:
        curve = self._run.curves[signal] = RecentValues(signal, traits)
        return curve

    def _heed(self, seat: RuleInstance, verdict: Finding | EndReason, line: int | None) -> None:
        if not isinstance(verdict, str):
            seat.firing = not verdict.over
            self._clerk.found(seat.rule, self._settings[seat.rule], verdict, line)
        elif seat.firing:
            seat.firing = False
            incident = self._clerk.ledger.current(seat.rule)
            if incident and not incident.predicted and not self._panel.firing(seat.rule):
                self._clerk.ledger.end(seat.rule, verdict, self._run)

    def _reseat(self, kept: list[RuleInstance], reason: EndReason) -> None:
        """Replace the seats that are not kept, and end the incidents that nothing upholds."""
        settings, ledger = self._settings, self._clerk.ledger
        self._panel = RuleSet(settings, kept)
        for incident in [ledger.by_id[known] for known in ledger.open.values()]:
            foreseen = incident.predicted and self._outlook and settings[incident.rule].enabled
            if not foreseen and not self._panel.firing(incident.rule):
                ledger.end(incident.rule, reason, self._run)

    def _end_all(self, reason: EndReason) -> None:
        for rule in list(self._clerk.ledger.open):
            self._clerk.ledger.end(rule, reason, self._run)
        self._panel = RuleSet(self._settings, [])
