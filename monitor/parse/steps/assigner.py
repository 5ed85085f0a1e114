"""Gives each entry of one file its stream, and its step by that stream's own count."""

import math
import re
from collections.abc import Sequence

from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry
from monitor.parse.keys.schema import BAR, COUNTER, NONE, SIDE_VALUE, STEPPED, EntrySchema
from monitor.parse.steps.bars import Bars
from monitor.parse.steps.counter import StepCounter, whole
from monitor.parse.steps.inference import StepInference
from monitor.parse.steps.lengths import Epochs
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.stream import PlacedEntry, Stream, StreamId

#: A rank's number in a path: `rank3.log`, `worker-3/`, `attempt_0/3/stdout.log`, `77_3_log.out`.
_RANK_IN_PATH = re.compile(
    r"(?<![a-z])(?:rank|worker|gpu|node|proc)[-_.]?(\d{1,6})(?!\d)[^/]*(?:/[^/]*)?$"
    r"|attempt_\d+/(\d{1,6})/[^/]*$|\d_(\d{1,6})_log\.(?:out|err)$",
    re.IGNORECASE,
)
#: Counts that run through the epochs.
_RUN_WIDE = frozenset({"global step", "global steps", "current steps", "num updates"})
_MOST_STREAMS, _MOST_REPEATS = 4096, 8
#: A count heads a block of values if it stands at most this many lines above them.
_HEADING_REACH = 40
#: Of counts on lines this close together, the first is the heading.
_SAME_HEADING = 3


