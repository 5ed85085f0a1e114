"""What one logged key means, by the ranked phrases of `rules/signals.yaml`."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator

from monitor.core.yaml_files import read_yaml, shipped_rules, validate

#: Ranks are `tier * TIER + words outside the phrase`; lower is better.
TIER = 10
#: Tiers added for a rolling mean, and for unknown words: in a section of their own in front of the
#: phrase, right before it, and after it.
ROLLING, PARTIAL, _UNKNOWN_BEFORE, _UNKNOWN_AFTER = 10, 20, 30, 40
#: The tier at which a value loss stands in for the loss: below any total or policy loss that is
#: known by name, and above the other parts.
VALUE_AS_LOSS = _UNKNOWN_BEFORE - 1
#: The tier of a total with unknown words, and of a known phrase with a description after it.
DESCRIBED = VALUE_AS_LOSS - 1
_LONGEST_PHRASE, _LONGEST_KEY = 6, 24  # In words.
_EVALUATED = ("loss", "reward")
_PLACING = ("step", "total", "epoch", "epochs", "time")
_REFERENCE = frozenset({"ref", "reference", "base", "sft"})
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    "ms": 1e-3,
    "msec": 1e-3,
    "us": 1e-6,
    "hours": 3600.0,
}

_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_RATE = re.compile(
    r"/(?:s|secs?|seconds?)(?![a-z_])|(?<![a-z])per[ _-](?:s|secs?|seconds?)(?![a-z])"
)
_PACE = re.compile(r"(?<![a-z_])(?:(ms)|s|secs?)/(?=it|step|batch)")
#: A slash, unless it stands for "per".
_SECTION = re.compile(r"/(?<!\b[sS]/)(?<!\bms/)(?<!\bsec/)(?<!\bsecs/)(?!(?i:s|secs?|seconds?)\b)")
_GLUED = re.compile(
    r"(?P<front>[a-z]{2,}(?=loss)|mean|avg|ep|total|train|eval|val|test)?"
    r"(?P<stem>loss|critic|qf|rewards?|returns?|kl|entropy|lr)(?P<n>\d*)"
)
#: The number after `loss at step` or `loss after` is no loss.
_ENDS_IN_A_COUNT = re.compile(
    r" (?:at|after|over|for)$| (?:at|after) (?:step|iter|epoch)\w*$|/$", re.I
)
#: Valid tokens are those that are not padding, and to evaluate a response is to reward it.
_NO_EVALUATION = re.compile(r"valid[ _](?=tok)|evaluate[ _](?=response|completion|answer)", re.I)
_WORD = re.compile(r"[^\W_]+")


class KeyRole(NamedTuple):
    role: str
    rank: int = 0
    scale: float = 1.0
    smoothed: bool = False
    policy: bool = False


_Words = Annotated[frozenset[str], BeforeValidator(str.split)]


class _Role(BaseModel, extra="forbid"):
    keys: list[str]
    exact: list[str] = []  # Ranked last, and never with unknown words.
    alone: str = ""
    partial: Literal["section", "before", "both"] | None = None
    filler: _Words = frozenset()
    unless: _Words = frozenset()
    smoothed: str = ""


class _Components(BaseModel, extra="forbid"):
    named: re.Pattern[str]
    guessed: list[re.Pattern[str]]
    filler: _Words
    unless: _Words


class _Phrase(NamedTuple):
    role: str
    rules: _Role
    tier: int
    smoothed: bool


def words(key: str) -> tuple[str, ...]:
    """`CurSamplesPerSec` and `cur_samples/s` are both (cur, samples, per, sec)."""
    text = key if key.islower() else _CAMEL.sub(" ", key).lower()
    if "/" in text or "per" in text:
        text = _PACE.sub(lambda unit: f"{unit[1] or 'sec'} per ", _RATE.sub(" per sec ", text))
    return tuple(_WORD.findall(text))


def _expand(phrases: str) -> Iterator[tuple[str, ...]]:
    for phrase in filter(None, phrases.split(",")):
        yield from itertools.product(*(word.split("|") for word in phrase.split()))


class KeyRules(BaseModel, extra="forbid"):
    """The shipped word lists and phrases. `rules/signals.yaml` explains the fields."""

    version: Literal[1]
    evaluation: _Words
    never: _Words
    spreads: _Words
    qualifiers: _Words
    totals: _Words
    policy: _Words
    kl_terms: _Words
    filler: _Words
    smoothed: _Words
    whole_run: _Words
    reinforcement: _Words
    preference: _Words
    asides: _Words
    not_metrics: _Words
    settings: _Words
    components: _Components
    roles: dict[str, _Role]

    def model_post_init(self, context: object) -> None:
        self.never |= self.spreads
        self.not_metrics |= self.asides
        for role in self.roles.values():
            role.filler |= self.filler

    @functools.cached_property
    def alone(self) -> dict[tuple[str, ...], KeyRole]:
        """Words that have a role only as a whole key, in an entry that has a step or a loss."""
        return {
            key: KeyRole(name, len(role.keys + role.exact) * TIER)
            for name, role in self.roles.items()
            for key in _expand(role.alone)
        }

    @functools.cached_property
    def _phrases(self) -> dict[tuple[str, ...], _Phrase]:
        smoothed = {name: set(_expand(role.smoothed)) for name, role in self.roles.items()}
        return {
            each: _Phrase(name, role, tier, each in smoothed[name])
            for name, role in self.roles.items()
            for tier, phrases in enumerate(role.keys + role.exact)
            for each in _expand(phrases)
        }

    def phrases(self) -> Iterator[tuple[tuple[str, ...], str]]:
        """Each that has a role wherever it stands, with that role."""
        return ((words, phrase.role) for words, phrase in self._phrases.items())

    def key_role(self, key: str) -> KeyRole | None:
        """What a key means wherever it stands."""
        if _ENDS_IN_A_COUNT.search(key):
            return None
        sections = [_unglue(words(each)) for each in _SECTION.split(_NO_EVALUATION.sub("", key))]
        named = self._role(sections)
        if self.evaluation.isdisjoint(itertools.chain(*sections)) or (
            named and named.role == "eval_reward"
        ):
            return named
        found = self._role(
            [[word for word in it if word not in self.evaluation] for it in sections]
        )
        if found is None or found.role not in _EVALUATED:
            return None
        return found._replace(role=f"eval_{found.role}", policy=False)

    def component(self, key: str) -> str | None:
        """The name of the one reward function that a key is the mean of, if it is."""
        if "reward" not in key.lower():
            return None
        parts, named = self.components, self.components.named.search(key)
        found = named or next(filter(None, (it.search(key) for it in parts.guessed)), None)
        if not found:
            return None
        name = set(words(found[1])) - self.smoothed - self.filler - parts.filler
        # In a section of rewards, `valid_json` is a name. Elsewhere it may be a validation.
        section = key[: found.start(1)]
        before = words(section if "reward" in section.lower() else key)
        is_total = name <= self.totals and not self.totals.isdisjoint(words(found[1]))
        is_name = named or (name and name.isdisjoint(self.never | parts.unless))
        return found[1] if is_name and not is_total and self.evaluation.isdisjoint(before) else None

    def _role(self, sections: list[list[str]]) -> KeyRole | None:
        key = tuple(itertools.chain(*sections))
        if len(key) > _LONGEST_KEY:
            return None
        starts = {0, *itertools.accumulate(map(len, sections))}
        end = next((at for at, word in enumerate(key) if at and word in self.qualifiers), None)
        found = self._longest_phrase(key[:end], starts)
        if found is None or end is None:
            return found
        if found.role in _PLACING or not self.spreads.isdisjoint(key[end:]):
            return None
        to_reference = found.role == "approx_kl" and not _REFERENCE.isdisjoint(key[end:])
        return found._replace(
            role="kl" if to_reference else found.role,
            rank=max(found.rank, DESCRIBED * TIER + min(found.rank // TIER, TIER - 1)),
        )

    def _longest_phrase(self, key: tuple[str, ...], sections: set[int]) -> KeyRole | None:
        """A refused phrase hides the shorter ones inside it. `sections`: where each begins."""
        for length in range(min(len(key), _LONGEST_PHRASE), 0, -1):
            found = [
                self._rate(phrase, key, at, at + length, sections)
                for at in range(len(key) - length + 1)
                if (phrase := self._phrases.get(key[at : at + length]))
            ]
            if found:
                return min(filter(None, found), key=_preference, default=None)
        return None

    def _rate(
        self, phrase: _Phrase, key: tuple[str, ...], start: int, end: int, sections: set[int]
    ) -> KeyRole | None:
        if key[start:end] == ("loss", "value") and start + 1 not in sections:
            phrase, end = self._phrases["loss",], start + 1  # Unlike `loss/value`.
        elif key[start:end] == ("time", "step") and start + 1 in sections:
            phrase = self._phrases["step", "time"]  # `time/step`, unlike `time_step`.
        role, before, after, scale = phrase.role, set(key[:start]), set(key[end:]), 1.0
        if role in ("time", "step_time"):
            scale = next((_SECONDS[word] for word in reversed(key) if word in _SECONDS), 1.0)
            after -= _SECONDS.keys()
        others = before | after
        if not (others.isdisjoint(self.never) and others.isdisjoint(phrase.rules.unless)):
            return None
        if role == "throughput" and not others.isdisjoint(self.whole_run):
            role = "mean_speed"
        rolling = not others.isdisjoint(self.smoothed)
        known = phrase.rules.filler if role in _PLACING else phrase.rules.filler | self.smoothed
        partial = phrase.rules.partial if phrase.tier < len(phrase.rules.keys) else None
        section = max(at for at in sections if at <= start)
        if others <= known:
            tier = ROLLING * rolling
        elif after <= known and known.issuperset(key[section:start]) and partial:
            tier = PARTIAL
        elif partial == "both" or (partial == "before" and after <= known):
            tier = _UNKNOWN_BEFORE if after <= known else _UNKNOWN_AFTER
        else:
            return None
        whole = tier > PARTIAL and role in _EVALUATED and not self.totals.isdisjoint(key)
        tier = DESCRIBED if whole else tier + phrase.tier
        policy = role == "value_loss" or (role == "loss" and not self.policy.isdisjoint(key))
        rank = tier * TIER + min(len(others), TIER - 1)
        return KeyRole(role, rank, scale, phrase.smoothed or rolling, policy)


@functools.cache
def key_rules() -> KeyRules:
    path = shipped_rules("signals.yaml")
    return validate(KeyRules, read_yaml(path), path)


def _unglue(key: tuple[str, ...]) -> list[str]:
    """`valloss` is (val, loss), and `qf1_loss` is (qf, loss, 1)."""
    parts = list(map(_GLUED.fullmatch, key))
    split = [m.group("front", "stem") if m else (w,) for w, m in zip(key, parts, strict=True)]
    return [*filter(None, itertools.chain(*split)), *(m["n"] for m in parts if m and m["n"])]


def _preference(key_role: KeyRole) -> tuple[bool, int]:
    """`actor/step/foo_loss` is a loss, though it holds the word `step`."""
    return key_role.role in ("step", "epoch", "time"), key_role.rank
