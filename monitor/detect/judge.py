"""Passes one run's samples and events to its detectors, and their verdicts to the clerk."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monitor.detect.clerk import Clerk
from monitor.detect.panel import Panel, Seat
from monitor.detect.run import Curve, Run
from monitor.model import Binding, Event, EventKind, Sample, Traits
from monitor.snapshot import stateful

if TYPE_CHECKING:
    from monitor.detect.contract import Finding, Settings
    from monitor.detect.rules import Rules
    from monitor.forecast import Forecaster
    from monitor.forecast.outlook import Outlook
    from monitor.model import Band, Change, EndReason, Incident, Item, RunIdentity, Status


@stateful
class Judge:
    """How items are split into batches changes no verdict."""

    def __init__(
        self, identity: RunIdentity, rules: Rules, forecaster: Forecaster | None = None
    ) -> None:
        self._run = Run()
        self._clerk = Clerk(identity, rules, self._run)
        self._panel = Panel({}, [])
        self._matching: tuple[int, ...] = ()
        self._outlook: Outlook | None = None
        self.reconfigure(rules, forecaster)

    def reconfigure(self, rules: Rules, forecaster: Forecaster | None) -> None:
        """Apply new settings and keep baselines. Incidents of rules that are gone expire."""
        self._clerk.rules = rules
        self._matching = rules.matching(self._clerk.ledger.identity)
        if forecaster is None:
            self._outlook = None
        elif self._outlook is None:
            from monitor.forecast.outlook import Outlook

            self._outlook = Outlook(forecaster)
        else:
            self._outlook.forecaster = forecaster
        self._reseat(self._panel.seats, "expired")

    def feed(
        self,
        items: list[Item],
        now: float | None = None,
        trainer: str | None = None,
        total_steps: int | None = None,
    ) -> list[Change]:
        run, clerk, settings = self._run, self._clerk, self._settings
        run.now, run.total_steps, run.recognised = now, total_steps, trainer is not None
        clerk.trainer = trainer
        omens = self._outlook.feed(items) if self._outlook else {}
        for index, item in enumerate(items):
            if type(item) is Sample:
                self._sample(item, settings)
            elif type(item) is Event:
                self._event(item, settings)
            elif type(item) is Binding:
                self._bind(item)
            if index in omens:
                for omen in omens[index]:
                    if omen.kind in settings and settings[omen.kind].enabled:
                        clerk.foreseen(settings[omen.kind], omen, getattr(item, "line", None))
        return clerk.ledger.take()

    def expire(self, now: float) -> list[Change]:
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

    def forecasts(self) -> dict[str, Band]:
        return self._outlook.bands() if self._outlook else {}

    @property
    def _settings(self) -> dict[str, Settings]:
        return self._clerk.rules.settings(self._matching)

    def _sample(self, sample: Sample, settings: dict[str, Settings]) -> None:
        run, panel = self._run, self._panel
        step, record, line, values, _, _ = sample
        self._clerk.evidence.samples.append(sample)
        if record != run.record:
            if run.records and run.step is not None and step > run.step:
                run.stride = step - run.step
            run.step, run.record, run.said = step, record, "running"
            run.records += 1
            for seat in panel.on_step:
                if verdict := seat.detector.on_step(settings[seat.rule], run):
                    self._heed(seat, verdict, line)
        # Every curve is brought up to date first, since detectors look across at one another's.
        fed = []
        for signal, value in values.items():
            curve = run.curves.get(signal) or self._start(signal, Traits(signal))
            fed.append((curve, curve.add(step, record, value)))
        for curve, finite in fed:
            for seat in panel.on_signal.get(curve.signal, ()):
                if finite:
                    verdict = seat.detector.on_value(settings[seat.rule], run, curve)
                else:
                    verdict = seat.detector.on_nonfinite(settings[seat.rule], run, curve)
                if verdict:
                    self._heed(seat, verdict, line)

    def _event(self, event: Event, settings: dict[str, Settings]) -> None:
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

    def _start(self, signal: str, traits: Traits) -> Curve:
        curve = self._run.curves[signal] = Curve(signal, traits)
        return curve

    def _heed(self, seat: Seat, verdict: Finding | EndReason, line: int | None) -> None:
        if not isinstance(verdict, str):
            seat.firing = not verdict.over
            self._clerk.found(seat.rule, self._settings[seat.rule], verdict, line)
        elif seat.firing:
            seat.firing = False
            incident = self._clerk.ledger.current(seat.rule)
            if incident and not incident.predicted and not self._panel.firing(seat.rule):
                self._clerk.ledger.end(seat.rule, verdict, self._run)

    def _reseat(self, kept: list[Seat], reason: EndReason) -> None:
        """Replace the seats that are not kept, and end the incidents that nothing upholds."""
        settings, ledger = self._settings, self._clerk.ledger
        self._panel = Panel(settings, kept)
        for incident in [ledger.by_id[known] for known in ledger.open.values()]:
            foreseen = incident.predicted and self._outlook and settings[incident.rule].enabled
            if not foreseen and not self._panel.firing(incident.rule):
                ledger.end(incident.rule, reason, self._run)

    def _end_all(self, reason: EndReason) -> None:
        for rule in list(self._clerk.ledger.open):
            self._clerk.ledger.end(rule, reason, self._run)
        self._panel = Panel(self._settings, [])
