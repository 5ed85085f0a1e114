"""Typed settings. Flags beat `RUNVITALS_*` variables, which beat the config file."""

# ruff: noqa: RUF012 (pydantic copies a default for each instance)

import os
import re
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    model_validator,
)

from monitor.core.address import parse_listen
from monitor.core.naming import check_template
from monitor.core.yaml_files import read_yaml, validate
from monitor.errors import UserError
from monitor.notify.routing import MuteSettings, Settings

if TYPE_CHECKING:
    from monitor.notify.settings import ReceiverSettings
else:
    ReceiverSettings = Any  # `_check_receivers` makes them.

#: The keys that `RUNVITALS_<KEY>` sets. `slack` and `webhook` are shorthand for a receiver.
VARIABLES = (
    "listen",
    "state_dir",
    "interval",
    "rules",
    "instance",
    "labels",
    "external_url",
    "token",
    "token_file",
    "slack",
    "webhook",
    "processes",
    "slurm",
)
_OWN_LABELS = ("alertname", "kind", "run", "severity")
_FILE_KEYS = ("rules", "state_dir", "model")


def _check_labels(labels: dict[str, str]) -> dict[str, str]:
    for name in labels:
        if not re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"{name!r} is not a label name: use letters, digits and _")
        if name in _OWN_LABELS:
            raise ValueError(f"the label {name!r} is set by runvitals; choose another name")
    return labels


def _check_listen(listen: object) -> str:
    if listen is False or listen == "off":  # YAML reads a bare `off` as false.
        return "off"
    try:
        parse_listen(str(listen))
    except UserError as error:
        raise ValueError(str(error)) from None
    return str(listen)


def _check_external_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        raise ValueError("expected an address such as https://runvitals.example.org")
    return url.rstrip("/")


def _check_receivers(entries: list[Any]) -> list[Any]:
    from monitor.notify.settings import RECEIVERS  # Slow to import, and `scan` needs none.

    return RECEIVERS.validate_python(entries)


OwnLabels = Annotated[dict[str, str], AfterValidator(_check_labels)]
Text = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(ge=0)]


class RunSettings(Settings):
    """An entry of `runs`: what to watch, and how to name, read and judge it."""

    paths: Annotated[list[Text], Field(min_length=1)]
    name: Annotated[Text, AfterValidator(check_template)] | None = None
    labels: OwnLabels = {}
    signals: dict[str, str] = {}
    patterns: list[str] = []
    detectors: dict[str, Any] = {}
    join: bool | None = None  #: None: as the config's own `join`.


class ForecasterSettings(Settings):
    enabled: bool = True
    model: Path | None = None


class HistorySettings(Settings):
    #: What a file that turns up already holds is history if it was written longer ago than this.
    older_than_seconds: Seconds = 3600
    #: What is still wrong in history is sent if the file was written this recently.
    send_within_seconds: Seconds = 3600


class Config(Settings):
    version: Literal[1] = 1
    listen: Annotated[str, BeforeValidator(_check_listen)] = "127.0.0.1:9779"
    state_dir: Path | None = None
    interval: Annotated[float, Field(ge=0.01, le=60)] = 0.5
    rules: Path | None = None
    instance: Text = Field(default_factory=socket.gethostname)
    labels: OwnLabels = {}
    external_url: Annotated[str, AfterValidator(_check_external_url)] | None = None
    token: SecretStr | None = None
    token_file: Path | None = None
    forecaster: ForecasterSettings = ForecasterSettings()
    history: HistorySettings = HistorySettings()
    #: A run is forgotten when it has been silent for this long.
    retention_seconds: Annotated[float, Field(gt=0)] = 86400
    max_runs_per_path: Annotated[int, Field(ge=1)] = 2000
    processes: bool = True  #: Look for the processes that write the runs' files.
    slurm: bool = True  #: Ask Slurm about the runs' jobs, where it is installed.
    slurm_interval_seconds: Annotated[float, Field(ge=1)] = 30
    #: Whether the files of one job are one run.
    join: bool = True
    #: Globs for the files and folders that are left out.
    exclude: list[Text] = []
    runs: list[RunSettings] = []
    receivers: Annotated[list[ReceiverSettings], AfterValidator(_check_receivers)] = []
    mutes: list[MuteSettings] = []

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        if self.token and self.token_file:
            raise ValueError("give token or token_file, not both")
        return self

    def read_token(self, origin: object) -> str | None:
        """The token that the HTTP server asks for, if there is one. `origin` is for errors."""
        if self.token_file is None:
            return self.token.get_secret_value() if self.token else None
        try:
            token = self.token_file.read_text(errors="replace").strip()
        except OSError as error:
            raise UserError(f"{origin}: token_file: {self.token_file}: {error.strerror}") from None
        if not token:
            raise UserError(f"{origin}: token_file: {self.token_file} is empty")
        return token


def parse_labels(pairs: Iterable[str], origin: str) -> dict[str, str]:
    """Labels from `KEY=VALUE` texts."""
    parts = [pair.partition("=") for pair in pairs]
    if bare := [key for key, equals, _ in parts if not equals]:
        raise UserError(f"{origin}: expected KEY=VALUE, not {bare[0]!r}")
    return {key.strip(): value.strip() for key, _, value in parts}


def config_path(path: Path | None) -> Path | None:
    """The config file in use: the one given, else `RUNVITALS_CONFIG`."""
    variable = os.environ.get("RUNVITALS_CONFIG")
    return path or (Path(variable) if variable else None)


def load_config(path: Path | None = None, flags: Mapping[str, Any] | None = None) -> Config:
    """The settings in force. `flags` has keys of `VARIABLES`, and `exclude`; None: not given."""
    path, flags = config_path(path), flags or {}
    config = validate(Config, _anchored(read_yaml(path), path.parent), path) if path else Config()
    for key in VARIABLES:
        variable = f"RUNVITALS_{key.upper()}"
        flag = flags.get(key)
        if (text := os.environ.get(variable)) and (flag is None or key == "labels"):
            value = parse_labels(text.split(","), variable) if key == "labels" else text
            config = _override(config, key, value, variable)
        if flag is not None:
            config = _override(config, key, flag, "--" + key.replace("_", "-"))
    if globs := flags.get("exclude"):
        config = _override(config, "exclude", [*config.exclude, *globs], "--exclude")
    return config


def _anchored(data: Any, folder: Path, key: object = None) -> Any:
    """Files that the config names are found from its own folder. Logs are not among them."""
    if isinstance(data, str) and (key in _FILE_KEYS or str(key).endswith("_file")):
        return str(folder / os.path.expanduser(os.path.expandvars(data)))
    if isinstance(data, list) and key == "receivers":
        return [_anchored(item, folder) for item in data]
    if isinstance(data, dict) and key in (None, "forecaster"):
        return {name: _anchored(value, folder, name) for name, value in data.items()}
    return data


def _override(config: Config, key: str, value: Any, origin: str) -> Config:
    if key in ("slack", "webhook"):
        from monitor.notify.settings import receiver

        others = [each for each in config.receivers if each.name != key]
        return config.model_copy(update={"receivers": [*others, receiver(key, value, origin)]})
    value = getattr(validate(Config, {key: value}, origin), key)
    update = {"token": None, "token_file": None} if key in ("token", "token_file") else {}
    return config.model_copy(
        update=update | {key: config.labels | value if key == "labels" else value}
    )
