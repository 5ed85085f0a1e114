"""Writes up what detectors and the forecaster conclude as incidents that one can act on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monitor.detect import advice
from monitor.detect.base import DetectorConfig, Finding
from monitor.detect.custom import CustomConfig
from monitor.detect.incidents.evidence import Evidence
from monitor.detect.incidents.store import IncidentStore
from monitor.model import RAW_KEY, SEVERITY_RANK, Incident
from monitor.redaction import redact
from monitor.snapshot import stateful

if TYPE_CHECKING:
    from monitor.detect.prediction.result import Prediction
    from monitor.detect.rules import Rules
    from monitor.detect.run_state import RunState
    from monitor.model import RunIdentity


@stateful
class IncidentBuilder:
    def __init__(self, identity: RunIdentity, rules: Rules, run: RunState) -> None:
        self.rules = rules
        self.run = run
        self.ledger = IncidentStore(identity)
        self.evidence = Evidence()
        self.trainer: str | None = None

    def found(self, rule: str, keys: DetectorConfig, finding: Finding, line: int | None) -> None:
        """Open the rule's incident, confirm its prediction or escalate it; else do nothing."""
        if keys.severity and (finding.severity != "info" or _only_notes(keys)):
            finding = finding._replace(severity=keys.severity)
        old = self.ledger.current(rule)
        if old:
            rise = SEVERITY_RANK[finding.severity] - SEVERITY_RANK[old.severity]
            if rise < 0 or (rise == 0 and not old.predicted):
                return
        self._write(rule, keys, finding, line, predicted=False)
        if finding.over:
            self.ledger.end(rule, "recovered", self.run)

    def foreseen(self, keys: DetectorConfig, omen: Prediction, line: int | None) -> None:
        """Open a prediction, or withdraw one that no detector has confirmed."""
        old = self.ledger.current(omen.kind)
        if not omen.finding:
            if old and old.predicted and old.signal == omen.signal:
                self.ledger.end(omen.kind, "withdrawn", self.run)
            return
        finding = (
            omen.finding._replace(severity="info") if keys.severity == "info" else omen.finding
        )
        if old is None or (finding.severity != "info" and not old.is_alert):
            self._write(omen.kind, keys, finding, line, predicted=True)

    def _write(
        self, rule: str, keys: DetectorConfig, finding: Finding, line: int | None, predicted: bool
    ) -> None:
        run, evidence = self.run, self.evidence
        kind, own = ("custom", keys.advice) if isinstance(keys, CustomConfig) else (rule, ())
        facts = {
            finding.topic,
            "rl" if "reward" in run.curves else "",
            "fp16" if run.scaled else "",
        }
        incident = Incident(
            id=self.ledger.open.get(rule) or self.ledger.new_id(rule, run),
            kind=kind,
            rule=rule,
            signal=finding.signal and finding.signal.removeprefix(RAW_KEY),
            severity=finding.severity,
            predicted=predicted,
            attempt=run.attempt,
            step=run.step,
            record=run.record or None,
            line=line,
            onset_step=finding.onset_step,
            started_at=run.now,
            summary=redact(finding.summary),
            before=finding.before,
            after=finding.after,
            recent=evidence.recent(finding, run),
            excerpt=evidence.lines(finding, run),
            checkpoint=evidence.checkpoint(finding),
            advice=own or advice.choose(self.rules.advice[kind], self.trainer, facts),
        )
        self.ledger.put(incident)


def _only_notes(keys: DetectorConfig) -> bool:
    """Whether `severity` is about notes, because the rule's detector raises nothing else."""
    return keys.settings.notes if isinstance(keys, CustomConfig) and keys.detector else keys.notes
