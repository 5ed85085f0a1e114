"""Which daemon a command asks, and with which token."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from monitor.cli.client import DaemonClient
from monitor.cli.options import asked_folder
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


def connect(
    state_dir: Path | None, url: str | None, knows: Callable[[DaemonClient], object] | None = None
) -> DaemonClient:
    """Of several daemons, it is the one that `knows` what is asked for."""
    folder = asked_folder(state_dir, url)
    if url:
        return _by_url(url)
    if folder is None:
        return _by_contact(_only_one(knows))
    if contact := _in_folder(folder):
        return _by_contact(contact, folder)
    raise UserError(
        f"no daemon is running on {folder}: start one with `runvitals watch PATH --state-dir "
        f"{folder}`"
    )


def reachable(
    folder: Path | None, url: str | None, problems: list[str]
) -> dict[DaemonClient, str | None]:
    """The daemons that answer, each with its state folder. One that should have adds a problem."""
    if url:
        return {_by_url(url): None}
    if folder and not folder.is_dir():
        raise UserError(f"--state-dir: {folder} is no folder")
    found = {}
    for contact in [_in_folder(folder)] if folder else running_contacts():
        if contact and contact.url and contact.host == socket.gethostname():
            try:
                (daemon := _by_contact(contact, folder)).get("mutes")
                found[daemon] = contact.state_dir
            except UserError as error:
                problems.append(str(error))
    return found


def _by_contact(contact: Contact, folder: Path | None = None) -> DaemonClient:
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
    else:
        token = contact.made_token or _read(Path(folder or contact.state_dir or "", TOKEN_FILE))
    return DaemonClient(contact.url, token, made=not contact.has_token)


def _by_url(url: str) -> DaemonClient:
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc:
            base = f"{parts.scheme}://{parts.netloc}{parts.path}"
            return DaemonClient(base, _given_token(), local=is_loopback(parts.hostname))
    raise UserError("--url: expected http://HOST:PORT, with any token in RUNVITALS_TOKEN")


def _in_folder(folder: Path) -> Contact | None:
    try:
        contact = running_contact(Path(folder, CONTACT_FILE))
    except OSError as error:
        raise UserError(
            f"cannot read {folder}: {error.strerror}; for another user's daemon, give --url"
        ) from None
    # A daemon leaves no contact file where someone else's file has that name.
    listed = (each for each in running_contacts() if each.state_dir == os.path.abspath(folder))
    return contact or next(listed, None)


def _only_one(knows: Callable[[DaemonClient], object] | None) -> Contact:
    """Home folders are often shared, so those of this host come first."""
    every = list(running_contacts())
    found = [each for each in every if each.host == socket.gethostname()] or every[:1]
    if not found:
        raise UserError(
            "no daemon of yours is running here: start one with `runvitals watch PATH`, "
            "or name one with --state-dir or --url"
        )
    if len(found) > 1 and knows:  # If none does, one says so: first one that cannot be asked.
        any_one = min(found, key=lambda each: bool(each.url))
        found = [each for each in found if _does(each, knows)] or [any_one]
    if len(found) == 1:
        return found[0]
    choices = sorted(
        f"--state-dir {each.state_dir}" if each.state_dir else f"--url {each.url}"
        for each in found
        if each.state_dir or each.url
    )
    raise UserError(
        f"{len(found)} daemons of yours are running: pick one with {some(choices, _MOST_LISTED)}"
    )


def _does(contact: Contact, know: Callable[[DaemonClient], object]) -> bool:
    with suppress(UserError):
        return bool(know(_by_contact(contact)))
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
