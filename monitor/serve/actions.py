"""The requests that a page's buttons send, and those that undo them."""

import glob
import json
from collections.abc import Mapping

from monitor.core.model import Incident
from monitor.notify.mutes import mute_id
from monitor.notify.routing import Match, MuteSettings
from monitor.reports.report import RunReport

Request = dict[str, str]


def answer(incident: Incident, **body: bool) -> Request:
    return _request("POST", f"incidents/{incident.id}/ack", body)


def mute_run(run: RunReport, length: str) -> Request:
    return _request("POST", "mutes", {"match": _only(run), "for": length})


def undo_mute_run(run: RunReport, mutes: Mapping[str, MuteSettings], now: float) -> Request:
    """A mute replaces an earlier one of that run, which is then put back."""
    key = mute_id(_only(run))
    return mute_again(mutes[key], now) if key in mutes else unmute(key)


def unmute(key: str) -> Request:
    return _request("DELETE", f"mutes/{key}", {})


def mute_again(mute: MuteSettings, now: float) -> Request:
    left = f"{max(int(mute.ends_at - now), 1)}s"
    return _request("POST", "mutes", {"match": mute.match, "for": left, "comment": mute.comment})


def _only(run: RunReport) -> Match:
    return {"run": [glob.escape(run.run)]}


def _request(method: str, path: str, body: Mapping[str, object]) -> Request:
    return {"method": method, "path": f"api/v1/{path}", "body": json.dumps(body)}
