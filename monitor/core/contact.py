"""How the commands find a daemon: it leaves a contact file, which it keeps locked while it runs.

One copy is in its state folder, and one in a folder that lists all of this user's daemons.
"""

import fcntl
import json
import os
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from pathlib import Path

CONTACT_FILE, TOKEN_FILE = "daemon.json", "token"
#: How each of them begins. A state folder may hold someone else's file of the same name.
_OWN_TEXT = re.compile(rb'\{"url": .*"state_dir": |[\w-]{32}\n\Z|\Z')


@dataclass(frozen=True, kw_only=True)
class Contact:
    url: str | None  #: None if it serves no HTTP.
    state_dir: str | None
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    #: If a token is configured: the files that may hold it. It is not copied.
    token_file: str | None = None
    config: str | None = None
    has_token: bool = False
    #: The token that it made, only if it could not be kept in the state folder.
    made_token: str | None = field(default=None, repr=False)


def state_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))


def contacts_folder() -> Path:
    return state_home() / "runvitals-daemons"


def running_contact(path: Path) -> Contact | None:
    """None unless the daemon that wrote the file still runs: its port may be another's by now."""
    unusable = (FileNotFoundError, NotADirectoryError, ValueError, TypeError, LookupError)
    with suppress(*unusable), path.open("rb") as file:
        data = json.load(file)
        contact = Contact(**{each.name: data[each.name] for each in fields(Contact)})
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return contact
        except OSError:  # A file system without locks.
            return contact if os.path.exists(f"/proc/{contact.pid}") else None
    return None


def running_contacts() -> Iterator[Contact]:
    """Also clears away what daemons of this host left when they were killed."""
    for path in sorted(contacts_folder().glob("*.json")):
        with suppress(OSError):
            if contact := running_contact(path):
                yield contact
            elif path.name.rpartition("@")[2] == f"{socket.gethostname()}.json":
                path.unlink()


class ContactFiles:
    """The daemon's side. A full or read-only disk must not keep it from watching."""

    def __init__(self, state_dir: Path | None) -> None:
        self._state_dir = state_dir
        self._paths = [contacts_folder() / f"{secrets.token_hex(6)}@{socket.gethostname()}.json"]
        self._paths += [state_dir / CONTACT_FILE] if state_dir else []
        self._held: dict[Path, int] = {}

    def make_token(self) -> tuple[str, bool]:
        """A token of its own, which lasts through restarts, and whether it is in its file."""
        token = secrets.token_urlsafe(24)
        if self._state_dir:
            path = self._state_dir / TOKEN_FILE
            with suppress(OSError, ValueError):
                status = path.stat()
                private = status.st_uid == os.geteuid() and not status.st_mode & 0o077
                if private and (kept := path.read_text().strip()):
                    return kept, True
            with suppress(OSError):
                os.close(_write_locked(path, token + "\n"))
                return token, True
        return token, False

    def publish(self, contact: Contact) -> None:
        list(running_contacts())
        for path in self._paths:
            with suppress(OSError):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                descriptor = _write_locked(path, json.dumps(asdict(contact)))
                if path in self._held:
                    os.close(self._held[path])
                self._held[path] = descriptor

    def withdraw(self) -> None:
        while self._held:
            path, descriptor = self._held.popitem()
            os.close(descriptor)
            with suppress(OSError):
                path.unlink()


def _write_locked(path: Path, text: str) -> int:
    """The file appears whole and locked, for its user alone. Gives its open descriptor."""
    with suppress(FileNotFoundError), path.open("rb") as old:
        if not _OWN_TEXT.match(old.read(4096)):
            raise FileExistsError(path)
    new = path.with_name(f".{path.name}.runvitals-new")
    new.unlink(missing_ok=True)
    try:
        with open(new, "x", opener=partial(os.open, mode=0o600)) as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            print(text, end="", file=file, flush=True)
            new.rename(path)
            return os.dup(file.fileno())  # The lock lasts as long as either is open.
    finally:
        new.unlink(missing_ok=True)
