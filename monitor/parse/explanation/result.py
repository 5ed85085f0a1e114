"""An explanation as plain data. Its text is redacted and printable, and its lists are bounded."""

from dataclasses import dataclass
from typing import Literal

#: `unused`: its numbers were read, but none feeds a signal or counts the steps.
Outcome = Literal["taken", "unused", "refused"]


@dataclass(frozen=True, slots=True)
class KindExplanation:
    """Lines, rows or records of one kind."""

    count: int
    verdict: Outcome
    reason: str
    template: str  #: The example, with `#` for each number.
    example: str


@dataclass(frozen=True, slots=True)
class StreamExplanation:
    name: str
    rows: int
    last_step: int
    counts_steps: bool
    reason: str


@dataclass(frozen=True, slots=True)
class KeyExplanation:
    key: str
    count: int
    last: float | str  #: Text if it is not finite, or is hidden.
    signals: list[str]  #: Those that it feeds.
    reason: str


@dataclass(frozen=True, slots=True)
class Overrule:
    config: str  #: One line for the run's entry in the config.
    effect: str


@dataclass(frozen=True, slots=True)
class FileExplanation:
    path: str
    kinds: list[KindExplanation]
    other_kinds: dict[str, int]  #: How often the kinds that are not listed came, by reason.
    streams: list[StreamExplanation]
    other_streams: int
    keys: list[KeyExplanation]
    other_keys: int
    overrules: list[Overrule]


@dataclass(frozen=True, slots=True)
class RunExplanation:
    run: str
    config_path: str  #: What stands for the run under `paths` in a config.
    records: int
    signals: dict[str, str]  #: The key that feeds each, or what it is worked out from.
    files: list[FileExplanation]
