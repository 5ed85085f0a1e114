"""What is known of trainers and of their messages, as `rules/` has it."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from monitor.core import events
from monitor.core.snapshot import stateful
from monitor.core.yaml_files import read_yaml, shipped_rules, validate
from monitor.parse.keys.roles import KeyRole

#: By what a message means: its event, and the field of that which says why.
_EVENTS: dict[str, tuple[Callable[..., events.Event], str]] = {
    "clue": (events.ClueLogged, "cause"),
    "error": (events.ErrorLogged, "cause"),
    "death": (functools.partial(events.ErrorLogged, fatal=True), "cause"),
    "swallowed": (events.ErrorSwallowed, ""),
    "stop": (events.JobStopped, "reason"),
    "finished": (events.JobFinished, "reason"),
    "closing": (functools.partial(events.JobFinished, certain=False), "reason"),
    "hint": (functools.partial(events.JobFinished, certain=False, weak=True), "reason"),
    "tracker": (functools.partial(events.TrackerEnded, status="closed"), ""),
    "skip": (events.StepsSkipped, ""),
    "skip by gradient": (functools.partial(events.StepsSkipped, from_grad_norm=True), ""),
    "checkpoint": (events.CheckpointSaved, ""),
    "start": (events.JobStarting, ""),
}
_FRAGMENT = re.compile(r"(?<!\?P)<([A-Z_]+)>")

Part = Literal[
    "",
    "survived",
    "traceback",
    "frame",
    "exception",
    "fatal",
    "fatal thread",
    "root cause",
    "failed host",
    "failed rank",
    "failed status",
]
Expression = Annotated[str, BeforeValidator("".join)]


class Message(BaseModel, extra="forbid", frozen=True):
    """A line that tells of an event. `rules/messages.yaml` explains the fields."""

    has: str | tuple[str, ...]
    pattern: Expression = ""
    means: str = ""
    why: str = ""
    part: Part = ""
    every_line: bool = False

    @functools.cached_property
    def event(self) -> events.Event | None:
        """None for a line that only looks like training values."""
        if not self.means:
            return None
        make, name = _EVENTS[self.means]
        return make(**{name: self.why}) if self.why else make()

    @functools.cached_property
    def regex(self) -> re.Pattern[str]:
        return compiled(self.pattern or self.prefilter)

    @property
    def prefilter(self) -> str:
        """What the line must hold, as a regular expression."""
        return "|".join(map(re.escape, (self.has,) if isinstance(self.has, str) else self.has))


class TrialLine(Message, frozen=True):
    """`rules/trials.yaml` explains the fields."""

    says: events.TrialNews


@stateful
@dataclass(frozen=True)
class Trainer:
    """`rules/trainers.yaml` explains the fields."""

    __pydantic_config__ = ConfigDict(extra="forbid")
    TRANSIENT = ("keys", "messages")  # Only the config reads them, and it is never saved.

    name: str
    signatures: tuple[str, ...] = ()
    keys: dict[str, KeyRole | None] = field(default_factory=dict)
    closing: str = ""
    messages: tuple[Message, ...] = ()
    scale_floor: float | None = None
    counts_skipped_steps: bool = True
    in_dicts: bool = False
    bar_shows_mean: bool = False
    library: bool = False


class KnownLines(BaseModel, extra="forbid", frozen=True):
    version: Literal[1]
    trainers: tuple[Trainer, ...]
    fragments: dict[str, Expression]
    messages: tuple[Message, ...]
    remarks: tuple[Message, ...]
    trials: tuple[TrialLine, ...]
    no_ending: Expression
    eta: Expression
    length: Expression


@functools.cache
def known_lines() -> KnownLines:
    paths = [shipped_rules(f"{name}.yaml") for name in ("trainers", "trials", "messages")]
    data = {name: part for path in paths for name, part in read_yaml(path).items()}
    return validate(KnownLines, data, paths[0].parent)


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    """With its fragments filled in."""
    while _FRAGMENT.search(pattern):
        pattern = _FRAGMENT.sub(lambda name: known_lines().fragments[name[1]], pattern)
    return re.compile(pattern, re.IGNORECASE)
