"""Where the daemon listens, and how this user's commands learn that and the token."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.core.contact import Contact, ContactFiles
from monitor.daemon.console import log
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.view import FleetView
from monitor.errors import UserError
from monitor.settings.config import Config

if TYPE_CHECKING:
    from monitor.serve.server import Server

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


class Endpoint:
    def __init__(self, view: FleetView, loaded: LoadedConfig, state_dir: Path | None) -> None:
        self.server = None if loaded.config.listen == "off" else _bind(view, loaded)
        self.files = ContactFiles(state_dir)
        self._view, self._state_dir = view, state_dir
        self._token_is_saved = False

    def announce(self, loaded: LoadedConfig) -> None:
        """Take the token of these settings, or else one of our own, and write the contact files."""
        url = None
        if self.server:
            self.server.set_token(loaded.token)
            host, _, port = self.server.address.rpartition(":")
            url = f"http://{_WILDCARDS.get(host, host)}:{port}"
        if url and not (loaded.token or self._view.made_token):
            self._view.made_token, self._token_is_saved = self.files.make_token()
        self.files.publish(
            Contact(
                url=url,
                state_dir=_absolute(self._state_dir),
                token_file=_absolute(loaded.config.token_file),
                config=_absolute(loaded.file),
                has_token=bool(loaded.token),
                made_token=None if self._token_is_saved else self._view.made_token,
            )
        )


def _bind(view: FleetView, loaded: LoadedConfig) -> "Server | None":
    """Under `run`, another job may have the port, and then any free one will do."""
    from monitor.serve.server import Server

    try:
        return Server(loaded.config.listen, view, loaded.token)
    except UserError as error:
        if not loaded.options.own_job:
            raise
        if loaded.config.listen != Config.model_fields["listen"].default:
            log.warning("%s; using a free local port", str(error).partition(";")[0])
    with contextlib.suppress(UserError):
        return Server("127.0.0.1:0", view, loaded.token)
    return None


def _absolute(path: Path | None) -> str | None:
    return os.path.abspath(path) if path else None
