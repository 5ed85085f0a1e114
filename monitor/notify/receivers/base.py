"""The settings that all receivers share, and how a receiver reports a failure."""

import os
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from monitor.core.model import SEVERITY_RANK, Incident, RunIdentity
from monitor.detect.detectors import KINDS
from monitor.errors import UserError
from monitor.notify.notification import FinishedJob, Notification, finished_labels, labels_of
from monitor.notify.routing import Match, Settings, matches


def _known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"unknown kind; use {', '.join(KINDS)}")
    return kind


Kind = Annotated[str, AfterValidator(_known_kind)]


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


class Receiver(Settings):
    """Where to send which incidents.

    A secret `x` is given as `x_file`, as `x_env` or in place, and is read anew for each message.
    """

    rate_limit: ClassVar[RateLimit] = RateLimit()
    required_secrets: ClassVar[tuple[str, ...]] = ()
    spaced_secrets: ClassVar[tuple[str, ...]] = ()  #: Those that may have spaces.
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
    merge_symptoms: bool = True
    remind_seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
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
        for key in self._secrets():
            self.read_secret(key)

    def read_secret(self, key: str) -> str:
        """The secret's value, or an empty string if it is not set."""
        if given := getattr(self, key):
            value: str = given.get_secret_value()
        elif variable := getattr(self, f"{key}_env"):
            key, value = f"{key}_env", os.environ.get(variable, "")
        elif path := getattr(self, f"{key}_file"):
            key = f"{key}_file"
            # The path stays out of errors: it is easy to paste the secret itself there.
            try:
                with Path(os.path.expanduser(os.path.expandvars(path))).open("rb") as file:
                    value = file.read(8192).decode("utf-8-sig", "replace")
            except (OSError, ValueError) as error:
                raise self.fault(key, getattr(error, "strerror", "not a path")) from None
        else:
            return ""
        spaced = key.removesuffix("_env").removesuffix("_file") in self.spaced_secrets
        if not (value := value.strip("\r\n" if spaced else None)):
            raise self.fault(key, "empty or not set")
        if not (value.isascii() and value.isprintable()) or (" " in value and not spaced):
            raise self.fault(key, f"expected one {'line' if spaced else 'word'} of ASCII text")
        return value

    def fault(self, key: str, why: str) -> UserError:
        return UserError(f"receiver {self.name}: {key}: {why}")

    @classmethod
    def _secrets(cls) -> list[str]:
        return [key.removesuffix("_env") for key in cls.model_fields if key.endswith("_env")]

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_type(cls, data: Any) -> Any:
        return {"name": cls.model_fields["type"].default} | data if type(data) is dict else data

    @model_validator(mode="after")
    def _one_source_for_each_secret(self) -> Self:
        for key in self._secrets():
            given = sum(getattr(self, key + way) is not None for way in ("", "_file", "_env"))
            if given > 1 or (not given and key in self.required_secrets):
                raise ValueError(f"give one of {key}_file, {key}_env and {key}")
        return self
