"""An incident in Alertmanager's terms, which the webhook borrows."""

from dataclasses import replace
from typing import Any

from monitor.core.formatting import printable
from monitor.core.model import Incident
from monitor.notify.notification import Notice, finished_labels, labels_of, run_link
from monitor.notify.wording import render_notice
from monitor.reports.report import time_json


def alert(notice: Notice, incident: Incident, external_url: str | None) -> dict[str, Any]:
    """`endsAt` is None while the incident is active."""
    content = render_notice(replace(notice, incidents=(incident,)), external_url)
    start = incident.started_at or incident.ended_at or notice.at
    annotations = {
        "title": content.title,
        "summary": incident.summary,
        "incident": incident.id,
        "signal": incident.signal,
        "before": incident.before,
        "after": incident.after,
        "checkpoint": incident.checkpoint,
        "predicted": "true" if incident.predicted else None,
        "symptom_of": incident.symptom_of,
        "end_reason": incident.end_reason,
        "end_step": incident.end_step,
    }
    steps = {"step": incident.step, "onset_step": incident.onset_step}
    return {
        "labels": {k: printable(v) for k, v in labels_of(notice.run, incident).items()},
        "annotations": {k: printable(str(v)) for k, v in annotations.items() if v is not None}
        | {k: "" if v is None else str(v) for k, v in steps.items()}
        | {"description": content.plain()},
        "startsAt": time_json(start),
        "endsAt": None
        if incident.active
        else time_json(max(start, incident.ended_at or notice.at)),
        "generatorURL": run_link(external_url, notice.run) or "",
    }


def finished_alert(notice: Notice, external_url: str | None) -> dict[str, Any]:
    """A finished job or a report, for the webhook. It is `resolved`, so it opens nothing."""
    content, job = render_notice(notice, external_url), notice.finished
    return {
        "status": "resolved",
        "fingerprint": notice.group_id,
        "labels": {k: printable(v) for k, v in finished_labels(notice.run, notice.reason).items()},
        "annotations": {
            "title": content.title,
            "summary": content.lines[0] if job else content.title,
            "description": content.plain(),
            "incident": "",
            "step": str(job.step) if job and job.step is not None else "",
            "onset_step": "",
            "end_reason": notice.reason,
        },
        "startsAt": time_json(notice.at),
        "endsAt": time_json(notice.at),
        "generatorURL": content.link or "",
    }
