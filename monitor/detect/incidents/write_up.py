"""Writes up what detectors and the forecaster conclude as incidents that one can act on."""

from monitor.core.model import Incident, Labels, incident_key
from monitor.core.redaction import redact
from monitor.core.signals import public_name
from monitor.detect import advice
from monitor.detect.alert import Finding
from monitor.detect.incidents import evidence
from monitor.detect.incidents.store import IncidentStore
from monitor.detect.rules import Rule


def write_up(
    store: IncidentStore,
    rule: Rule,
    labels: Labels,
    finding: Finding,
    line: int | None,
    *,
    predicted: bool = False,
    of_trial: bool,
) -> Incident:
    """With the id of the open one of its key, if any. Advice `of_trial` leaves the job alone."""
    run, key = store.run, incident_key(rule.name, labels)
    series = run.get(finding.signal or "", labels) or run.get(finding.signal or "")
    facts = {
        finding.advice_tag,
        "trial" if of_trial else "",
        "rl" if run.get("reward") else "",
        "fp16" if run.has_loss_scaler else "",
    }
    tips = advice.choose(rule.tips, run.trainer, facts)
    checkpoint_step, checkpoint = evidence.checkpoint_before(finding, run.checkpoints)
    return Incident(
        id=store.open.get(key) or store.new_id(key),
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
        recent=evidence.recent_values(series, finding.onset_step or 0) if series else (),
        excerpt=evidence.log_lines(finding, series, run.samples),
        checkpoint=checkpoint,
        checkpoint_step=checkpoint_step,
        advice=rule.advice or (tips + finding.advice)[: advice.MOST],
    )
