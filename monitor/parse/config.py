"""Everything that we know about reading a run: shipped words, trainers and the user's own keys."""

from __future__ import annotations

import functools
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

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
from monitor.parse.keys.roles import TIER, VALUE_AS_LOSS, KeyRole, KeyRules, words
from monitor.parse.keys.schema import Candidate, EntryKind, EntrySchema, KeyMatch, Slot, Style
from monitor.parse.trainers import TRAINERS
from monitor.parse.trainers.base import EventPattern, Trainer
from monitor.parse.trainers.common import EVENT_PATTERNS
from monitor.signals import RAW_KEY, SIGNALS

_MAPPABLE = (*SIGNALS, "step", "epoch")
_WHOLE_RUN = ("loss", "mean_speed", "time")
_CACHED_BYTES = 1 << 20


class Cache(dict[Any, Any]):
    """A dict that empties itself when it has grown too large."""

    size = 0

    def keep(self, key: Any, value: Any, size: int) -> None:
        self.size += size + 64
        if self.size > _CACHED_BYTES:
            self.clear()
            self.size = size
        self[key] = value


@functools.cache
def _key_rules() -> KeyRules:
    return KeyRules()


def _compile(pattern: str) -> Any:
    import re2  # Linear in time whatever the pattern, unlike `re`.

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


def _has(signature_keys: str, keys: Iterable[str]) -> bool:
    return bool(signature_keys) and set(signature_keys.split(", ")).issubset(keys)


