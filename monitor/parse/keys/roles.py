"""What one logged key means, by the ranked phrases of `rules/signals.yaml`."""

import itertools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from monitor.yaml_files import read_yaml, shipped_rules, validate

#: Ranks are `tier * TIER + words outside the phrase`; lower is better.
TIER = 10
#: Tiers added for unknown words before and after the phrase.
PARTIAL, _UNKNOWN_AFTER = 20, 40
_LONGEST_PHRASE, _LONGEST_KEY = 6, 12  # In words.
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "s": 1.0, "sec": 1.0, "secs": 1.0}
_SECONDS |= {"seconds": 1.0, "min": 60.0, "mins": 60.0, "minutes": 60.0, "hours": 3600.0}

_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_RATE = re.compile(r"(?:/|(?<![a-z])per[ _-])(?:s|secs?|seconds?)(?![a-z_])")
_PACE = re.compile(r"(?<![a-z_])(?:(ms)|s|secs?)/(?=it|step|batch)")
_WORD = re.compile(r"[^\W_]+")


class KeyRole(NamedTuple):
    role: str
    rank: int
    scale: float = 1.0
    smoothed: bool = False


class _Role(BaseModel):
    model_config = ConfigDict(extra="forbid")
    keys: list[str]
    exact: list[str] = []  # Ranked last, and never with unknown words.
    alone: str = ""
    partial: Literal["before", "both"] | None = None
    filler: str = ""
    unless: str = ""
    smoothed: str = ""


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")
    version: Literal[1]
    evaluation: str
    never: str
    filler: str
    smoothed: str
    whole_run: str
    reinforcement: str
    asides: str
    not_metrics: str
    settings: str
    roles: dict[str, _Role]


class _Phrase(NamedTuple):
    role: str
    tier: int
    partial: str | None
    filler: frozenset[str]
    unless: frozenset[str]
    smoothed: bool


def words(key: str) -> tuple[str, ...]:
    """`CurSamplesPerSec` and `cur_samples/s` are both (cur, samples, per, sec)."""
    text = _RATE.sub(" per sec ", _CAMEL.sub(" ", key).lower())
    text = _PACE.sub(lambda unit: f"{unit[1] or 'sec'} per ", text)
    return tuple(_WORD.findall(text))


def _expand(phrases: str) -> Iterator[tuple[str, ...]]:
    for phrase in filter(None, phrases.split(",")):
        yield from itertools.product(*(word.split("|") for word in phrase.split()))


class KeyRules:
    """The shipped word lists and phrases."""

    def __init__(self) -> None:
        path = shipped_rules("signals.yaml")
        file = validate(_File, read_yaml(path), path)
        self.evaluation = frozenset(file.evaluation.split())
        self.reinforcement = frozenset(file.reinforcement.split())
        self.asides = frozenset(file.asides.split())
        self.not_metrics = frozenset(file.not_metrics.split()) | self.asides
        self.settings = frozenset(file.settings.split())
        self._never = frozenset(file.never.split()) | self.evaluation
        self._smoothed = frozenset(file.smoothed.split())
        self._whole_run = frozenset(file.whole_run.split())
        self._phrases: dict[tuple[str, ...], _Phrase] = {}
        #: Words that have a role only as a whole key, in an entry that has a step or a loss.
        self.alone: dict[tuple[str, ...], KeyRole] = {}
        for name, role in file.roles.items():
            filler = frozenset(f"{file.filler} {role.filler}".split())
            last = KeyRole(name, len(role.keys + role.exact) * TIER)
            self.alone |= dict.fromkeys(_expand(role.alone), last)
            unless, smoothed = frozenset(role.unless.split()), set(_expand(role.smoothed))
            for tier, phrases in enumerate(role.keys + role.exact):
                partial = role.partial if tier < len(role.keys) else None
                for phrase in _expand(phrases):
                    rolls = phrase in smoothed
                    self._phrases[phrase] = _Phrase(name, tier, partial, filler, unless, rolls)
        self._first_words = frozenset(phrase[0] for phrase in self._phrases)

    def key_role(self, key: tuple[str, ...]) -> KeyRole | None:
        """The role of a key, given as words. A refused phrase hides the shorter ones inside it."""
        if len(key) > _LONGEST_KEY:
            return None
        starts = [at for at, word in enumerate(key) if word in self._first_words]
        for length in range(min(len(key), _LONGEST_PHRASE), 0, -1):
            found = [
                self._rate(phrase, key, at, at + length)
                for at in starts
                if at + length <= len(key) and (phrase := self._phrases.get(key[at : at + length]))
            ]
            if found:
                return min(filter(None, found), key=_preference, default=None)
        return None

    def _rate(self, phrase: _Phrase, key: tuple[str, ...], start: int, end: int) -> KeyRole | None:
        role, before, after, scale = phrase.role, set(key[:start]), set(key[end:]), 1.0
        if role in ("time", "step_time"):
            scale = next((_SECONDS[word] for word in reversed(key) if word in _SECONDS), 1.0)
            after -= _SECONDS.keys()
        others = before | after
        if not (others.isdisjoint(self._never) and others.isdisjoint(phrase.unless)):
            return None
        if role == "throughput" and not others.isdisjoint(self._whole_run):
            role = "mean_speed"
        tier = phrase.tier
        if not after <= phrase.filler:
            if phrase.partial != "both":
                return None
            tier += _UNKNOWN_AFTER
        elif not before <= phrase.filler:
            if phrase.partial is None:
                return None
            tier += PARTIAL
        smoothed = phrase.smoothed or not others.isdisjoint(self._smoothed)
        return KeyRole(role, tier * TIER + min(len(others), TIER - 1), scale, smoothed)


def _preference(key_role: KeyRole) -> tuple[bool, int]:
    """`actor/step/foo_loss` is a loss, though it holds the word `step`."""
    return key_role.role in ("step", "epoch", "time"), key_role.rank
