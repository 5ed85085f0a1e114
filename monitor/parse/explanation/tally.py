"""Counts the kinds of line, the keys and the streams of one file while it is read."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from monitor.core.events import Event
from monitor.parse.entry import Entry
from monitor.parse.formats.text.refusals import NO_NUMBERS
from monitor.parse.keys.schema import EntrySchema
from monitor.parse.steps.stream import Stream, StreamId

_MOST_KINDS, _MOST_KEYS, _MOST_STREAMS, _LONGEST_LINE = 4096, 4096, 4096, 2000
#: Padding, signs, and the filling of a progress bar do not make another kind of line.
_FILLING = bytes(range(0x80, 0x100)) + b" \t\r=>.-~"
_CAPITAL = re.compile(r"(?<=.)(?=[A-Z])")


@dataclass(slots=True)
class LineKind:
    reason: str
    first: str
    last: str
    is_useful: bool = False
    schema: EntrySchema | None = None  #: If such lines gave entries.
    stream: Stream | None = None
    count: int = 0
    can_match: bool = False  #: Such lines gave nothing, and `patterns:` are tried on them.


@dataclass(slots=True)
class Key:
    name: str
    last: float
    count: int = 0
    roles: dict[str, None] = field(default_factory=dict)  #: That it has had in any entry.
    rises: int = 0
    falls: int = 0
    is_whole: bool = True

    def add(self, value: float) -> None:
        self.count += 1
        self.rises += value > self.last
        self.falls += value < self.last
        self.is_whole &= float(value).is_integer()
        self.last = value

    @property
    def is_like_a_step(self) -> bool:
        return self.is_whole and self.rises > max(10 * self.falls, self.count / 2)


class FileTally:
    """The `Observer` of one file. When it is full, the rarer half of the kinds is summed up."""

    def __init__(self) -> None:
        self.kinds: dict[Hashable, LineKind] = {}
        self.others: Counter[str] = Counter()  #: By reason.
        self.keys: dict[str, Key] = {}
        self.streams: dict[StreamId, Stream] = {}
        self._line = ""
        self._given = 0  # Entries and events.

    def lines(
        self, lines: Iterable[tuple[bytes, bytes]], verdict: Callable[[bytes], tuple[bool, str]]
    ) -> Iterator[tuple[bytes, bytes]]:
        for masked_line, raw in lines:
            self._line, given = raw[:_LONGEST_LINE].decode(errors="replace"), self._given
            yield masked_line, raw
            if self._given == given and raw.strip():
                is_useful, reason = verdict(masked_line)
                if reason == NO_NUMBERS:
                    self.others[reason] += 1
                else:
                    form = masked_line[:_LONGEST_LINE].translate(None, _FILLING)
                    id = reason if is_useful else (reason, form)
                    self._count(id, reason, self._line, is_useful).can_match = True
        self._line = ""

    def entry(self, entry: Entry, stream: Stream | None) -> None:
        self._given += 1
        schema = entry.schema
        text = entry.text or self._line or _spelled(entry)
        if stream is None:
            why = (
                "a bar at its start, or of another loop"
                if schema.style == "bar"
                else "a copy of a step that has passed"
            )
            self._count((why, schema.digest), why, text, False)
            return
        if len(self.streams) < _MOST_STREAMS:
            self.streams[stream.id] = stream
        if schema.style == "scalar":
            self._count("scalar", "a value with a tag and a step of its own", text, True)
        else:
            kind = self._count((schema.digest, schema.style), "other values", text, False)
            kind.schema, kind.stream = schema, stream
        self._note_keys(entry)

    def event(self, event: Event, text: str) -> None:
        self._given += 1
        name = _CAPITAL.sub(" ", type(event).__name__).lower()
        self._count(name, f"an event: {name}", text, True)

    def _note_keys(self, entry: Entry) -> None:
        schema, keys = entry.schema, self.keys
        roles = [(it.match.key, it.match.signal) for it in schema.candidates]
        roles += [(name, role) for role, name in schema.names.items()]
        known = dict(roles)
        firsts = dict(zip(reversed(schema.keys), reversed(entry.numbers), strict=True))
        for name in dict.fromkeys(schema.keys):  # A key may come twice.
            # Keys that mean something have room of their own.
            has_room = name in keys or len(keys) < _MOST_KEYS * (1 + (name in known))
            if has_room and (value := firsts[name]) is not None:
                keys.setdefault(name, Key(name, value)).add(value)
        for name, role in roles:
            if name in keys:
                keys[name].roles[role] = None

    def _count(self, id: Hashable, reason: str, text: str, is_useful: bool) -> LineKind:
        text = text[:_LONGEST_LINE]
        if id not in self.kinds and len(self.kinds) >= _MOST_KINDS:
            self._forget_rare()
        kind = self.kinds.setdefault(id, LineKind(reason, text, text, is_useful))
        kind.count += 1
        kind.last = text
        return kind

    def _forget_rare(self) -> None:
        by_worth = sorted(self.kinds.items(), key=lambda it: (it[1].is_useful, it[1].count))
        for id, kind in by_worth[: _MOST_KINDS // 2]:
            del self.kinds[id]
            self.others[kind.reason] += kind.count


def _spelled(entry: Entry) -> str:
    """An entry that was no line of text."""
    pairs = [*zip(entry.schema.keys[:20], entry.numbers, strict=False)]
    pairs += [("step", entry.context["step"])] if entry.context and "step" in entry.context else []
    return ", ".join(f"{key}: {value:.8g}" for key, value in pairs if value is not None)
