"""Puts what was counted beside what the reader chose, the most relevant first."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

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
_OF_TRAINING = re.compile(r"loss|reward|grad|entropy|(?<![a-z])kl(?![a-z])", re.IGNORECASE)
_STEPS_FROM = {
    "[progress bar]": "progress bar",
    "[lines]": "lines with no step",
    "[dicts]": "entries with no step",
}

Kinds = list[tuple[LineKind, KindExplanation]]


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
        judge = KeyJudge(tally, self._reader)
        uses = sorted(((key, judge.judge(key)) for key in tally.keys.values()), key=_key_order)
        feeding = {key.name: use.feeds for key, use in uses if use.feeds}
        kinds, others = self._kinds(tally, feeding)
        streams = [it for it in tally.streams.values() if it.all_rows and it.id.name != "[other]"]
        streams.sort(key=lambda it: (it is not self._reader.main_stream, -it.kind, -it.all_rows))
        regular = sum(not _key_order(each)[0] for each in uses)
        shown = min(regular + _RARE_KEYS, _KEYS)
        is_blind = self._reader.signal_sources.keys().isdisjoint(("loss", "reward"))
        return FileExplanation(
            printable(path),
            [explained for _, explained in kinds],
            dict(others.most_common()),
            [self._stream(stream) for stream in streams[:_STREAMS]],
            len(streams[_STREAMS:]),
            [_key(key, use) for key, use in uses[:shown]],
            len(uses[shown:]),
            [
                *islice(self._signals(uses, is_blind), _OVERRULES),
                *islice(self._patterns(kinds, is_blind), _OVERRULES),
            ],
        )

    def _kinds(
        self, tally: FileTally, feeding: dict[str, tuple[str, ...]]
    ) -> tuple[Kinds, Counter[str]]:
        listed: dict[str, Kinds] = {each: [] for each in _KINDS}
        others = tally.others.copy()
        for kind in sorted(tally.kinds.values(), key=_kind_order):
            verdict, reason = self._verdict(kind, feeding)
            is_rare = kind.count < _REGULAR and verdict != "taken"
            if len(listed[verdict]) < (_RARE_KINDS if is_rare else _KINDS[verdict]):
                example = excerpt(kind.first)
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
        places = ", ".join(map(_safe, schema.names.values()))
        is_epoch = "epoch" in schema.names and schema.names.keys() <= {"epoch", "epochs"}
        verdicts: list[tuple[object, Outcome, str]] = [
            (gives, "taken", f"gives {', '.join(dict.fromkeys(gives))}"),
            (schema.closing, "taken", "the summary of a finished run"),
            (main and is_epoch, "taken", "tells an epoch"),
            (schema.candidates, "unused", "its keys were passed over, as told below"),
            (places, "unused", f"has {places}, but no key of a signal"),
            (True, "unused", "no key of a signal"),
        ]
        return next((outcome, reason) for applies, outcome, reason in verdicts if applies)

    def _stream(self, stream: Stream) -> StreamExplanation:
        main, id = self._reader.main_stream, stream.id
        name = _STEPS_FROM.get(id.name, id.name)
        name += f" of {tag}" if (tag := id.tag.rstrip("?")) else ""
        name += "" if id.rank is None else f", rank {id.rank}"
        reasons = [
            (stream is main, "counts the run's steps"),
            (stream.kind <= COUNTER, "has no signal"),
            (main and id.rank != main.id.rank, "is of another rank"),
            (main and id.source != main.id.source, "another file counts the steps"),
            (stream.kind < LOOSE, "has no loss or reward"),
            (True, "is outranked by the one that counts the steps"),
        ]
        reason = next(reason for applies, reason in reasons if applies)
        return StreamExplanation(_safe(name), stream.all_rows, stream.step, stream is main, reason)

    def _signals(self, uses: list[tuple[Key, KeyUse]], is_blind: bool) -> Iterator[Overrule]:
        """One for each signal that has a rival, and guesses where there is no loss or reward."""
        sources, main = self._reader.signal_sources, self._reader.main_stream
        usable = [it for it in uses if it[0].count >= _REGULAR and _is_safe(it[0].name)]
        steps = [k for k, use in usable if use.relevance >= NEAR and k.is_like_a_step]
        is_counted = main is None or main.id.name in ("[lines]", "[dicts]")
        has_key = any("step" in key.roles for key, _ in uses)
        step = {"step": steps[0].name} if steps and is_counted and not has_key else {}
        if step and not is_blind:
            yield _mapping(step, f"takes the steps from {step['step']}")
        proposed = {""}
        for key, use in usable:
            signal = use.could_feed
            guess = is_blind and use.relevance == UNKNOWN and not key.is_whole
            if guess and key.rises + key.falls:
                for it in ("reward", "loss") if key.rises > key.falls else ("loss", "reward"):
                    yield _mapping({it: key.name} | step, f"if {key.name} is the {it}")
            elif signal not in proposed and (use.relevance == RIVAL or signal not in sources):
                proposed.add(signal)
                effect = f"takes {signal} from {key.name}"
                yield _mapping((step if is_blind else {}) | {signal: key.name}, effect)

    def _patterns(self, kinds: Kinds, is_blind: bool) -> Iterator[Overrule]:
        for kind, explained in kinds:
            is_refused = explained.verdict == "refused" and kind.can_match
            matters = kind.count >= _REGULAR and (is_blind or _OF_TRAINING.search(kind.first))
            if (
                is_refused
                and matters
                and (found := patterns.propose(kind.first, kind.last, self._reader.config))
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
    return KeyExplanation(_safe(key.name), key.count, shown, list(use.feeds), redact(use.reason))


def _mapping(signals: dict[str, str], effect: str) -> Overrule:
    pairs = (f"{name}: {json.dumps(key, ensure_ascii=False)}" for name, key in signals.items())
    return Overrule(f"signals: {{{', '.join(pairs)}}}", effect)


def _safe(key: str) -> str:
    return redact(key)[:_LONGEST_KEY]


def _is_safe(key: str) -> bool:
    return _safe(key) == key and key.isprintable()
