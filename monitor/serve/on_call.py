"""The API of alerts and mutes: from a request's data to the daemon, and back as JSON."""

import json
import math
import time
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError
from werkzeug.routing import Map, Rule

from monitor.detect.detectors import KINDS
from monitor.errors import UserError
from monitor.notify.durations import parse_duration
from monitor.notify.history import HistoryEntry
from monitor.notify.mutes import mute_json
from monitor.notify.routing import MuteSettings
from monitor.reports.report import VERSION, incident_json, time_json
from monitor.serve.view import DaemonView

Json = dict[str, Any]
_MUTE_FORM = 'send JSON such as {"match": {"run": "ppo/*"}, "for": "2h"}'


def list_incidents(view: DaemonView, since: str | None) -> Json:
    start = 0.0 if since is None else time.time() - parse_duration(since)
    entries = view.on_call.alerts(start)
    return {"version": VERSION, "incidents": [_entry_json(each) for each in entries]}


def list_mutes(view: DaemonView) -> Json:
    return {"version": VERSION, "mutes": [mute_json(*each) for each in view.status().mutes.items()]}


def _entry_json(entry: HistoryEntry) -> Json:
    incident = entry.incident
    told = [each._asdict() | {"at": time_json(each.at)} for each in entry.told]
    return {"run": entry.run.name} | incident_json(incident) | {"told": told}


def _acknowledge(view: DaemonView, body: Json, key: str) -> Json:
    false_alarm, undo = body.pop("false_alarm", False), body.pop("undo", False)
    if body or {type(false_alarm), type(undo)} != {bool}:
        raise UserError('send no body, or the JSON {"false_alarm": true} or {"undo": true}')
    entry = view.on_call.take_back(key) if undo else view.on_call.acknowledge(key, false_alarm)
    return _entry_json(entry)


def _mute(view: DaemonView, body: Json) -> Json:
    if "for" not in body or "until" in body:
        raise UserError(_MUTE_FORM)
    until = math.ceil(time.time() + parse_duration(str(body.pop("for"))))
    try:
        mute = MuteSettings.model_validate(body | {"until": datetime.fromtimestamp(until, UTC)})
    except ValidationError:
        raise UserError(_MUTE_FORM) from None
    if not all(mute.match.values()):
        raise UserError(_MUTE_FORM)
    for kind in mute.match.get("kind", ()):
        if kind not in KINDS and not set(kind) & set("*?["):
            raise UserError(f"unknown kind {kind!r}; use {', '.join(KINDS)}")
    return mute_json(view.on_call.mute(mute), mute)


def _unmute(view: DaemonView, body: Json, key: str) -> Json:
    return mute_json(key, view.on_call.unmute(key))


def read_body(data: bytes) -> Json:
    try:
        body = json.loads(data.strip() or b"{}")
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise UserError("the body must be a JSON object")
    return body


WRITES = Map(
    [
        Rule("/api/v1/incidents/<key>/ack", methods=["POST"], endpoint=_acknowledge),
        Rule("/api/v1/mutes", methods=["POST"], endpoint=_mute),
        Rule("/api/v1/mutes/<key>", methods=["DELETE"], endpoint=_unmute),
    ],
    merge_slashes=False,
)