class ParserConfig:
    """Shared by runs. What it caches depends on the question alone, never on what came before."""

    def __init__(
        self,
        signals: Mapping[str, str],
        patterns: Sequence[str],
        raw_keys: Iterable[str],
        trainers: Sequence[Trainer],
    ) -> None:
        for signal in signals:
            if signal not in _MAPPABLE:
                raise UserError(f"signals.{signal}: not one of {', '.join(_MAPPABLE)}")
        self.key_rules = _key_rules()
        self.patterns = [_compile(pattern) for pattern in patterns]
        self.trainers = {trainer.name: trainer for trainer in trainers}
        self._event_patterns: list[tuple[EventPattern, Trainer | None]] = [
            *((pattern, trainer) for trainer in trainers for pattern in trainer.event_patterns),
            *((pattern, None) for pattern in EVENT_PATTERNS),
        ]
        self._prefilters = [pattern.prefilter.encode() for pattern, _ in self._event_patterns]
        self.templates = Cache()  #: Of text lines, by masked line.
        self._mapped = {words(key): signal for signal, key in signals.items()}
        self._raw = {words(key): RAW_KEY + key for key in raw_keys}
        self._schemas = Cache()
        self._key_roles = Cache()

    @classmethod
    def load(
        cls,
        signals: Mapping[str, str] | None = None,
        patterns: Sequence[str] = (),
        raw_keys: Iterable[str] = (),
        named_trainers: bool = True,
    ) -> ParserConfig:
        """`signals` maps signals to the user's keys; `raw_keys` are passed on as they are."""
        return cls(signals or {}, patterns, raw_keys, TRAINERS if named_trainers else ())

    def patterns_in(self, text: str) -> Iterator[tuple[EventPattern, Trainer | None]]:
        """The event patterns whose prefilters a line holds, in order."""
        lower = text.encode().lower()
        return itertools.compress(self._event_patterns, map(lower.__contains__, self._prefilters))

    def read_key(self, key: str) -> tuple[tuple[str, ...], KeyRole | None]:
        """A key's words, and what it means wherever it stands."""
        known: tuple[tuple[str, ...], KeyRole | None] | None = self._key_roles.get(key)
        if known is None:
            spelled = words(key)
            key_role = self.key_rules.key_role(key)
            if spelled in self._mapped:
                role = self._mapped[spelled]
                scale = key_role.scale if key_role and role == "step_time" else 1.0
                key_role = KeyRole(role, USER_RANK, scale)
            elif key_role and key_role.role in self._mapped.values():
                key_role = None  # The user's key is the only one, even while it is absent.
            known = spelled, key_role
            self._key_roles.keep(key, known, len(key))
        return known

    def is_wanted(self, key: str) -> bool:
        """Whether the user named this key."""
        spelled = self.read_key(key)[0]
        return spelled in self._mapped or spelled in self._raw

    def is_closing(self, keys: Iterable[str]) -> bool:
        """Whether an entry with these keys is a trainer's summary of the finished run."""
        phrases = {" ".join(self.read_key(key)[0]) for key in keys}
        return any(_has(trainer.closing, phrases) for trainer in self.trainers.values())

    def schema(self, keys: tuple[str, ...], style: Style) -> EntrySchema:
        schema: EntrySchema | None = self._schemas.get((keys, style))
        if schema is None:
            schema = self._make_schema(keys, style)
            self._schemas.keep((keys, style), schema, sum(map(len, keys)))
        return schema

    def _make_schema(self, keys: tuple[str, ...], style: Style) -> EntrySchema:
        key_words = [self.read_key(key)[0] for key in keys]
        phrases = [" ".join(each) for each in key_words]
        possible = (t for t in self.trainers.values() if style != "line" or not t.in_dicts)
        trainer = next(
            (t for t in possible if any(_has(m, phrases) for m in t.signature_keys)), None
        )
        roles = self._roles(keys, trainer)
        roles = apply_context(roles, key_words, style, self.key_rules, self._mapped.values())
        if closing := self.is_closing(keys):  # Its loss and speeds are means over the whole run.
            roles = {at: it for at, it in roles.items() if it.role not in _WHOLE_RUN}
        best = best_positions(roles)
        meanings = [*roles.items(), *self._stand_in_loss(roles, best)]
        stepped = "step" in best
        loose = style == "line" and not stepped
        asked_for = [(at, self._raw[w]) for at, w in enumerate(key_words) if w in self._raw]
        candidates = [
            Candidate(at, it.scale, self._match(keys[at], it, loose))
            for at, it in sorted(meanings, key=lambda item: (item[1].rank, item[0]))
            if it.role in SIGNALS
        ] + [Candidate(at, 1.0, KeyMatch(raw, keys[at], 0, loose)) for at, raw in asked_for]
        first = {each.match.signal: each for each in reversed(candidates)}
        slots = {role: Slot(role, at, roles[at].scale) for role, at in best.items()}
        slots |= {role: Slot(role, each.position, each.scale) for role, each in first.items()}
        vague = style != "bar" and stepped and roles[best["step"]].rank // TIER * TIER > VAGUE_STEP
        return EntrySchema(
            keys=keys,
            digest=zlib.crc32("\n".join(keys).encode(errors="replace")),
            style=style,
            slots=tuple(slots.values()),
            candidates=tuple(candidates),
            matches=tuple(first[role].match for role in slots if role in first),
            names={role: keys[slot.position] for role, slot in slots.items()},
            kind=_entry_kind(slots.keys(), style),
            counter=phrases[best["step"]] if stepped else None,
            repeats=style == "data" or vague,
            reinforcement=is_reinforcement(roles, key_words, self.key_rules),
            episodic=is_episodic(best, key_words),
            paced="time" in best or "mean_speed" in best,
            has_placeholders="loss_scale" in best or "loss" in best,
            closing=closing,
            trainer=trainer,
        )

    def _stand_in_loss(self, roles: Roles, best: dict[str, int]) -> list[tuple[int, KeyRole]]:
        """A value loss is the loss too, unless the entry has a whole or a policy loss."""
        if "value_loss" not in best or "loss" in self._mapped.values():
            return []
        rank, at = VALUE_AS_LOSS * TIER, best["value_loss"]
        if any(it.role == "loss" and (it.policy or it.rank < rank) for it in roles.values()):
            return []
        return [(at, roles[at]._replace(role="loss", rank=rank, policy=True))]

    def _roles(self, keys: tuple[str, ...], trainer: Trainer | None) -> Roles:
        """A trainer's own meaning of a key beats the usual one, and the user's beats both."""
        roles = {}
        for at, key in enumerate(keys):
            key_words, key_role = self.read_key(key)
            if trainer and key_words not in self._mapped:
                own = trainer.keys.get(" ".join(key_words), key_role)
                key_role = key_role if own and own.role in self._mapped.values() else own
            if key_role:
                roles[at] = key_role
        return roles

    def _match(self, key: str, it: KeyRole, loose: bool) -> KeyMatch:
        total = it.role == "loss" and not self.key_rules.totals.isdisjoint(self.read_key(key)[0])
        tier = it.rank // TIER
        return KeyMatch(it.role, key, tier, loose, it.smoothed, policy=it.policy, total=total)


def _entry_kind(roles: Iterable[str], style: Style) -> EntryKind:
    signals = {role for role in roles if role in SIGNALS and not SIGNALS[role].auxiliary}
    stepped = "step" in roles
    if not signals.isdisjoint(("loss", "reward")):
        if style == "bar":
            return EntryKind.BAR
        if stepped:
            return EntryKind.STEPPED
        return EntryKind.LOOSE if style == "line" else EntryKind.GROUP
    if signals - {"response_length", "loss_scale"}:
        return EntryKind.SIDE_STEP if stepped else EntryKind.SIDE_VALUE
    return EntryKind.COUNTER if stepped else EntryKind.NONE
