"""Writes up what detectors and the forecaster conclude as incidents that one can act on."""

from monitor.core.model import SEVERITY_RANK, Incident, Labels, RunIdentity, incident_key
from monitor.core.redaction import redact
from monitor.core.signals import RAW_KEY
from monitor.core.snapshot import stateful
from monitor.detect import advice
from monitor.detect.alert import Finding
from monitor.detect.base import DetectorConfig
from monitor.detect.custom import CustomConfig
from monitor.detect.detectors import CUSTOM
from monitor.detect.incidents.evidence import Evidence
from monitor.detect.incidents.store import IncidentStore
from monitor.detect.prediction.result import Prediction
from monitor.detect.rules import Rules
from monitor.detect.run_state import RunState


@stateful
class IncidentBuilder:
    def __init__(self, identity: RunIdentity, rules: Rules, run: RunState) -> None:
        self.rules = rules
        self.run = run
        self.store = IncidentStore(identity)
        self.evidence = Evidence()

    def on_finding(
        self, rule: str, labels: Labels, config: DetectorConfig, finding: Finding, line: int | None
    ) -> None:
        """Open an incident, confirm its prediction or escalate it; else do nothing."""
        if config.severity and (finding.severity != "info" or _only_notes(config)):
            finding = finding._replace(severity=config.severity)
        key = incident_key(rule, labels)
        if old := self.store.current(key):
            rise = SEVERITY_RANK[finding.severity] - SEVERITY_RANK[old.severity]
            if rise < 0 or (rise == 0 and not old.predicted and finding.certain <= old.certain):
                return
        self._write(rule, labels, config, finding, line, predicted=False)
        if finding.transient:
            self.store.end(key, "recovered", self.run)

    def on_prediction(
        self, config: DetectorConfig, prediction: Prediction, line: int | None
    ) -> None:
        """Open a prediction, or withdraw one that no detector has confirmed."""
        old, finding = self.store.current(prediction.kind), prediction.finding
        if not finding:
            if old and old.predicted and old.signal == prediction.signal:
                self.store.end(prediction.kind, "withdrawn", self.run)
            return
        if config.severity == "info":
            finding = finding._replace(severity="info")
        if old is None or (finding.severity != "info" and not old.is_alert):
            self._write(prediction.kind, (), config, finding, line, predicted=True)

    def _write(
        self,
        rule: str,
        labels: Labels,
        config: DetectorConfig,
        finding: Finding,
        line: int | None,
        predicted: bool,
    ) -> None:
        run, evidence, key = self.run, self.evidence, incident_key(rule, labels)
        series = run.get(finding.signal or "", labels)
        kind, own = (CUSTOM, config.advice) if isinstance(config, CustomConfig) else (rule, ())
        facts = {
            finding.advice_tag,
            "rl" if run.get("reward") else "",
            "fp16" if run.has_loss_scaler else "",
        }
        incident = Incident(
            id=self.store.open.get(key) or self.store.new_id(key, run),
            kind=kind,
            rule=rule,
            labels=dict(labels),
            signal=finding.signal and finding.signal.removeprefix(RAW_KEY),
            severity=finding.severity,
            predicted=predicted,
            certain=finding.certain,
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
            checkpoint=evidence.checkpoint(finding),
            advice=own or advice.choose(self.rules.advice[kind], run.trainer, facts),
        )
        self.store.put(incident)


def _only_notes(config: DetectorConfig) -> bool:
    """Whether `severity` is about notes, because the rule's detector raises nothing else."""
    built_in = isinstance(config, CustomConfig) and config.detector and config.settings
    return (built_in or config).notes
