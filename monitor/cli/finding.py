"""Which daemon a command asks, and with which token."""

import os
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from monitor.cli.client import DaemonClient
from monitor.core.address import is_loopback
from monitor.core.contact import (
    CONTACT_FILE,
    TOKEN_FILE,
    Contact,
    running_contact,
    running_contacts,
)
from monitor.core.formatting import some
from monitor.errors import UserError

_MOST_LISTED = 6


def connect(state_dir: Path | None, url: str | None, run: str | None = None) -> DaemonClient:
    """Of several daemons, it is the one that has the `run`."""
    if url and state_dir:
        raise UserError("give --state-dir or --url, not both")
    if url:
        return _by_url(url if "://" in url else f"http://{url}")
    folder = os.path.expanduser(state_dir or os.environ.get("RUNVITALS_STATE_DIR", ""))
    return _by_contact(_in_folder(folder) if folder else _only_one(run), folder)


def _by_contact(contact: Contact, folder: str = "") -> DaemonClient:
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
        token = _given_token() or _read(contact.token_file) or _token_in(contact.config)
        return DaemonClient(contact.url, token)
    token = contact.made_token or _read(Path(folder or contact.state_dir or "", TOKEN_FILE))
    return DaemonClient(contact.url, token, made=True)


def _by_url(url: str) -> DaemonClient:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc:
            base = f"{parts.scheme}://{parts.netloc}{parts.path}"
            return DaemonClient(base, _given_token(), local=is_loopback(parts.hostname))
    raise UserError("--url: expected http://HOST:PORT, with any token in RUNVITALS_TOKEN")


def _in_folder(folder: str) -> Contact:
    try:
        contact = running_contact(Path(folder, CONTACT_FILE))
    except OSError as error:
        raise UserError(
            f"cannot read {folder}: {error.strerror}; for another user's daemon, give --url"
        ) from None
    # A daemon leaves no contact file where someone else's file has that name.
    listed = (each for each in running_contacts() if each.state_dir == os.path.abspath(folder))
    if contact := contact or next(listed, None):
        return contact
    raise UserError(
        f"no daemon is running on {folder}: start one with `runvitals watch PATH --state-dir "
        f"{folder}`"
    )


def _only_one(run: str | None) -> Contact:
    """Home folders are often shared, so those of this host come first."""
    every = list(running_contacts())
    found = [each for each in every if each.host == socket.gethostname()] or every[:1]
    if not found:
        raise UserError(
            "no daemon of yours is running here: start one with `runvitals watch PATH`, "
            "or name one with --state-dir or --url"
        )
    if len(found) > 1 and run:
        found = [each for each in found if _has_run(each, run)] or found
    if len(found) > 1:
        choices = sorted(
            f"--state-dir {each.state_dir}" if each.state_dir else f"--url {each.url}"
            for each in found
            if each.state_dir or each.url
        )
        raise UserError(
            f"{len(found)} daemons of yours are running: "
            f"pick one with {some(choices, _MOST_LISTED)}"
        )
    return found[0]


def _has_run(contact: Contact, run: str) -> bool:
    with suppress(UserError):
        return bool(_by_contact(contact).get("runs", name=run))
    return False


def _token_in(config: str | None) -> str | None:
    from monitor.settings.config import load_config

    with suppress(UserError):
        return config and load_config(Path(config)).read_token(config)
    return None


def _given_token() -> str | None:
    return os.getenv("RUNVITALS_TOKEN", "").strip() or _read(os.getenv("RUNVITALS_TOKEN_FILE"))


def _read(path: str | Path | None) -> str | None:
    with suppress(OSError):
        return Path(path).read_text(errors="replace").strip() if path else None
    return None
