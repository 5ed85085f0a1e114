"""Gives one run's samples and events to its detectors, and turns their verdicts into incidents."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isfinite

from monitor.core.events import (
    AttemptStarted,
    ErrorLogged,
    Event,
    Item,
    SeriesStarted,
    TraitsChanged,
)
from monitor.core.model import (
    EndReason,
    Incident,
    IncidentChange,
    RunIdentity,
    Sample,
    SeriesTraits,
    Status,
)
from monitor.core.signals import family, public_name
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.base import NEVER
from monitor.detect.detectors import CUSTOM
from monitor.detect.incidents.adoption import adopt
from monitor.detect.incidents.evidence import checkpoint_name
from monitor.detect.incidents.store import NOT_IN_LOG, IncidentStore
from monitor.detect.rule_set import RuleInstance, RuleSet, SeriesJudges
from monitor.detect.rules import Rule, Rules
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE
from monitor.detect.trials.alerts import TrialAlerts
from monitor.detect.trials.judge import TrialJudge
from monitor.forecast import Forecaster


@stateful
class RuleEvaluator:
    """How items are split into batches changes no incident. A `charted` run keeps its curves."""

    def __init__(
        self,
        identity: RunIdentity,
        rules: Rules,
        forecaster: Forecaster | None = None,
        charted: bool = False,
        launch: str = "",
    ) -> None:
        self.run = RunState(charted)
        self._store = IncidentStore(identity, self.run, launch)
        self._alerts = TrialAlerts(self._store)
        self.trials = TrialJudge(self._store, self._alerts, rules)
        self._rule_set = RuleSet({}, (), False, ())
        self.reconfigure(rules, forecaster)

    def reconfigure(
        self, rules: Rules, forecaster: Forecaster | None, identity: RunIdentity | None = None
    ) -> None:
        """Apply new settings and keep baselines. Incidents of rules that are gone expire."""
        self._store.identity = identity or self.identity
        self._all_rules = self.trials.rules = rules
        self.run.forecaster, self.run.job.own_causes = forecaster, rules.causes
        self._matching = rules.matching(self._store.identity)
        self._arrange(self._rule_set)
        self._end_unfounded("expired")

    def feed(self, items: Iterable[Item], now: float | None = None) -> list[IncidentChange]:
        """Most values lie in their judges' band, and cost no more than this loop."""
        run, rules, samples = self.run, self._rules, self.run.samples
        run.set_time(now)
        woken: list[SeriesJudges] = []
        stepping, by_labels = self._rule_set.of_run, self._rule_set.judges
        for item in items:
            if not isinstance(item, Sample):
                for event in self.trials.screen(item):
                    self._on_event(event)
                stepping, by_labels = self._rule_set.of_run, self._rule_set.judges
                continue
            step, record, line, values, _, labels, source, clock = item
            samples.append(item)
            if record != run.record and run.begin_record(step, record, source, clock):
                stepping = stepping and self._on_step(stepping, line)
            elif "eval_loss" in values or "eval_reward" in values:
                run.job.on_work()
            # Detectors compare series, so all of them are brought up to date first.
            by_signal = by_labels.get(labels) or {}
            for signal, value in values.items():
                judges = by_signal.get(signal) or self._start_series(
                    SeriesStarted(signal=signal, traits=SeriesTraits(signal), labels=labels)
                )
                count = judges.series.add(step, record, source, value)
                if count >= judges.due or not judges.low <= value <= judges.high:
                    woken.append(judges)
            while woken:
                if self._on_value(woken.pop(0), rules, line):
                    stepping = self._rule_set.of_run
        return self._alerts.take()

    def adopt(self, sent: Mapping[str, str], known: Sequence[Incident], used: set[str]) -> None:
        """What the log does not show stays open until its detector finds the run well."""
        judged = {instance.key: instance for instance in self._rule_set.of_run}
        known = [each for each in known if each.kind not in NOT_IN_LOG or each.key in judged]
        adopt(self._store, sent, known, used)
        for each in self._store.open_incidents():
            instance = judged.get(each.key)
            if each.kind in NOT_IN_LOG and instance and not instance.alert.is_open:
                # A run that has steps is blind only while it cannot be read.
                tag = "unreadable" if self.run.record or self.run.unreadable else "unrecognised"
                finding = Finding(each.severity, each.summary, each.onset_step, advice_tag=tag)
                instance.alert.fire(finding._replace(certain=each.certain))
                if each.kind == "crash" and not (self.run.job.errors or self.run.job.loop):
                    # Long ago: any step ends it.
                    self.run.job.apply(ErrorLogged(fatal=each.certain), 0.0)

    def amend(self, incident_id: str, change: Callable[[Incident], Incident]) -> None:
        """Add to an incident what only the caller can know."""
        self._store.amend(incident_id, change)

    def expire(self, now: float) -> list[IncidentChange]:
        self.run.set_time(now)
        self._arrange(())
        for id_ in list(self._store.by_id):
            self._store.end(id_, "expired")
        return self._store.take()

    @property
    def identity(self) -> RunIdentity:
        return self._store.identity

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
        return checkpoint_name(*self.run.checkpoints[-1]) if self.run.checkpoints else None

    def armed(self) -> list[str]:
        """The rules that have what they need to fire."""
        rules = self._rules
        armed = {
            each.rule
            for each in self._rule_set
            if (not each.series or each.series.record) and not each.predicts
            if each.detector.armed(rules[each.rule].config, self.run, each.series)
        }
        return [name for name in rules if name in armed]

    def unmatched(self) -> dict[str, str]:
        """What each of the user's rules asks for, if the run has steps and has not logged that."""
        logged = set(map(family, self.run.series[()]))
        return {
            name: public_name(rule.signals[0])
            for name, rule in self._rules.items()
            if self.run.record and rule.kind == CUSTOM and rule.signals[0] not in logged
        }

    @property
    def _rules(self) -> dict[str, Rule]:
        return self._all_rules.enabled(self._matching)

    def _arrange(self, kept: Iterable[RuleInstance]) -> None:
        predicts = self.run.forecaster is not None
        self._rule_set = RuleSet(self._rules, self.run.all_series(), predicts, kept)

    def _on_step(self, instances: list[RuleInstance], line: int | None) -> list[RuleInstance]:
        """Gives those of the instances that are to be told of the next record too."""
        rules = self._rules
        for each in instances:
            verdict = each.detector.on_step(rules[each.rule].config, self.run, each.alert)
            if each.alert.finding or isinstance(verdict, Finding):
                self._advance(each, verdict, line)
        return [instance for instance in instances if instance.alert.finding]

    def _on_value(
        self, judges: SeriesJudges, rules: dict[str, Rule], line: int | None, replay: bool = False
    ) -> bool:
        """Call those who are not asleep. Says whether one of the whole run has a finding."""
        series, in_trouble = judges.series, False
        value, count = series.last, series.count
        low, high, due = -HUGE, HUGE, NEVER
        for instance in judges.instances:
            detector, alert = instance.detector, instance.alert
            awake = count >= detector.due or not detector.low <= value <= detector.high
            if awake and (detector.takes_nonfinite or isfinite(value)):
                detector.due = 0
                verdict = detector.on_value(rules[instance.rule].config, self.run, alert, series)
                if alert.finding or type(verdict) is Finding:
                    self._advance(instance, verdict, line, replay)
                    in_trouble |= not instance.series
            low = detector.low if detector.low > low else low
            high = detector.high if detector.high < high else high
            due = detector.due if detector.due < due else due
        judges.low, judges.high, judges.due = low, high, due
        return in_trouble

    def _on_event(self, event: Event) -> None:
        run = self.run
        if isinstance(event, SeriesStarted):
            self._start_series(event)
        elif isinstance(event, TraitsChanged):
            if judges := self._rule_set.judges.get(event.labels, {}).get(event.signal):
                judges.series.traits = event.traits
                judges.wake()
        else:
            run.apply(event)
            rules = self._rules
            for each in self._rule_set.on_event:
                config = rules[each.rule].config
                if verdict := each.detector.on_event(config, run, each.alert, event):
                    self._advance(each, verdict, event.line)
        if isinstance(event, AttemptStarted):  # The detectors have seen the attempt that ends.
            self.trials.turn()
            looping = run.job.loop
            self._arrange(each for each in self._rule_set if looping and each.rule == "crash")
            self._end_unfounded("superseded")
            run.restart(event.renumbers)

    def _start_series(self, event: SeriesStarted) -> SeriesJudges:
        """The key's earlier values set the baselines, and a finding that still holds counts."""
        run, rules = self.run, self._rules
        series = run.start_series(event.signal, event.traits, event.labels)
        series.logged, series.first = max(event.count - len(event.history), 0), event.first
        judges = self._rule_set.add(rules, series)
        own = [each for each in judges.instances if each.series and not each.predicts]
        replaying = SeriesJudges(series, own)
        for step, value in event.history:
            series.add(step, run.record, event.source, value)
            self._on_value(replaying, rules, None, replay=True)
        for each in own:
            if each.alert.is_open and (finding := each.alert.finding):
                self._alerts.on_finding(rules[each.rule], each.labels, finding, event.line)
        self._end_unfounded("superseded")
        return judges

    def _advance(
        self, instance: RuleInstance, verdict: Verdict, line: int | None, replay: bool = False
    ) -> None:
        rule, detector, series = self._rules[instance.rule], instance.detector, instance.series
        counts_values = rule.pending_for > 1 and not instance.alert.is_open
        if not (verdict or counts_values):
            return
        if isinstance(verdict, Finding) and verdict.supersedes:
            self._store.end(self._store.open.get(instance.key, ""), "superseded")
            instance.alert = AlertState()
        alert, record = instance.alert, self.run.record if detector.may_recur and not replay else 0
        known = alert.finding
        news = alert.advance(verdict, rule.pending_for, series.count if series else 0, record)
        if counts_values or alert.finding is not known:
            detector.sleep(0)  # Its band was for the state before.
        if replay or not news:
            return
        if isinstance(news, Finding):
            self._alerts.on_finding(rule, instance.labels, news, line, instance.predicts)
            if rule.kind == "crash":
                self.trials.add_outcome()
        else:
            self._end_unfounded(news)

    def _end_unfounded(self, reason: EndReason) -> None:
        """A prediction that a detector has confirmed rests on that detector alone."""
        for incident in self._store.open_incidents():
            firing = ((each.key, each.predicts) for each in self._rule_set if each.alert.is_open)
            if (incident.key, incident.predicted) not in firing:
                self._store.end(incident.id, reason)
