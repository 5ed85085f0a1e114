"""A run as a search finds it."""

from dataclasses import dataclass, field

from monitor.core.model import RunIdentity
from monitor.settings.config import RunSettings
from monitor.sources.joining.parts import Part


@dataclass(frozen=True)
class FoundRun:
    identity: RunIdentity
    settings: RunSettings | None  #: Its item in the config's `runs`.
    pattern: str  #: The PATH that found it.
    files: list[str] = field(default_factory=list)  #: As given, in reading order; `-` is stdin.
    #: By file: its rotated copies, oldest first. They are the earlier part of the same log.
    rotated: dict[str, list[str]] = field(default_factory=dict)
    part: Part | None = None  #: What its main file is to a job. None if it is to join no other.
