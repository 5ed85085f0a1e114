"""Everything that we know about reading a run: shipped words, trainers and the user's own keys."""

from __future__ import annotations

import functools
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from monitor.errors import UserError
from monitor.parse.keys.roles import PARTIAL, TIER, KeyRole, KeyRules, words
from monitor.parse.keys.schema import EntryKind, EntrySchema, KeyMatch, Slot, Style
from monitor.parse.trainers import TRAINERS
from monitor.parse.trainers.base import EventPattern, Trainer
from monitor.parse.trainers.common import EVENT_PATTERNS
from monitor.signals import RAW_KEY, SIGNALS

if TYPE_CHECKING:
    from monitor.parse.formats.text.template import LineTemplate

_MAPPABLE = (*SIGNALS, "step", "epoch")
_USER_RANK = -TIER
_VAGUE_STEP = 4 * TIER  # `batch`, `episode` and the like may not be what the entries count.
_CACHED_BYTES = 1 << 20
_EPISODE_WORDS = frozenset({"ep", "episode", "episodic", "eprewmean"})


class Cache(dict[Any, Any]):
    """A dict that empties itself when it has grown too heavy."""

    weight = 0

    def keep(self, key: Any, value: Any, size: int) -> None:
        self.weight += size + 64
        if self.weight > _CACHED_BYTES:
            self.clear()
            self.weight = size
        self[key] = value


@functools.cache
def _glossary() -> KeyRules:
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


