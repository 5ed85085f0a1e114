"""Everything that we know about reading a run: shipped words, trainers and the user's own keys."""

from __future__ import annotations

import functools
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeVar

import re2

from monitor.core.cause_table import KnownCause, shipped_causes
from monitor.core.redaction import redact, safe_name
from monitor.core.signals import COMPONENT, RAW_KEY, SIGNALS, member
from monitor.errors import UserError
from monitor.parse.keys.context import (
    USER_RANK,
    VAGUE_STEP,
    Roles,
    apply_context,
    best_positions,
    is_episodic,
    is_reinforcement,
)
from monitor.parse.keys.roles import TIER, VALUE_AS_LOSS, KeyRole, key_rules, words
from monitor.parse.keys.schema import (
    BAR,
    COUNTER,
    GROUP,
    LOOSE,
    NONE,
    SIDE_STEP,
    SIDE_VALUE,
    STEPPED,
    Candidate,
    EntryKind,
    EntrySchema,
    KeyMatch,
    Style,
)
from monitor.parse.keys.trainers import Message, Trainer, known_lines
from monitor.parse.prefilter import Prefilter

ReadKey = tuple[tuple[str, ...], KeyRole | None]
Value = TypeVar("Value")

_NUMBER = re.compile(r"(?:(?<![a-z\d])[-+])?\d+(?:\.\d+)*")
MAPPABLE = (*SIGNALS, "step", "epoch")
_WHOLE_RUN = ("loss", "mean_speed", "time")
_FRACTIONS = SIGNALS.keys() - {"throughput", "step_time", "loss_scale", "response_length"}
_CACHED_BYTES = 1 << 19
#: Brackets alone make no pattern, since keys such as `time [s]` have them.
_WILDCARD = re.compile(r"[*?]")


class Cache(dict[object, Value]):
    """When it is full, what it holds is set aside, and only what is asked for again comes back."""

    def __init__(self) -> None:
        self._size = 0
        self._aside: dict[object, Value] = {}

    def make(self, key: object, size: int, maker: Callable[[], Value]) -> Value:
        """The value for a key that it lacks."""
        value = self._aside.get(key) or maker()
        self._size += size + 64
        if self._size > _CACHED_BYTES:
            self._aside, self._size = dict(self), size
            self.clear()
        self[key] = value
        return value


def _compile(pattern: str) -> Any:
    """RE2 is linear in time whatever the pattern, unlike `re`."""
    options = re2.Options()
    options.log_errors = False
    try:
        regex = re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0]
        reason = reason.decode(errors="replace") if isinstance(reason, bytes) else reason
        raise UserError(f"patterns: not a valid RE2 expression: {reason}") from None
    if not regex.groupindex:
        raise UserError("patterns: a pattern needs a named group, such as (?P<loss>\\S+)")
    return regex


@functools.lru_cache(maxsize=4096)
def _shown(key: str) -> str:
    return safe_name(key, redact)


def _key_set(keys: str) -> frozenset[str]:
    return frozenset(keys.split(", "))


def _clues(causes: Iterable[KnownCause]) -> Message:
    """A line with the words of a known cause is a clue, wherever it stands."""
    masked = (_NUMBER.sub("#", it.replace("#", "~")) for cause in causes for it in cause.has)
    return Message(has=tuple(masked), pattern="(?P<message>$)", means="clue")


