"""Puts what was counted beside what the reader chose, the most relevant first."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from monitor.core.formatting import printable
from monitor.core.redaction import HIDDEN, excerpt, redact
from monitor.core.signals import SIGNALS
from monitor.parse.explanation import patterns
from monitor.parse.explanation.keys import NEAR, RIVAL, UNKNOWN, KeyJudge, KeyUse
from monitor.parse.explanation.result import (
    FileExplanation,
    KeyExplanation,
    KindExplanation,
    Outcome,
    Overrule,
    RunExplanation,
    StreamExplanation,
)
from monitor.parse.explanation.tally import FileTally, Key, LineKind
from monitor.parse.keys.schema import COUNTER, LOOSE
from monitor.parse.reader import Reader
from monitor.parse.steps.stream import Stream

_KINDS = {"taken": 8, "unused": 4, "refused": 8}
_STREAMS, _KEYS, _OVERRULES, _LONGEST_KEY = 5, 60, 4, 100
_RARE_KINDS, _RARE_KEYS = 4, 6
#: A kind of line or a key that came less often than this is worth no line of config.
_REGULAR = 3
_OF_TRAINING = re.compile(rb"loss|reward|grad|entropy|(?<![a-z])kl(?![a-z])", re.IGNORECASE)
_STEPS_FROM = {
    "[progress bar]": "progress bar",
    "[lines]": "lines with no step",
    "[dicts]": "entries with no step",
}

KeyUses = list[tuple[Key, KeyUse]]


class Explainer:
    """Make it before the reader is fed, and ask it afterwards."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._tallies: defaultdict[str, FileTally] = defaultdict(FileTally)
        reader.observers = self._tallies.__getitem__

    def explain(self, run: str, config_path: str) -> RunExplanation:
        sources = self._reader.signal_sources
        return RunExplanation(
            printable(run),
            printable(config_path),
            self._reader.records,
            {s: _safe(sources[s].series.match.key) for s in SIGNALS if s in sources},
            [self._file(path, tally) for path, tally in self._tallies.items()],
        )

    def _file(self, path: str, tally: FileTally) -> FileExplanation:
        reader = self._reader
        judge = KeyJudge(tally, reader)
        uses = [(key, judge.judge(key)) for key in tally.keys.values()]
        uses.sort(key=_key_order)
        feeding = {key.name: use.feeds for key, use in uses if use.feeds}
        kinds, others = self._kinds(tally, feeding)
        streams = [it for it in tally.streams.values() if it.all_rows and it.id.name != "[other]"]
        streams.sort(key=lambda it: (it is not reader.main_stream, -it.kind, -it.all_rows))
        regular = sum(not _key_order(each)[0] for each in uses)
        shown = min(regular + _RARE_KEYS, _KEYS)
        return FileExplanation(
            printable(path),
            [explained for _, explained in kinds],
            dict(others.most_common()),
            [self._stream(stream) for stream in streams[:_STREAMS]],
            len(streams[_STREAMS:]),
            [_key(key, use) for key, use in uses[:shown]],
            len(uses[shown:]),
            [*self._signals(uses)][:_OVERRULES] + [*self._patterns(kinds)][:_OVERRULES],
        )

    def _kinds(
        self, tally: FileTally, feeding: dict[str, tuple[str, ...]]
    ) -> tuple[list[tuple[LineKind, KindExplanation]], Counter[str]]:
        listed: dict[str, list[tuple[LineKind, KindExplanation]]] = {each: [] for each in _KINDS}
        others = tally.others.copy()
        for kind in sorted(tally.kinds.values(), key=_kind_order):
            verdict, reason = self._verdict(kind, feeding)
            is_rare = kind.count < _REGULAR and verdict != "taken"
            if len(listed[verdict]) < (_RARE_KINDS if is_rare else _KINDS[verdict]):
                example = excerpt(kind.first.decode(errors="replace"))
                template = patterns.NUMBER.sub("#", example)
                explained = KindExplanation(kind.count, verdict, reason, template, example)
                listed[verdict].append((kind, explained))
            else:
                others[kind.reason] += kind.count
        return [each for group in listed.values() for each in group], others

    def _verdict(self, kind: LineKind, feeding: dict[str, tuple[str, ...]]) -> tuple[Outcome, str]:
        if (schema := kind.schema) is None:
            return "taken" if kind.is_useful else "refused", kind.reason
        main, sources = self._reader.main_stream, self._reader.signal_sources
        keys = [*(each.match.key for each in schema.candidates), *schema.names.values()]
        gives = [signal for key in keys for signal in feeding.get(key, ())]
        if kind.count < _REGULAR:  # A stray line may have the same key.
            gives = [signal for signal in gives if sources[signal].stream is kind.stream]
        if main and kind.stream and kind.stream.id[:3] == main.id[:3]:  # Whatever its rank.
            gives.insert(0, "steps")
        if gives:
            return "taken", f"gives {', '.join(dict.fromkeys(gives))}"
        if schema.closing:
            return "taken", "the summary of a finished run"
        if main and "epoch" in schema.names and schema.names.keys() <= {"epoch", "epochs"}:
            return "taken", "tells an epoch"
        if schema.candidates:
            return "unused", "its keys were passed over, as told below"
        if places := [_safe(key) for key in schema.names.values()]:
            return "unused", f"has {', '.join(places)}, but no key of a signal"
        return "unused", "no key of a signal"

    def _stream(self, stream: Stream) -> StreamExplanation:
        main, id = self._reader.main_stream, stream.id
        name = _STEPS_FROM.get(id.name, id.name)
        name += f" of {tag}" if (tag := id.tag.rstrip("?")) else ""
        name += "" if id.rank is None else f", rank {id.rank}"
        if stream is main:
            reason = "counts the run's steps"
        elif stream.kind <= COUNTER:
            reason = "has no signal"
        elif main and id.rank != main.id.rank:
            reason = "is of another rank"
        elif main and id.source != main.id.source:
            reason = "another file counts the steps"
        elif stream.kind < LOOSE:
            reason = "has no loss or reward"
        else:
            reason = "is outranked by the one that counts the steps"
        return StreamExplanation(_safe(name), stream.all_rows, stream.step, stream is main, reason)

    def _signals(self, uses: KeyUses) -> Iterator[Overrule]:
        """One for each signal that has a rival, and guesses where there is no loss or reward."""
        sources, main = self._reader.signal_sources, self._reader.main_stream
        usable = [it for it in uses if it[0].count >= _REGULAR and _is_safe(it[0].name)]
        steps = [k for k, use in usable if use.relevance >= NEAR and k.is_like_a_step]
        is_counted = main is None or main.id.name in ("[lines]", "[dicts]")
        has_key = any("step" in key.roles for key, _ in uses)
        step = {"step": steps[0].name} if steps and is_counted and not has_key else {}
        is_blind = sources.keys().isdisjoint(("loss", "reward"))
        if step and not is_blind:
            yield _mapping(step, f"takes the steps from {step['step']}")
        proposed = {""}
        for key, use in usable:
            signal = use.could_feed
            guess = is_blind and use.relevance == UNKNOWN and not key.is_whole
            if guess and key.rises + key.falls:
                yield _mapping({"loss": key.name} | step, f"if {key.name} is the loss")
            elif signal not in proposed and (use.relevance == RIVAL or signal not in sources):
                proposed.add(signal)
                effect = f"takes {signal} from {key.name}"
                yield _mapping((step if is_blind else {}) | {signal: key.name}, effect)

    def _patterns(self, kinds: list[tuple[LineKind, KindExplanation]]) -> Iterator[Overrule]:
        is_blind = self._reader.signal_sources.keys().isdisjoint(("loss", "reward"))
        for kind, explained in kinds:
            if explained.verdict != "refused" or not kind.can_match or kind.count < _REGULAR:
                continue
            first, last = (each.decode(errors="replace") for each in (kind.first, kind.last))
            if (is_blind or _OF_TRAINING.search(kind.first)) and (
                found := patterns.propose(first, last, self._reader.config)
            ):
                quoted = found[0].replace("'", "''")
                taken = ", ".join(f"{name} {value}" for name, value in found[1].items())
                yield Overrule(f"patterns: ['{quoted}']", f"reads {taken} in: {explained.example}")


