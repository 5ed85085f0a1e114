"""Tells this user's commands where the daemon listens, and which token it takes."""

import os
from pathlib import Path

from monitor.core.contact import Contact, ContactFiles
from monitor.daemon.loaded_config import LoadedConfig

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


class Announcer:
    def __init__(self, state_dir: Path | None) -> None:
        self.made_token: str | None = None  #: Used when no token is configured.
        self._state_dir, self._files = state_dir, ContactFiles(state_dir)
        self._token_is_saved = False

    def announce(self, address: str | None, loaded: LoadedConfig) -> None:
        """`address` is the server's `HOST:PORT`."""
        if address and not loaded.token and not self.made_token:
            self.made_token, self._token_is_saved = self._files.make_token()
        host, _, port = (address or "").rpartition(":")
        contact = Contact(
            url=f"http://{_WILDCARDS.get(host, host)}:{port}" if address else None,
            state_dir=_absolute(self._state_dir),
            token_file=_absolute(loaded.config.token_file),
            config=_absolute(loaded.file),
            has_token=bool(loaded.token),
            made_token=None if self._token_is_saved else self.made_token,
        )
        self._files.publish(contact)

    def withdraw(self) -> None:
        self._files.withdraw()


def _absolute(path: Path | None) -> str | None:
    return os.path.abspath(path) if path else None
