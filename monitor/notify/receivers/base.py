"""The settings that all receivers share, and how a receiver reports a failure."""

import hashlib
import os
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from monitor.core.model import SEVERITY_RANK, Incident, RunIdentity
from monitor.detect.detectors import KINDS
from monitor.errors import UserError
from monitor.notify.cron import cron_trigger
from monitor.notify.notification import FinishedJob, Notification, finished_labels, labels_of
from monitor.notify.routing import Match, Settings, matches

_ONE_WAY = "give one of {0}_file, {0}_env and {0}"


def _known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"unknown kind; use {', '.join(KINDS)}")
    return kind


def _cron(expression: str) -> str:
    cron_trigger(expression)
    return expression


Kind = Annotated[str, AfterValidator(_known_kind)]
RemindSeconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class DeliveryError(Exception):
    """A message did not arrive. The text holds no secret."""

    def __init__(self, reason: str, *, retry: bool, wait: float = 0.0) -> None:
        super().__init__(reason)
        self.retry = retry
        self.wait = wait  #: Seconds for which the service asked to be left alone.


class Reply(NamedTuple):
    """What a service says when it accepts a message."""

    wait: float  #: Seconds for which it asks to be left alone.
    clock: float | None  #: Its own time, rounded down to a second.


class RateLimit(NamedTuple):
    """How fast a service may be sent to."""

    gap: float = 0.0  #: Seconds between two messages.
    digest: int = 1  #: The most notices that one message can carry.
    gather: float = 0.0  #: Seconds to let a digest fill, once many messages have just gone out.
    for_people: bool = False  #: A digest sums up, so it may cover several changes of one alert.
    window: float = 60.0  #: Seconds over which those many messages are counted.
    strict: bool = False  #: It drops what comes too fast, so even a full digest waits.


class Secret(Settings):
    """A secret `x` is given as `x_file`, as `x_env` or in place, and is read anew for each use."""

    key: str = ""  #: Which of the three; empty if it is not set.
    given: SecretStr = SecretStr("")  #: Also for a path or a name, where one may have pasted it.


class Receiver(Settings):
    """Where to send which incidents."""

    rate_limit: ClassVar[RateLimit] = RateLimit()
    #: Reminders go on for as long as anything is active, because the service forgets otherwise.
    needs_resend: ClassVar[bool] = False
    #: All that the service is sent becomes an alert there, so it hears of no finished job.
    alerts_only: ClassVar[bool] = False
    #: The service keeps acknowledgements of its own, so it is told of ours.
    takes_acknowledgements: ClassVar[bool] = False

    name: str = Field(pattern=r"^[^\x00-\x1f]{1,64}$")
    min_severity: Literal["warning", "critical"] = "warning"
    kinds: list[Kind] | None = Field(default=None, min_length=1)
    match: Match = Field(default_factory=dict)
    send_resolved: bool = True
    send_predicted: bool = True
    send_finished: bool | None = None  #: None: only under `run`, and only if people read it.
    digest: Annotated[str, AfterValidator(_cron)] | None = None  #: When it gets the report.
    merge_symptoms: bool = True
    remind_seconds: RemindSeconds = 4 * 3600
    timeout_seconds: float = Field(default=15, gt=0, le=600)

    @abstractmethod
    def send(self, notification: Notification, external_url: str | None) -> float:
        """Deliver it or raise `DeliveryError`. Returns the seconds the service asks to wait."""

    def wants(self, run: RunIdentity, incident: Incident) -> bool:
        return (
            SEVERITY_RANK[incident.severity] >= SEVERITY_RANK[self.min_severity]
            and (self.kinds is None or incident.kind in self.kinds)
            and (self.send_predicted or not incident.predicted)
            and matches(self.match, labels_of(run, incident), run.aliases)
        )

    def wants_finished(self, run: RunIdentity, job: FinishedJob) -> bool:
        by_default = job.own_job and self.rate_limit.for_people
        return (
            not self.alerts_only
            and (by_default if self.send_finished is None else self.send_finished)
            and matches(self.match, finished_labels(run), run.aliases)
        )

    def check(self) -> None:
        """Raise `UserError` unless everything that sending needs on this machine is there."""
        for _, value in self:
            if isinstance(value, Secret):
                self.read(value)

    def fingerprint(self) -> str:
        """The same in every daemon that sends the same to the same place."""
        values = [self.read(value) if isinstance(value, Secret) else value for _, value in self]
        return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]

    def read(self, secret: Secret) -> str:
        """An empty string if it is not set. Only a password may have spaces."""
        key, value = secret.key, secret.given.get_secret_value()
        if key.endswith("_env"):
            value = os.environ.get(value, "")
        elif key.endswith("_file"):
            try:
                with open(os.path.expanduser(os.path.expandvars(value)), "rb") as file:
                    value = file.read(8192).decode("utf-8-sig", "replace")
            except (OSError, ValueError) as error:
                raise self.fault(key, getattr(error, "strerror", "not a path")) from None
        spaced = key.startswith("password")
        value = value.strip("\r\n" if spaced else None)
        if key and not value:
            raise self.fault(key, "empty or not set")
        if not (value.isascii() and value.isprintable()) or (" " in value and not spaced):
            raise self.fault(key, f"expected one {'line' if spaced else 'word'} of ASCII text")
        return value

    def fault(self, key: str, why: str) -> UserError:
        return UserError(f"receiver {self.name}: {key}: {why}")

    @model_validator(mode="before")
    @classmethod
    def _with_name_and_secrets(cls, given: dict[str, Any]) -> dict[str, Any]:
        data = {"name": cls.model_fields["type"].default} | given
        for name, field in cls.model_fields.items():
            if field.annotation is Secret:
                ways = {key: data.pop(key, None) for key in (name, f"{name}_file", f"{name}_env")}
                found = [{"key": k, "given": v} for k, v in ways.items() if v is not None]
                if len(found) > 1:
                    raise ValueError(_ONE_WAY.format(name))
                data[name] = (
                    found[0] if found else Secret() if field.is_required() else field.default
                )
        return data

    @model_validator(mode="after")
    def _has_its_secrets(self) -> Self:
        """It comes last, so that a key that is misspelt is named as such."""
        for name, value in self:
            if value == Secret() and type(self).model_fields[name].is_required():
                raise ValueError(_ONE_WAY.format(name))
        if self.digest and self.alerts_only:
            raise ValueError("digest: this service takes only alerts, so a report would page")
        return self