@stateful
class _Row:
    """What is known of a stream's latest row, before the recorder has it."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.inference: StepInference | None = None  #: If its entries print no step.
        self.keys: frozenset[str] = frozenset()
        self.numbers: Sequence[float | None] | None = None  #: Of its first entry.
        self.schema = 0
        self.kind = NONE
        self.repeated = 0  #: Entries whose keys it already had.
        self.epoch_first = False  #: `3/200` is epoch 3 and step 200, and not step 3 of 200.

    def repeats(self, schema: EntrySchema) -> bool:
        return not self.keys.isdisjoint(schema.matched_keys)

    def add(self, entry: Entry, begins: bool) -> None:
        schema = entry.schema
        if begins:
            self.keys, self.numbers, self.schema = schema.matched_keys, entry.numbers, schema.digest
            self.kind, self.repeated = schema.kind, 0
        else:
            self.kind = max(self.kind, schema.kind)
            self.repeated += self.repeats(schema)
            self.keys |= schema.matched_keys

    def goes_on_with(self, schema: EntrySchema, step: int) -> bool:
        """Whether a line with a new tag or rank, or cut short, is the next after this row."""
        counter = self.stream.counter
        is_same_count = self.stream.id.name == (schema.counter or "step")
        keys = {match.key for match in schema.matches if not match.signal.startswith("eval_")}
        same = (
            self.schema == schema.digest if is_same_count else len(keys) > 1 and keys <= self.keys
        )
        return same and counter.printed < step <= counter.printed + 2 * counter.stride


@stateful
class StepAssigner:
    def __init__(self, source: str, progress: RunProgress, bars: Bars) -> None:
        self._source, self._progress, self._bars = source, progress, bars
        found = _RANK_IN_PATH.search(source)
        self._rank = int(found[found.lastindex or 0]) if found else None
        #: By a stream's name, tag and rank.
        self.rows: dict[tuple[str, str, int | None], _Row] = {}
        self._latest: _Row | None = None  # Of the last entry that moved a count of losses.
        self._heading: StepCounter | None = None  # The count that may head the next values.
        self._heading_line = -_SAME_HEADING
        self._epochs = Epochs()

    def place(self, entry: Entry, places: dict[str, float]) -> PlacedEntry | None:
        """None for a copy of a step that has passed, or a bar that is not the training loop's."""
        schema, epoch = entry.schema, places.get("epoch")
        if epoch is not None and not math.isfinite(epoch):
            del places["epoch"]
        elif epoch is not None and schema.style != "bar":
            # A line that only mentions an earlier epoch, such as the best so far, does not go back.
            mentions = schema.kind <= COUNTER and not self._progress.may_have_ended
            if not (mentions and 1 < epoch < (self._epochs.current or 0)):
                self._epochs.note(epoch, places.get("epochs"))
        if schema.style == "bar":
            return self._place_bar(entry, places)
        rank = whole(places["rank"]) if "rank" in places else self._rank
        if (step := whole(places.get("step"))) is None:
            return self._place_stepless(entry, places, rank)
        return self._place_counted(entry, places, rank, step)

    def _new_row(self, key: tuple[str, str, int | None]) -> _Row:
        if len(self.rows) >= _MOST_STREAMS:
            busiest = sorted(self.rows.items(), key=lambda each: -each[1].stream.all_rows)
            self.rows = dict(busiest[: _MOST_STREAMS // 2])
        return self.rows.setdefault(key, _Row(Stream(StreamId(self._source, *key))))

    def _place_counted(
        self, entry: Entry, places: dict[str, float], rank: int | None, step: int
    ) -> PlacedEntry | None:
        schema, epochs, latest = entry.schema, self._epochs, self._latest
        # A line that only mentions a step, as of a checkpoint, does not move the count of losses.
        tag = entry.tag if schema.kind > SIDE_VALUE else f"{entry.tag}?"
        key = schema.counter or "step", tag, rank
        if (row := self.rows.get(key)) is None:
            row = latest if latest and latest.goes_on_with(schema, step) else self._new_row(key)
        counter = row.stream.counter
        epoch = None if schema.style == "scalar" else epochs.current
        if "total" in places and (total := whole(places["total"])) is not None:
            row.epoch_first |= (
                step == counter.printed and counter.total is not None and total > counter.total
            )
            if row.epoch_first:
                step, epoch, counter.total = total, float(step), None
                places["step"] = places.pop("total")
        move = counter.move(step, epoch, self._progress.ended)
        if move == "lags":
            return None
        begins = move != "stays"
        if begins:
            self._latest = row if schema.kind is STEPPED else latest
            if entry.line is not None and entry.line - self._heading_line >= _SAME_HEADING:
                self._heading, self._heading_line = counter, entry.line
        elif (schema.repeats or "rounded" in places) and entry.numbers != row.numbers:
            begins = row.repeats(schema)
        row.add(entry, begins)
        # With one row for each epoch, no row differs from the others by beginning one.
        new_epoch = begins and counter.printed <= counter.first and counter.stride > 0
        placed = PlacedEntry(row.stream, entry, places, counter.step, begins, new_epoch)
        if begins and "total" in places:
            counter.total = whole(places["total"])
            per_epoch = schema.counter not in _RUN_WIDE and epochs.divide(counter)
            placed.length, placed.is_last = epochs.plan_for(counter, per_epoch, counter.at_total())
        elif begins and epochs.left is not None:
            placed.length = epochs.plan()
        return placed

    def _place_bar(self, entry: Entry, places: dict[str, float]) -> PlacedEntry | None:
        bars, epochs = self._bars, self._epochs
        # Dicts under a bar may give the epoch as a fraction, which says nothing of the bar.
        has_entries = bars.is_proven or self._latest is not None
        epoch = places.get("epoch", None if has_entries else epochs.current)
        move = bars.see(self._source, places, epoch, self._progress.ended, entry.schema.kind is BAR)
        if move in (None, "lags") or bars.main is None or bars.main.counter.printed < 1:
            return None
        counter, begins = bars.main.counter, move != "stays"
        self._progress.may_have_ended |= move == "back"
        if "epoch" in places:
            epochs.note(places["epoch"], places.get("epochs"))
        places.pop("rate", None)
        if bars.rate is not None:
            places["rate"] = bars.rate
        new_epoch = begins and counter.printed <= counter.first
        placed = PlacedEntry(bars.main, entry, places, counter.step, begins, new_epoch)
        if begins and "total" in places:
            per_epoch, full = epochs.divide(counter), counter.at_total()
            if has_entries and "epoch" not in places:
                per_epoch = bool(epochs.left) and not counter.spans_epochs
                full = full if per_epoch else counter.printed == counter.total
            placed.length, placed.is_last = epochs.plan_for(counter, per_epoch, full)
        return placed

    def _place_stepless(
        self, entry: Entry, places: dict[str, float], rank: int | None
    ) -> PlacedEntry | None:
        schema, epochs = entry.schema, self._epochs
        if schema.kind <= COUNTER or schema.counter:  # Or its step is no whole number.
            name = "[dicts]" if schema.kind is STEPPED else "[other]"
        else:
            name = "[lines]" if schema.style == "line" else "[dicts]"
        row = self.rows.get((name, "", rank)) or self._new_row((name, "", rank))
        if name == "[other]":
            return PlacedEntry(row.stream, entry, places, self._progress.step or 0, True)
        inference = row.inference = row.inference or StepInference(self._source, self._bars)
        # A side value may be printed several times in a step, but not for ever.
        as_telling = schema.kind >= row.kind or row.repeated >= _MOST_REPEATS
        begins = (
            row.numbers is None or inference.has_new_heading or (as_telling and row.repeats(schema))
        )
        was_counted = inference.is_counted
        is_near = entry.line is not None and entry.line - self._heading_line <= _HEADING_REACH
        above = self._heading if is_near else None
        if begins and not inference.advance(entry, places, above, self._progress):
            return None
        row.add(entry, begins)
        renumbers = was_counted and not inference.is_counted
        placed = PlacedEntry(row.stream, entry, places, inference.step, begins, renumbers=renumbers)
        if begins:
            placed.length, placed.is_last = inference.plan(epochs)
        return placed
