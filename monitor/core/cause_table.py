"""The known causes of a job's death: those of `rules/causes.yaml`, and the user's own."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from monitor.core.model import CauseKind, Restart
from monitor.core.snapshot import stateful
from monitor.core.yaml_files import read_yaml, shipped_rules, validate

#: From the greatest. `rules/causes.yaml` says what each is for.
Weight = Literal[
    "decisive", "root", "signal", "error", "vague", "echo", "peer", "launcher", "harmless"
]
WEIGHTS: tuple[Weight, ...] = get_args(Weight)


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _joined(value: object) -> object:
    return "".join(map(str, value)) if isinstance(value, list) else value


def _spelled(value: object) -> object:
    """YAML reads a bare `yes` or `no` as true or false."""
    return ("yes" if value else "no") if isinstance(value, bool) else value


_Phrase = Annotated[
    str, Field(min_length=4, max_length=200, pattern=r"\w"), AfterValidator(str.lower)
]
_Expression = Annotated[str, BeforeValidator(_joined)]


@stateful
@dataclass(frozen=True, kw_only=True)
class KnownCause:
    """One entry of the table. The manual explains its keys."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    name: str = ""
    has: Annotated[tuple[_Phrase, ...], BeforeValidator(_listed)] = ()
    pattern: _Expression = ""
    raised_in: _Expression = ""
    weight: Weight = "decisive"
    kind: CauseKind = "unknown"
    restart: Annotated[Restart, BeforeValidator(_spelled)] = "once"
    says: str = "died ({})"
    advice: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    whole_job: bool = False  #: It is no one rank's fault, whichever ended first.

    def find(self, line: str, stack: str) -> int | None:
        """Where in the line it is told, if the entry fits."""
        has_test = self.has or self.pattern or self.raised_in
        if not (has_test and _compiled(self.raised_in).search(stack)):
            return None
        match = _compiled(self.pattern, self.has).search(line)
        return match.start() if match else None


def _usable(entry: KnownCause) -> KnownCause:
    if not (entry.has or entry.pattern or entry.raised_in):
        raise ValueError("needs `has`, `pattern` or `raised_in`")
    for key, pattern in ("pattern", entry.pattern), ("raised_in", entry.raised_in):
        try:
            if pattern and _compiled(pattern).search(""):
                raise ValueError(f"`{key}` matches empty text, and so every error")
        except re.error as error:
            raise ValueError(f"`{key}` is no regular expression: {error.msg}") from None
    return entry


#: An entry of a user's rules file.
OwnCause = Annotated[KnownCause, AfterValidator(_usable)]


class _Table(BaseModel):
    causes: tuple[KnownCause, ...]


@functools.cache
def shipped_causes() -> tuple[KnownCause, ...]:
    path = shipped_rules("causes.yaml")
    return validate(_Table, read_yaml(path), path).causes


@functools.lru_cache(1024)
def _compiled(pattern: str, phrases: tuple[str, ...] = ()) -> re.Pattern[str]:
    return re.compile("|".join(filter(None, [pattern, *map(re.escape, phrases)])), re.IGNORECASE)


def look_up(name: str, line: str, stack: str, own: Sequence[KnownCause]) -> tuple[KnownCause, int]:
    """The first entry that fits the line or has this name, or else the last; and where it fits."""
    for entry in (*own, *shipped_causes()):
        if (at := entry.find(line, stack)) is not None or entry.name == name:
            return entry, at or 0
    return entry, 0
