"""How a known trainer is described. It adds to the generic reader only what that cannot guess."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from monitor.core.events import ErrorLogged, Event
from monitor.parse.keys.roles import KeyRole


@dataclass(frozen=True)
class EventPattern:
    """A line that tells of an event.

    Patterns see the masked line, in which each number is `#`. The groups `scale`, `old`,
    `factor` and `rank` mark such numbers, and `name` marks a checkpoint's name. Values are read up
    to the group `message`, or else up to the match.
    """

    event: Event | None  #: None for a line that only looks like training values.
    #: Lower-case text that the line must hold, or a choice of such. Other lines are not tried.
    prefilter: str | tuple[str, ...]
    pattern: str = ""  #: By default the prefilter itself. Case is ignored.
    every_line: bool = False  #: For a skip: one line a step, so a repeated line is another step.

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern or self.expression, re.IGNORECASE)

    @property
    def expression(self) -> str:
        """The prefilter as a regular expression."""
        texts = (self.prefilter,) if isinstance(self.prefilter, str) else self.prefilter
        return "|".join(map(re.escape, texts))


def fatal(cause: str) -> ErrorLogged:
    return ErrorLogged(cause=cause, fatal=True)


@dataclass(frozen=True)
class Trainer:
    name: str
    #: An entry is this trainer's if it has all the keys of one of these sets. Keys are given as
    #: words, as in `rules/signals.yaml`, and joined by commas.
    signature_keys: tuple[str, ...] = ()
    #: Keys of its entries that mean something else than usual; None means nothing.
    keys: Mapping[str, KeyRole | None] = field(default_factory=dict)
    event_patterns: tuple[EventPattern, ...] = ()
    #: Keys, given as for `signature_keys`, of the summary that it logs when training is over.
    closing: str = ""
    scale_floor: float | None = None
    counts_skipped_steps: bool = True  #: Its step number advances on a skipped step.
    in_dicts: bool = False  #: Its signature keys are common words, so they count only in a dict.
    bar_shows_mean: bool = False  #: Its bar's rate is the mean since the epoch began.
    library: bool = False  #: Other trainers are built on it, and their name says more.
