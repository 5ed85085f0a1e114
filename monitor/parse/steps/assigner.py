"""Gives each entry of one file its stream, and its step by that stream's own count."""

import math
import re
from collections.abc import Sequence

from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry
from monitor.parse.keys.schema import BAR, COUNTER, NONE, SIDE_VALUE, STEPPED, EntrySchema
from monitor.parse.steps import lengths
from monitor.parse.steps.bars import Bars
from monitor.parse.steps.counter import BACK, LAGS, STAYS, StepCounter, whole
from monitor.parse.steps.inference import Headings, StepInference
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


@stateful
class _Row:
    """What is known of a stream's latest row, before the recorder has it."""

    def __init__(self, stream: Stream, inference: StepInference | None) -> None:
        self.stream, self.inference = stream, inference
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
            return
        self.kind = max(self.kind, schema.kind)
        self.repeated += self.repeats(schema)
        self.keys |= schema.matched_keys


@stateful
class StepAssigner:
    def __init__(self, source: str, progress: RunProgress, bars: Bars) -> None:
        self._source, self._progress, self._bars = source, progress, bars
        found = _RANK_IN_PATH.search(source)
        self._rank = int(found[found.lastindex or 0]) if found else None
        #: By the stream's name, tag and rank.
        self._rows: dict[tuple[str, str, int | None], _Row] = {}
        self._latest: _Row | None = None  # Of the last entry that moved a count of losses.
        self._headings = Headings()
        self._epochs = lengths.Epochs()

    @property
    def streams(self) -> list[Stream]:
        return [row.stream for row in self._rows.values()]

    def place(self, entry: Entry, places: dict[str, float]) -> PlacedEntry | None:
        """None for a copy of a step that has passed, or a bar that is not the training loop's."""
        style, epoch = entry.schema.style, places.get("epoch")
        if epoch is not None and not math.isfinite(epoch):
            del places["epoch"]
        elif epoch is not None and style != "bar" and self._is_current(entry, epoch):
            self._epochs.note(epoch, places.get("epochs"))
        if style == "bar":
            return self._place_bar(entry, places)
        rank = whole(places["rank"]) if "rank" in places else self._rank
        if (step := whole(places.get("step"))) is None:
            return self._place_stepless(entry, places, rank)
        return self._place_counted(entry, places, rank, step)

    def _is_current(self, entry: Entry, epoch: float) -> bool:
        """A line that only mentions an earlier epoch, such as the best so far, does not go back."""
        mentions = entry.schema.kind <= COUNTER and not self._progress.may_have_ended
        return not (mentions and 1 < epoch < (self._epochs.current or 0))

    def _new_row(self, key: tuple[str, str, int | None], inferred: bool = False) -> _Row:
        if len(self._rows) >= _MOST_STREAMS:
            busiest = sorted(self._rows.items(), key=lambda each: -each[1].stream.all_rows)
            self._rows = dict(busiest[: _MOST_STREAMS // 2])
        inference = StepInference(self._bars, self._headings) if inferred else None
        row = self._rows[key] = _Row(Stream(StreamId(self._source, *key), StepCounter()), inference)
        return row

    def _place_counted(
        self, entry: Entry, places: dict[str, float], rank: int | None, step: int
    ) -> PlacedEntry | None:
        schema, ended = entry.schema, self._progress.ended
        name = schema.counter or "step"
        # A line that only mentions a step, as of a checkpoint, does not move the count of losses.
        tag = entry.tag if schema.kind > SIDE_VALUE else f"{entry.tag}?"
        row, latest = self._rows.get((name, tag, rank)), self._latest
        if row is None:
            continues = latest and _continues(latest, entry, name, step)
            row = latest if latest and continues else self._new_row((name, tag, rank))
        counter = row.stream.counter
        epoch = None if schema.style == "scalar" else self._epochs.current
        if "total" in places and (total := whole(places["total"])) is not None:
            row.epoch_first |= (
                step == counter.printed and counter.total is not None and total > counter.total
            )
            if row.epoch_first:
                step, epoch, counter.total = total, float(step), None
                places["step"] = places.pop("total")
        move = counter.move(step, epoch, ended)
        if move is LAGS:
            return None
        begins = move is not STAYS
        if begins:
            self._headings.note(counter, entry.line)
            self._latest = row if schema.kind is STEPPED else latest
        elif (schema.repeats or "rounded" in places) and entry.numbers != row.numbers:
            begins = row.repeats(schema)
        row.add(entry, begins)
        # With one row for each epoch, no row differs from the others by beginning one.
        new_epoch = begins and counter.printed <= counter.first and counter.stride > 0
        placed = PlacedEntry(row.stream, entry, places, counter.step, begins, new_epoch)
        if begins and ("total" in places or self._epochs.left is not None):
            self._add_length(placed, name)
        return placed

    def _add_length(self, placed: PlacedEntry, name: str) -> None:
        """A total is the end of the run if it is not just the end of an epoch."""
        counter, epochs = placed.stream.counter, self._epochs
        if "total" not in placed.places:
            if epochs.left is not None:
                placed.length = lengths.only_epochs(epochs)
            return
        counter.total = whole(placed.places["total"])
        # A count that has gone on into a second epoch is the whole run's.
        runs_on = name in _RUN_WIDE or (counter.spans_epochs and not counter.wrapped)
        if epochs.is_whole and not runs_on:
            placed.length, placed.is_last = lengths.each_epoch(counter, epochs)
        else:
            placed.length, placed.is_last = lengths.whole_run(counter, counter.at_total())

    def _place_bar(self, entry: Entry, places: dict[str, float]) -> PlacedEntry | None:
        bars, shows_loss = self._bars, entry.schema.kind is BAR
        # Dicts under a bar may give the epoch as a fraction, which says nothing of the bar.
        has_entries = bars.is_proven or self._latest is not None
        epoch = places.get("epoch", None if has_entries else self._epochs.current)
        move = bars.see(self._source, places, epoch, self._progress.ended, shows_loss)
        stream = bars.main
        if move is None or move is LAGS or stream is None or stream.counter.printed < 1:
            return None
        counter, begins = stream.counter, move is not STAYS
        self._progress.may_have_ended |= move is BACK
        if "epoch" in places:
            self._epochs.note(places["epoch"], places.get("epochs"))
        places.pop("rate", None)
        if bars.rate is not None:
            places["rate"] = bars.rate
        new_epoch = begins and counter.printed <= counter.first
        placed = PlacedEntry(stream, entry, places, counter.step, begins, new_epoch)
        if not (begins and "total" in places):
            return placed
        if "epoch" in places or not (self._latest or counter.has_entries):
            self._add_length(placed, "")
        elif self._epochs.left and not counter.spans_epochs:
            placed.length, placed.is_last = lengths.each_epoch(counter, self._epochs)
        else:
            placed.length, placed.is_last = lengths.whole_run(
                counter, counter.printed == counter.total
            )
        return placed

    def _place_stepless(
        self, entry: Entry, places: dict[str, float], rank: int | None
    ) -> PlacedEntry | None:
        schema = entry.schema
        if schema.kind <= COUNTER or schema.counter:  # Or its step is no whole number.
            name = "[dicts]" if schema.kind is STEPPED else "[other]"
        else:
            name = "[lines]" if schema.style == "line" else "[dicts]"
        row = self._rows.get((name, "", rank)) or self._new_row((name, "", rank), name != "[other]")
        stream, inference = row.stream, row.inference
        if inference is None:
            return PlacedEntry(stream, entry, places, self._progress.step or 0, True)
        # A side value may be printed several times in a step, but not for ever.
        as_telling = schema.kind >= row.kind or row.repeated >= _MOST_REPEATS
        begins = row.numbers is None or inference.has_new_heading
        begins = begins or (as_telling and row.repeats(schema))
        was_counted = inference.is_counted
        if begins and not inference.advance(self._source, entry, places, self._progress):
            return None
        row.add(entry, begins)
        placed = PlacedEntry(stream, entry, places, inference.step, begins)
        placed.renumbers = was_counted and not inference.is_counted
        if begins:
            self._add_inferred_length(placed, inference)
        return placed

    def _add_inferred_length(self, placed: PlacedEntry, inference: StepInference) -> None:
        heading, epochs = inference.heading, self._epochs
        if heading and heading.total and epochs.left:
            placed.length, placed.is_last = lengths.each_epoch(heading, epochs)
        elif heading and heading.total:
            placed.length, placed.is_last = lengths.whole_run(heading, heading.at_total())
        elif epochs.left is not None and inference.is_by_epoch:
            placed.length, placed.is_last = lengths.only_epochs(epochs), not epochs.left
        else:
            placed.is_last = inference.bar_is_full


def _continues(latest: _Row, entry: Entry, name: str, step: int) -> bool:
    """Whether a line with a new tag or rank, or cut short, is the next of the lines before it."""
    counter = latest.stream.counter
    same = latest.schema == entry.schema.digest and latest.stream.id.name == name
    keys = {match.key for match in entry.schema.matches if not match.signal.startswith("eval_")}
    same |= latest.stream.id.name != name and len(keys) > 1 and keys <= latest.keys
    return same and counter.printed < step <= counter.printed + 2 * counter.stride
