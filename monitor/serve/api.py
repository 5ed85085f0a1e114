"""The routes for programs: probes, metrics and the JSON API."""

import json
import math
import time
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from werkzeug.wrappers import Response

from monitor.detect.detectors import KINDS
from monitor.errors import NO_SUCH_RUN, UnknownIdError, UserError
from monitor.notify.archive import alerts_json
from monitor.notify.durations import parse_duration
from monitor.notify.mutes import CONFIG_PREFIX
from monitor.notify.routing import MuteSettings
from monitor.reports.report import VERSION, Report, run_json, time_json
from monitor.serve.access import browser_key
from monitor.serve.metrics import CONTENT_TYPE, render_metrics
from monitor.serve.request import DaemonRequest, text

Json = dict[str, Any]


def healthz(request: DaemonRequest) -> Response:
    return text("ok") if request.view.healthy() else text("the poll loop is stuck", 503)


def readyz(request: DaemonRequest) -> Response:
    return text("ok") if request.view.is_ready else text("starting or stopping", 503)


def metrics(request: DaemonRequest) -> Response:
    view = request.view
    body = render_metrics(view.runs(), view.status(), view.healthy(), time.time())
    return Response(body, content_type=CONTENT_TYPE)


def runs(request: DaemonRequest) -> Response:
    view, name = request.view, request.query.get("name")
    problems = [problem.text for problem in view.status().problems]
    if name is None:
        return _json(Report(view.runs(), problems, unread=view.unread()).to_json())
    if run := view.run(name):
        return _json(Report([run], problems).to_json())
    raise UnknownIdError(NO_SUCH_RUN)


def stacks(request: DaemonRequest) -> Response:
    if not isinstance(name := _body(request).get("run"), str):
        raise UserError('send JSON such as {"run": "train"}')
    if found := request.view.inspect(name):
        return _json({"version": VERSION} | asdict(found))
    raise UnknownIdError(NO_SUCH_RUN)


def history(request: DaemonRequest) -> Response:
    since = time.time() - parse_duration(request.query.get("since", "24h"))
    return _json({"version": VERSION, "runs": list(map(run_json, request.view.history(since)))})


def incidents(request: DaemonRequest) -> Response:
    since = request.query.get("since")
    entries = request.view.on_call.alerts(time.time() - parse_duration(since) if since else 0.0)
    return _json(alerts_json(entries))


def acknowledge(request: DaemonRequest, key: str) -> Response:
    body, on_call = _body(request), request.view.on_call
    false_alarm, undo = body.pop("false_alarm", False), body.pop("undo", False)
    if body or {type(false_alarm), type(undo)} != {bool}:
        raise UserError('send no body, or the JSON {"false_alarm": true} or {"undo": true}')
    entry = on_call.take_back(key) if undo else on_call.acknowledge(key, false_alarm)
    return _json(entry.to_json())


def unlock(request: DaemonRequest) -> Response:
    """A page trades the token for the key that its browser keeps."""
    return _json({"key": browser_key(request.token or "")})


def mutes(request: DaemonRequest) -> Response:
    listed = [_mute_json(*each) for each in request.view.status().mutes.items()]
    return _json({"version": VERSION, "mutes": listed})


def mute(request: DaemonRequest) -> Response:
    wanted = _wanted_mute(_body(request))
    for kind in wanted.match.get("kind", ()):
        if kind not in KINDS and not set(kind) & set("*?["):
            raise UserError(f"unknown kind {kind!r}; use {', '.join(KINDS)}")
    return _json(_mute_json(request.view.on_call.mute(wanted), wanted))


def unmute(request: DaemonRequest, key: str) -> Response:
    return _json(_mute_json(key, request.view.on_call.unmute(key)))


def _wanted_mute(body: Json) -> MuteSettings:
    with suppress(KeyError, TypeError, ValueError):
        until = math.ceil(time.time() + parse_duration(str(body.pop("for"))))
        wanted = MuteSettings(**body, until=datetime.fromtimestamp(until, UTC))
        if all(wanted.match.values()):
            return wanted
    raise UserError('send JSON such as {"match": {"run": "ppo/*"}, "for": "2h"}')


def _body(request: DaemonRequest) -> Json:
    with suppress(ValueError, RecursionError):
        body = json.loads(request.get_data().strip() or b"{}")
        if isinstance(body, dict):
            return body
    raise UserError("the body must be a JSON object")


def _mute_json(key: str, mute: MuteSettings) -> Json:
    return {
        "id": key,
        "match": {name: each[0] if len(each) == 1 else each for name, each in mute.match.items()},
        "until": time_json(mute.ends_at),
        "comment": mute.comment,
        "source": "config" if key.startswith(CONFIG_PREFIX) else "api",
    }


def _json(data: Json) -> Response:
    return Response(json.dumps(data, allow_nan=False), content_type="application/json")
