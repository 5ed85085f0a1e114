"""What a set of keys that are logged together means."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

from monitor.core.snapshot import stateful
from monitor.parse.keys.trainers import Trainer

#: How an entry was written: free text, a progress bar's postfix, a dict or table in a text log,
#: an entry of a data file, or one value with a step of its own.
Style = Literal["line", "bar", "group", "data", "scalar"]


@stateful
class EntryKind(IntEnum):
    """How sure we are that an entry is the log's main record of a training step."""

    NONE = 0
    COUNTER = 1  #: A step number or a progress bar, with no value.
    SIDE_VALUE = 2  #: A signal other than loss or reward.
    SIDE_STEP = 3  #: The same, with a step.
    LOOSE = 4  #: A loss or reward in free text, with no step.
    BAR = 5  #: A loss or reward on a progress bar.
    GROUP = 6  #: A loss or reward in a dict or table, with no step.
    STEPPED = 7  #: A loss or reward with a step.


#: Python 3.11 takes ten times as long to find a member in its enum as to find a module's name.
NONE, COUNTER, SIDE_VALUE, SIDE_STEP, LOOSE, BAR, GROUP, STEPPED = EntryKind


@stateful
class KeyMatch(NamedTuple):
    """A key that could feed a signal."""

    signal: str
    key: str
    tier: int  #: Lower is better.
    loose: bool = False  #: From free text with no step, where samples and settings also look alike.
    smoothed: bool = False
    derived: bool = False
    policy: bool = False  #: A loss whose name says that its level means nothing, as a policy's.
    total: bool = False  #: A loss whose name says that it is the sum of others.

    @property
    def is_mapped(self) -> bool:
        """Whether the user named the key, which settles what it is."""
        return self.tier < 0


@stateful
class Candidate(NamedTuple):
    position: int
    scale: float
    match: KeyMatch


@stateful
@dataclass(frozen=True, slots=True)
class EntrySchema:
    keys: tuple[str, ...]
    digest: int  #: Of the keys and the rules that ask for them; the same in every process.
    style: Style
    slots: tuple[tuple[str, int, float], ...]  #: Each role, and its best key's position and scale.
    places: tuple[tuple[str, int, float], ...]  #: Those of the roles that are no signal.
    candidates: tuple[Candidate, ...]  #: Every key that could feed a signal, best first.
    matches: tuple[KeyMatch, ...]  #: The best of them for each signal.
    matched_keys: frozenset[str]  #: Those of `matches`.
    names: dict[str, str]  #: The key in each role.
    kind: EntryKind
    counter: str | None  #: The step's key.
    repeats: bool  #: A second entry for a step is a further update, not another rank's copy.
    reinforcement: bool
    preference: bool  #: It is of training on chosen and rejected responses.
    episodic: bool  #: It has an episode's reward, or frames a second.
    paced: bool  #: It has a time or a whole-run speed.
    is_idle: bool  #: None of its keys has a role.
    counts_skips: bool
    closing: bool  #: It is the summary of a finished run.
    trainer: Trainer | None
