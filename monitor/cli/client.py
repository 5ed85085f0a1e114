"""Finds this user's daemon, and talks to it."""

import os
import socket
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import httpx

from monitor.core.contact import (
    CONTACT_FILE,
    TOKEN_FILE,
    Contact,
    running_contact,
    running_contacts,
)
from monitor.errors import UserError

Json = dict[str, Any]
_MOST_LISTED = 6


class DaemonClient:
    def __init__(self, url: str, token: str | None, made: bool = False, local: bool = True) -> None:
        """`made`: the token is the one that the daemon made, and no secret of the user's."""
        self.url, self._token, self._made = url.rstrip("/"), token, made
        if token and not token.isprintable():
            raise UserError("the token has a line break or another control character: remove it")
        headers = {b"Authorization": os.fsencode(f"Bearer {token}")} if token else {}
        self._http = httpx.Client(headers=headers, timeout=30, trust_env=not local)

    def link(self, run: str | None = None) -> str:
        """To a page, with its buttons unlocked. A browser asks for a configured token itself."""
        page = "" if run is None else f"run?name={quote(run, safe='', errors='surrogateescape')}"
        return f"{self.url}/{page}" + f"#token={self._token}" * (self._made and bool(self._token))

    def get(self, path: str, **query: str) -> Json:
        pairs = (f"{k}={quote(v, safe='', errors='surrogateescape')}" for k, v in query.items())
        return self.send("GET", f"{path}?{'&'.join(pairs)}".rstrip("?"))

    def send(self, method: str, path: str, body: Json | None = None) -> Json:
        try:
            reply = self._http.request(method, f"{self.url}/api/v1/{path}", json=body)
        except UnicodeError:
            raise UserError("an argument is not valid UTF-8: write * for the odd part") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UserError(
                f"no answer from {self.url} ({error or type(error).__name__}): "
                "check that the daemon runs, and listens there"
            ) from None
        if reply.status_code == 401:
            what = "refuses that token" if self._token else "needs a token"
            raise UserError(
                f"the daemon at {self.url} {what}: set RUNVITALS_TOKEN to the configured one, "
                "or else to that in the file `token` of its state folder"
            )
        if reply.is_error and reply.headers.get("server") == "runvitals":
            if reply.text.startswith(("no such route", "only GET")):
                raise UserError(f"the daemon at {self.url} is too old for this: upgrade it")
            raise (NotFoundError if reply.status_code == 404 else UserError)(reply.text.strip())
        try:
            data = reply.json() if reply.is_success else None
        except ValueError:
            data = None
        if not isinstance(data, dict) or not {"version", "id"} & data.keys():
            raise UserError(
                f"{self.url} does not answer as runvitals does (HTTP {reply.status_code}): "
                "give --url the address of the status page"
            )
        return data


class NotFoundError(UserError):
    """The daemon has no such run, alert or mute."""


def connect(state_dir: Path | None, url: str | None) -> DaemonClient:
    if url and state_dir:
        raise UserError("give --state-dir or --url, not both")
    if url:
        return _by_url(url)
    state_dir = state_dir or _path_in("RUNVITALS_STATE_DIR")
    contact = _in_folder(state_dir.expanduser()) if state_dir else _only_one()
    if contact.host != socket.gethostname():
        raise UserError(
            f"the daemon runs on {contact.host}: run this there, or give --url and RUNVITALS_TOKEN"
        )
    if contact.url is None:
        raise UserError(
            f"the daemon (pid {contact.pid}) serves no HTTP, so it cannot be asked: "
            "start it again with --listen 127.0.0.1:0, which takes any free port"
        )
    if contact.has_token:
        return DaemonClient(contact.url, _configured_token(contact))
    folder = state_dir.expanduser() if state_dir else Path(contact.state_dir or "")
    return DaemonClient(contact.url, contact.made_token or _read(folder / TOKEN_FILE), made=True)


def _by_url(url: str) -> DaemonClient:
    from monitor.core.address import is_loopback

    url = url if "://" in url else f"http://{url}"
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise UserError("--url: expected http://HOST:PORT, with any token in RUNVITALS_TOKEN")
    base = f"{parts.scheme}://{parts.netloc}{parts.path}"
    return DaemonClient(base, _given_token(), local=is_loopback(parts.hostname))


def _in_folder(folder: Path) -> Contact:
    try:
        contact = running_contact(folder / CONTACT_FILE)
    except OSError as error:
        raise UserError(
            f"cannot read {folder}: {error.strerror}; for another user's daemon, give --url"
        ) from None
    # A daemon leaves no contact file where someone else's file has that name.
    listed = (each for each in running_contacts() if each.state_dir == os.path.abspath(folder))
    contact = contact or next(listed, None)
    if contact is None:
        raise UserError(
            f"no daemon is running on {folder}: start one with `runvitals watch PATH --state-dir "
            f"{folder}`"
        )
    return contact


def _only_one() -> Contact:
    """Home folders are often shared, so those of this host come first."""
    every = list(running_contacts())
    found = [each for each in every if each.host == socket.gethostname()] or every[:1]
    if not found:
        raise UserError(
            "no daemon of yours is running here: start one with `runvitals watch PATH`, "
            "or name one with --state-dir or --url"
        )
    if len(found) > 1:
        choices = [
            f"--state-dir {each.state_dir}" if each.state_dir else f"--url {each.url}"
            for each in found
            if each.state_dir or each.url
        ]
        more = ", ..." * (len(choices) > _MOST_LISTED)
        listed = ", ".join(sorted(choices)[:_MOST_LISTED])
        raise UserError(f"{len(found)} daemons of yours are running: pick one with {listed}{more}")
    return found[0]


def _configured_token(contact: Contact) -> str | None:
    token = _given_token() or (_read(Path(contact.token_file)) if contact.token_file else None)
    if token or not contact.config:
        return token
    from monitor.settings.config import load_config

    try:
        return load_config(Path(contact.config)).read_token(contact.config)
    except UserError:
        return None


def _given_token() -> str | None:
    file = _path_in("RUNVITALS_TOKEN_FILE")
    return os.environ.get("RUNVITALS_TOKEN", "").strip() or (_read(file) if file else None)


def _path_in(variable: str) -> Path | None:
    return Path(value) if (value := os.environ.get(variable)) else None


def _read(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None