class ParserConfig:
    """Shared by runs. What it caches depends on the question alone, never on what came before."""

    def __init__(
        self,
        signals: Mapping[str, str],
        patterns: Sequence[str],
        raw_keys: Collection[str],
        trainers: Sequence[Trainer],
        causes: Sequence[KnownCause] = (),
    ) -> None:
        for signal in signals:
            if signal not in MAPPABLE:
                raise UserError(f"signals.{signal}: not one of {', '.join(MAPPABLE)}")
        self.key_rules = key_rules()
        self.patterns = [_compile(pattern) for pattern in patterns]
        self._trainers = trainers
        self.event_patterns: list[tuple[Message, Trainer | None]] = [
            *((pattern, trainer) for trainer in trainers for pattern in trainer.messages),
            *((pattern, None) for pattern in known_lines().messages),
            (_clues([*causes, *shipped_causes()]), None),
        ]
        self.event_prefilter = Prefilter((it[0].prefilter, it) for it in self.event_patterns)
        self._signatures = [(_key_set(keys), t) for t in trainers for keys in t.signatures]
        self._closings = [_key_set(trainer.closing) for trainer in trainers if trainer.closing]
        self.templates = Cache[Any]()  #: Of text lines, by masked line.
        self._mapped = {words(key): signal for signal, key in signals.items()}
        self._globs = sorted(filter(_WILDCARD.search, raw_keys))
        self._raw = {words(key): RAW_KEY + key for key in raw_keys if key not in self._globs}
        self._schemas = Cache[EntrySchema]()
        self._key_roles = Cache[ReadKey]()

    @classmethod
    def load(
        cls,
        signals: Mapping[str, str] | None = None,
        patterns: Sequence[str] = (),
        raw_keys: Collection[str] = (),
        named_trainers: bool = True,
        causes: Sequence[KnownCause] = (),
    ) -> ParserConfig:
        """`signals` maps signals to the user's keys. Keys that match `raw_keys` are passed on."""
        trainers = known_lines().trainers if named_trainers else ()
        return cls(signals or {}, patterns, raw_keys, trainers, causes)

    def phrases(self) -> Iterator[tuple[tuple[str, ...], str]]:
        """The words of every key that we know, with its role; with none, it is wanted as it is."""
        yield from self.key_rules.phrases()
        for trainer in self._trainers:
            yield from ((tuple(key.split()), it.role) for key, it in trainer.keys.items() if it)
        yield from ((tuple(key.split()), "") for keys in self._closings for key in keys)
        yield from ((spelled, "") for spelled in (*self._mapped, *self._raw))
        yield from ((words(max(_WILDCARD.split(glob), key=len)), "") for glob in self._globs)

    def read_key(self, key: str) -> ReadKey:
        """A key's words, and what it means wherever it stands."""
        return self._key_roles.get(key) or self._key_roles.make(
            key, len(key), lambda: self._read_key(key)
        )

    def _read_key(self, key: str) -> ReadKey:
        spelled = words(key)
        key_role = self.key_rules.key_role(key)
        if spelled in self._mapped:
            role = self._mapped[spelled]
            scale = key_role.scale if key_role and role == "step_time" else 1.0
            return spelled, KeyRole(role, USER_RANK, scale)
        # The user's key is the only one, even while it is absent.
        return spelled, None if key_role and key_role.role in self._mapped.values() else key_role

    def role_of(self, key: str) -> str | None:
        key_role = (self._key_roles.get(key) or self.read_key(key))[1]
        return key_role.role if key_role else None

    def is_fraction(self, key: str) -> bool:
        """Whether its `3,003` is about three, as a loss's is, and not three thousand."""
        return self.role_of(key) in _FRACTIONS

    def is_wanted(self, key: str) -> bool:
        """Whether the user named this key."""
        spelled = self.read_key(key)[0]
        return spelled in self._mapped or any(self._asked_for(key, spelled))

    def _asked_for(self, key: str, spelled: tuple[str, ...]) -> Iterator[str]:
        """The signals that the user's rules get from a key. Trackers put `train/` before it."""
        if spelled in self._raw:
            yield self._raw[spelled]
        for glob in self._globs:
            names = (key.removeprefix("train/"), key)
            if name := next((it for it in names if fnmatchcase(it.lower(), glob.lower())), None):
                yield member(RAW_KEY + glob, name)

    def schema(self, keys: tuple[str, ...], style: Style) -> EntrySchema:
        return self._schemas.get((keys, style)) or self._schemas.make(
            (keys, style), sum(map(len, keys)), lambda: self._make_schema(keys, style)
        )

    def _make_schema(self, keys: tuple[str, ...], style: Style) -> EntrySchema:
        read, keys = list(map(self.read_key, keys)), tuple(map(_shown, keys))
        key_words = [spelled for spelled, _ in read]
        phrases = list(map(" ".join, key_words))
        trainer = self._trainer(set(phrases), style)
        roles = self._roles(read, trainer)
        roles = apply_context(roles, key_words, style, self.key_rules, self._mapped.values())
        if closing := any(map(set(phrases).issuperset, self._closings)):
            # Its loss and speeds are means over the whole run.
            roles = {at: it for at, it in roles.items() if it.role not in _WHOLE_RUN}
        best = best_positions(roles)
        meanings = [*roles.items(), *self._stand_in_loss(roles, best)]
        stepped = "step" in best
        loose = style == "line" and not stepped
        asked_for = [
            (at, raw) for at, key in enumerate(keys) for raw in self._asked_for(key, key_words[at])
        ] + [
            (at, member(COMPONENT, name))
            for at, key in enumerate(keys)
            # Free text has the rewards of single samples too, but with no section.
            if ("/" in key or not loose) and (name := self.key_rules.component(key))
        ]
        candidates = [
            Candidate(at, it.scale, self._match(keys[at], it, loose))
            for at, it in sorted(meanings, key=lambda item: (item[1].rank, item[0]))
            if it.role in SIGNALS
        ] + [Candidate(at, 1.0, KeyMatch(raw, keys[at], 0, loose)) for at, raw in asked_for]
        first = {each.match.signal: each for each in reversed(candidates)}
        slots = {role: (role, at, roles[at].scale) for role, at in best.items()}
        slots |= {role: (role, each.position, each.scale) for role, each in first.items()}
        matches = tuple(first[role].match for role in slots if role in first)
        vague = style != "bar" and stepped and roles[best["step"]].rank // TIER * TIER > VAGUE_STEP
        return EntrySchema(
            keys=keys,
            digest=zlib.crc32(ascii((keys, asked_for)).encode()),
            style=style,
            slots=tuple(slots.values()),
            places=tuple(slot for role, slot in slots.items() if role not in first),
            candidates=tuple(candidates),
            matches=matches,
            matched_keys=frozenset(match.key for match in matches),
            names={role: keys[at] for role, at, _ in slots.values()},
            kind=_entry_kind(slots.keys(), style),
            counter=phrases[best["step"]] if stepped else None,
            repeats=style in ("data", "scalar") or vague,
            reinforcement=is_reinforcement(roles, key_words, self.key_rules),
            preference=not all(map(self.key_rules.preference.isdisjoint, key_words)),
            episodic=is_episodic(best, key_words),
            paced="time" in best or "mean_speed" in best,
            is_idle=not (slots or closing),
            counts_skips="skips" in best or "skips_so_far" in best,
            closing=closing,
            trainer=trainer,
        )

    def _trainer(self, phrases: set[str], style: Style) -> Trainer | None:
        signed = (trainer for keys, trainer in self._signatures if keys <= phrases)
        return next((it for it in signed if not (style == "line" and it.in_dicts)), None)

    def _stand_in_loss(self, roles: Roles, best: dict[str, int]) -> list[tuple[int, KeyRole]]:
        """A value loss is the loss too, unless the entry has a whole or a policy loss."""
        if "value_loss" not in best or "loss" in self._mapped.values():
            return []
        rank, at = VALUE_AS_LOSS * TIER, best["value_loss"]
        if any(it.role == "loss" and (it.policy or it.rank < rank) for it in roles.values()):
            return []
        return [(at, roles[at]._replace(role="loss", rank=rank, policy=True))]

    def _roles(self, keys: list[ReadKey], trainer: Trainer | None) -> Roles:
        """A trainer's own meaning of a key beats the usual one, and the user's beats both."""
        roles = {}
        for at, (key_words, key_role) in enumerate(keys):
            if trainer and key_words not in self._mapped:
                own = trainer.keys.get(" ".join(key_words), key_role)
                key_role = key_role if own and own.role in self._mapped.values() else own
            if key_role:
                roles[at] = key_role
        return roles

    def _match(self, key: str, it: KeyRole, loose: bool) -> KeyMatch:
        total = it.role == "loss" and not self.key_rules.totals.isdisjoint(self.read_key(key)[0])
        return KeyMatch(
            it.role, key, it.rank // TIER, loose, it.smoothed, policy=it.policy, total=total
        )


def _entry_kind(roles: Iterable[str], style: Style) -> EntryKind:
    signals = {role for role in roles if role in SIGNALS and not SIGNALS[role].auxiliary}
    stepped = "step" in roles
    if not signals.isdisjoint(("loss", "reward")):
        if style == "bar":
            return BAR
        if stepped:
            return STEPPED
        return LOOSE if style == "line" else GROUP
    if signals - {"response_length", "loss_scale"}:
        return SIDE_STEP if stepped else SIDE_VALUE
    return COUNTER if stepped else NONE
