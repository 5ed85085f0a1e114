"""A daemon's API, with its JSON read back into the types that the daemon wrote it from."""

import os
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import httpx
from pydantic import TypeAdapter

from monitor.core.model import Incident, RunIdentity
from monitor.errors import UserError
from monitor.notify.archive import ArchivedAlert, DeliveryAttempt
from monitor.notify.routing import MuteSettings
from monitor.reports.report import Report, RunReport, read_run, with_unix_times

Json = dict[str, Any]
_INCIDENT = TypeAdapter(Incident)


class DaemonClient:
    def __init__(self, url: str, token: str | None, made: bool = False, local: bool = True) -> None:
        """`made`: the token is the one that the daemon made, and no secret of the user's."""
        if token and not token.isprintable():
            raise UserError("the token has a line break or another control character: remove it")
        self._url, self._token, self._made = url.rstrip("/"), token, made
        headers = {b"Authorization": os.fsencode(f"Bearer {token}")} if token else {}
        self._http = httpx.Client(headers=headers, timeout=30, trust_env=not local)

    def link(self, run: str | None = None) -> str:
        """To a page, with its buttons unlocked. A browser asks for a configured token itself."""
        page = "" if run is None else f"run?name={quote(run, safe='', errors='surrogateescape')}"
        return f"{self._url}/{page}" + (
            f"#token={self._token}" if self._made and self._token else ""
        )

    def report(self, name: str | None = None) -> Report:
        """Of every run, or of one with its points."""
        data = self.get("runs", name=name)
        return Report(self._runs(data, "runs"), data["errors"], unread=self._runs(data, "unread"))

    def history(self, since: str) -> list[RunReport]:
        return self._runs(self.get("history", since=since), "runs")

    def has_alert(self, prefix: str) -> bool:
        return any(it["id"].startswith(prefix.lower()) for it in self.get("incidents")["incidents"])

    def alerts(self, since: str) -> list[ArchivedAlert]:
        return [_entry(each) for each in self.get("incidents", since=since)["incidents"]]

    def mutes(self) -> dict[str, MuteSettings]:
        """By id."""
        return {each["id"]: read_mute(each) for each in self.get("mutes")["mutes"]}

    def _runs(self, data: Json, key: str) -> list[RunReport]:
        with suppress(KeyError, ValueError):
            return list(map(read_run, data[key]))
        raise UserError(f"the daemon at {self._url} is of another release: use its own command")

    def get(self, path: str, **query: str | None) -> Json:
        given = {key: value for key, value in query.items() if value is not None}
        return self.send("GET", f"{path}?{urlencode(given, errors='surrogateescape')}")

    def send(self, method: str, path: str, body: Json | None = None) -> Json:
        try:
            reply = self._http.request(method, f"{self._url}/api/v1/{path}", json=body)
        except UnicodeError:
            raise UserError("an argument is not valid UTF-8: write * for the odd part") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UserError(
                f"no answer from {self._url} ({error or type(error).__name__}): "
                "check that the daemon runs, and listens there"
            ) from None
        if reply.status_code == 401:
            what = "refuses that token" if self._token else "needs a token"
            raise UserError(
                f"the daemon at {self._url} {what}: set RUNVITALS_TOKEN to the configured one, "
                "or else to that in the file `token` of its state folder"
            )
        if reply.is_error and reply.headers.get("server") == "runvitals":
            raise UserError(reply.text.strip())
        with suppress(ValueError):
            data = reply.json()
            if reply.is_success and isinstance(data, dict) and {"version", "id"} & data.keys():
                return data
        raise UserError(
            f"{self._url} does not answer as runvitals does (HTTP {reply.status_code}): "
            "give --url the address of the status page"
        )


def read_mute(data: Json) -> MuteSettings:
    return MuteSettings(match=data["match"], until=data["until"], comment=data["comment"])


def _entry(data: Json) -> ArchivedAlert:
    incident = _INCIDENT.validate_python(with_unix_times(data))
    told = tuple(DeliveryAttempt(**with_unix_times(each)) for each in data["told"])
    return ArchivedAlert(RunIdentity(data["run"]), incident, incident.started_at or 0.0, told)