def _has(marks: str, keys: Iterable[str]) -> bool:
    return bool(marks) and set(marks.split(", ")).issubset(keys)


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
        self.glossary = _glossary()
        self.patterns = [_compile(pattern) for pattern in patterns]
        self.trainers = {trainer.name: trainer for trainer in trainers}
        self._messages: list[tuple[EventPattern, Trainer | None]] = [
            *((message, trainer) for trainer in trainers for message in trainer.messages),
            *((message, None) for message in EVENT_PATTERNS),
        ]
        self._needles = [message.needle.encode() for message, _ in self._messages]
        self.plans: Cache = Cache()
        self._mapped = {words(key): signal for signal, key in signals.items()}
        self._raw = {words(key): RAW_KEY + key for key in raw_keys}
        self._layouts = Cache()
        self._meanings = Cache()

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

    def plan(self, shape: bytes) -> LineTemplate:
        from monitor.parse.formats.text.template import make_template

        plan: LineTemplate | None = self.plans.get(shape)
        if plan is None:
            plan = make_template(self, shape)
            self.plans.keep(shape, plan, len(shape) + 40 * plan.width * bool(plan.parts))
        return plan

    def messages_in(self, text: str) -> Iterator[tuple[EventPattern, Trainer | None]]:
        """The messages whose needles a line holds, in order."""
        lower = text.encode().lower()
        return itertools.compress(self._messages, map(lower.__contains__, self._needles))

    def read_key(self, key: str) -> tuple[tuple[str, ...], KeyRole | None]:
        """A key's words, and what it means wherever it stands."""
        known: tuple[tuple[str, ...], KeyRole | None] | None = self._meanings.get(key)
        if known is None:
            spelled = words(key)
            meaning = self.glossary.meaning(spelled)
            if spelled in self._mapped:
                role = self._mapped[spelled]
                scale = meaning.scale if meaning and role == "step_time" else 1.0
                meaning = KeyRole(role, _USER_RANK, scale)
            elif meaning and meaning.role in self._mapped.values():
                meaning = None  # The user's key is the only one, even while it is absent.
            known = spelled, meaning
            self._meanings.keep(key, known, len(key))
        return known

    def is_wanted(self, key: str) -> bool:
        """Whether the user named this key."""
        spelled = self.read_key(key)[0]
        return spelled in self._mapped or spelled in self._raw

    def is_closing(self, keys: Iterable[str]) -> bool:
        """Whether an entry with these keys is a trainer's summary of the finished run."""
        phrases = {" ".join(self.read_key(key)[0]) for key in keys}
        return any(_has(trainer.closing, phrases) for trainer in self.trainers.values())

    def layout(self, keys: tuple[str, ...], style: Style) -> EntrySchema:
        layout: EntrySchema | None = self._layouts.get((keys, style))
        if layout is None:
            layout = self._make_layout(keys, style)
            self._layouts.keep((keys, style), layout, sum(map(len, keys)))
        return layout

    def _make_layout(self, keys: tuple[str, ...], style: Style) -> EntrySchema:
        read = [self.read_key(key) for key in keys]
        phrases = [" ".join(spelled) for spelled, _ in read]
        every_word = {word for spelled, _ in read for word in spelled}
        possible = (t for t in self.trainers.values() if style != "line" or not t.in_dicts)
        trainer = next((t for t in possible if any(_has(m, phrases) for m in t.marks)), None)
        best: dict[str, tuple[KeyRole, int]] = {}
        for position, (spelled, meaning) in enumerate(read):
            if trainer and spelled not in self._mapped:
                own = trainer.keys.get(phrases[position], meaning)
                meaning = meaning if own and own.role in self._mapped.values() else own
            if meaning and (meaning.role not in best or meaning.rank < best[meaning.role][0].rank):
                best[meaning.role] = meaning, position
            if spelled in self._raw:
                best.setdefault(self._raw[spelled], (KeyRole(self._raw[spelled], 0), position))
        self._apply_context(best, [spelled for spelled, _ in read], every_word, style)
        closing = self.is_closing(keys)
        if closing:  # Its loss and its speeds are means over the whole run.
            best = {role: best[role] for role in best.keys() - {"loss", "mean_speed", "time"}}
            best = dict(sorted(best.items()))

        stepped = "step" in best
        loose = style == "line" and not stepped
        return EntrySchema(
            keys=keys,
            digest=zlib.crc32("\n".join(keys).encode(errors="replace")),
            style=style,
            slots=tuple(Slot(role, at, meaning.scale) for role, (meaning, at) in best.items()),
            claims=tuple(
                KeyMatch(role, keys[at], meaning.rank // TIER, loose, meaning.smoothed)
                for role, (meaning, at) in best.items()
                if role in SIGNALS or role.startswith(RAW_KEY)
            ),
            names={role: keys[at] for role, (_, at) in best.items()},
            weight=_weight(best.keys(), style),
            counter=phrases[best["step"][1]] if stepped else None,
            repeats=style == "data"
            or (style != "bar" and stepped and best["step"][0].rank // TIER * TIER > _VAGUE_STEP),
            reinforcement=not every_word.isdisjoint(self.glossary.reinforcement),
            paced="time" in best or "mean_speed" in best,
            has_placeholders="loss_scale" in best or "loss" in best,
            closing=closing,
            trainer=trainer,
        )

    def _apply_context(
        self,
        best: dict[str, tuple[KeyRole, int]],
        keys: list[tuple[str, ...]],
        every_word: set[str],
        style: Style,
    ) -> None:
        """Correct the roles that depend on what else is in the entry."""
        settings = len(every_word & self.glossary.settings)
        # A config names counts too, such as `total_training_steps`, so a vague one is no proof.
        sure = "step" in best and best["step"][0].rank < _VAGUE_STEP
        if not sure and settings >= 2 + ("step" in best):
            best.clear()
        if not best.keys().isdisjoint(("step", "epoch", "loss")):
            for position, key in enumerate(keys):
                meaning = self.glossary.alone.get(key)
                if meaning and meaning.role not in self._mapped.values():
                    best.setdefault(meaning.role, (meaning, position))
        guessed = {role for role, (meaning, _) in best.items() if meaning.rank >= PARTIAL * TIER}
        if "epoch" in best and "step" in guessed:
            del best["step"]
        placed = "step" in best or "epoch" in best
        for role in guessed if style == "line" and not placed else ():
            del best[role]  # In free text, only a key that we know in full is taken at its word.
        # A bare `score` is as often an accuracy or a BLEU as a reward.
        if "reward" in best and keys[best["reward"][1]][-1].startswith("score"):
            rewarded = not every_word.isdisjoint(self.glossary.reinforcement)
            if best["reward"][0].rank != _USER_RANK and not rewarded:
                del best["reward"]
        # An agent that plays episodes has no reference model, so its KL is that of the update.
        if "kl" in best and "reward" in best and best["kl"][0].rank != _USER_RANK:
            episodic = not _EPISODE_WORDS.isdisjoint(keys[best["reward"][1]])
            if episodic and "approx_kl" not in best:
                best["approx_kl"] = best.pop("kl")


def _weight(roles: Iterable[str], style: Style) -> EntryKind:
    signals = {role for role in roles if role in SIGNALS}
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
