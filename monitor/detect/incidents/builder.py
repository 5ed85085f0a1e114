"""Writes up what detectors and the forecaster conclude as incidents that one can act on."""

from collections.abc import Callable

from monitor.core.model import SEVERITY_RANK, Incident, Labels, incident_key
from monitor.core.redaction import redact
from monitor.core.signals import public_name
from monitor.core.snapshot import stateful
from monitor.detect import advice
from monitor.detect.alert import Finding
from monitor.detect.incidents.evidence import Evidence
from monitor.detect.incidents.store import IncidentStore
from monitor.detect.rules import Rule, Rules
from monitor.detect.run_state import RunState


@stateful
class IncidentBuilder:
    def __init__(self, store: IncidentStore, rules: Rules, run: RunState) -> None:
        self.rules = rules
        self.run = run
        self.store = store
        self.evidence = Evidence()

    def on_finding(
        self,
        rule: Rule,
        labels: Labels,
        finding: Finding,
        line: int | None,
        predicted: bool = False,
        trial: bool = False,
        stamp: Callable[[Incident], Incident] | None = None,
    ) -> None:
        """Open an incident, confirm its prediction or escalate it; else do nothing."""
        # A rule's own severity is for its alerts, or else its notes. It raises no prediction.
        applies = finding.severity != "info" or rule.config.notes
        if rule.severity and applies and (rule.severity == "info" or not predicted):
            finding = finding._replace(severity=rule.severity)
        key = incident_key(rule.name, labels)
        if (old := self.store.current(key)) and not _replaces(finding, predicted, old):
            return
        incident = self.write(rule, labels, finding, line, predicted, trial)
        self.store.put(stamp(incident) if stamp else incident)
        if finding.transient:
            self.store.end(key, "recovered", self.run)

    def write(
        self,
        rule: Rule,
        labels: Labels,
        finding: Finding,
        line: int | None,
        predicted: bool,
        trial: bool,
    ) -> Incident:
        """The advice for a `trial` leaves the job alone."""
        run, evidence, key = self.run, self.evidence, incident_key(rule.name, labels)
        series = run.get(finding.signal or "", labels) or run.get(finding.signal or "")
        facts = {
            finding.advice_tag,
            "trial" if trial else "",
            "rl" if run.get("reward") else "",
            "fp16" if run.has_loss_scaler else "",
        }
        tips = advice.choose(self.rules.advice[rule.kind], run.trainer, facts)
        checkpoint_step, checkpoint = evidence.checkpoint(finding)
        return Incident(
            id=self.store.open.get(key) or self.store.new_id(key, run),
            kind=rule.kind,
            rule=rule.name,
            labels=dict(labels),
            signal=finding.signal and public_name(finding.signal),
            severity=finding.severity,
            predicted=predicted,
            certain=finding.certain,
            cause=finding.cause,
            attempt=run.attempt,
            step=run.step,
            record=run.record or None,
            line=line,
            onset_step=finding.onset_step,
            started_at=run.now,
            summary=redact(finding.summary),
            before=finding.before,
            after=finding.after,
            recent=evidence.recent(finding, series),
            excerpt=evidence.lines(finding, series),
            checkpoint=checkpoint,
            checkpoint_step=checkpoint_step,
            advice=rule.advice or (tips + finding.advice)[: advice.MOST],
        )


def _replaces(finding: Finding, predicted: bool, old: Incident) -> bool:
    rise = SEVERITY_RANK[finding.severity] - SEVERITY_RANK[old.severity]
    if predicted:
        return rise > 0 and not old.is_alert
    return (
        rise > 0
        or finding.revises
        or (rise == 0 and (old.predicted or finding.certain > old.certain))
    )