def _kind_order(kind: LineKind) -> tuple[bool, int]:
    """Regular lines that speak of training come first."""
    speaks = bool(kind.schema.candidates if kind.schema else _OF_TRAINING.search(kind.first))
    return not (speaks and kind.count >= _REGULAR), -kind.count - speaks


def _key_order(item: tuple[Key, KeyUse]) -> tuple[bool, int, int]:
    key, use = item
    return key.count < _REGULAR and use.relevance > RIVAL, use.relevance, -key.count


def _key(key: Key, use: KeyUse) -> KeyExplanation:
    last = key.last if math.isfinite(key.last) else str(key.last)
    shown = HIDDEN if HIDDEN in redact(f"{key.name}={key.last:.15g}") else last
    reason = redact(use.reason)
    return KeyExplanation(_safe(key.name), key.count, shown, list(use.feeds), reason)


def _mapping(signals: dict[str, str], effect: str) -> Overrule:
    pairs = (f"{name}: {json.dumps(key, ensure_ascii=False)}" for name, key in signals.items())
    return Overrule(f"signals: {{{', '.join(pairs)}}}", effect)


def _safe(key: str) -> str:
    return redact(key)[:_LONGEST_KEY]


def _is_safe(key: str) -> bool:
    return _safe(key) == key and key.isprintable()
