"""Gives each entry of one file its stream, and its step by that stream's own count."""

import math
import re

from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry
from monitor.parse.keys.schema import BAR, COUNTER, NONE, SIDE_VALUE, STEPPED, EntrySchema
from monitor.parse.steps import plans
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
        self.values: dict[str, float] | None = None  #: Of its first entry.
        self.schema = 0
        self.kind = NONE
        self.repeated = 0  #: Entries whose keys it already had.
        self.epoch_first = False  #: `3/200` is epoch 3 and step 200, and not step 3 of 200.

    def repeats(self, schema: EntrySchema) -> bool:
        return not self.keys.isdisjoint(schema.matched_keys)

    def add(self, schema: EntrySchema, values: dict[str, float], begins: bool) -> None:
        if begins:
            self.keys, self.values, self.schema = schema.matched_keys, values, schema.digest
            self.kind, self.repeated = schema.kind, 0
            return
        if schema.kind > self.kind:
            self.kind = schema.kind
        self.repeated += self.repeats(schema)
        self.keys |= schema.matched_keys


@stateful
class StepAssigner:
    def __init__(self, source: str, progress: RunProgress, bars: Bars) -> None:
        self._source, self._progress, self._bars = source, progress, bars
        found = _RANK_IN_PATH.search(source)
        self._rank = int(found[found.lastindex or 0]) if found else None
        #: By the stream's name, tag and rank. The least recently used comes first.
        self._rows: dict[tuple[str, str, int | None], _Row] = {}
        self._latest: _Row | None = None  # Of the last entry that moved a count of losses.
        self._headings = Headings()
        self._epochs = plans.Epochs()

    @property
    def streams(self) -> list[Stream]:
        return [row.stream for row in self._rows.values()]

    def place(self, entry: Entry, values: dict[str, float]) -> PlacedEntry | None:
        """None for a copy of a step that has passed, or a bar that is not the training loop's."""
        if "epoch" in values and not math.isfinite(values["epoch"]):
            del values["epoch"]
        if entry.schema.style == "bar":
            return self._place_bar(entry, values)
        if "epoch" in values and self._is_current(entry, values):
            self._epochs.note(values["epoch"], values.get("epochs"))
        rank = whole(values["rank"]) if "rank" in values else self._rank
        if "step" not in values or (step := whole(values["step"])) is None:
            return self._place_stepless(entry, values, rank)
        return self._place_counted(entry, values, rank, step)

    def _is_current(self, entry: Entry, values: dict[str, float]) -> bool:
        """A line that only mentions an earlier epoch, such as the best so far, does not go back."""
        mentions = entry.schema.kind <= COUNTER and not self._progress.may_have_ended
        return not (
            mentions and values["epoch"] < (self._epochs.current or 0) and values["epoch"] > 1
        )

    def _row(self, key: tuple[str, str, int | None], inferred: bool = False) -> _Row:
        row = self._rows.pop(key, None)
        if row is None:
            if len(self._rows) >= _MOST_STREAMS:
                del self._rows[next(iter(self._rows))]
            inference = StepInference(self._bars, self._headings) if inferred else None
            row = _Row(Stream(StreamId(self._source, *key), StepCounter()), inference)
        self._rows[key] = row
        return row

    def _place_counted(
        self, entry: Entry, values: dict[str, float], rank: int | None, step: int
    ) -> PlacedEntry | None:
        schema, ended = entry.schema, self._progress.ended
        name = schema.counter or "step"
        # A line that only mentions a step, as of a checkpoint, does not move the count of losses.
        tag = entry.tag if schema.kind > SIDE_VALUE else f"{entry.tag}?"
        key, latest = (name, tag, rank), self._latest
        if key not in self._rows and latest and _continues(latest, entry, name, step):
            key = latest.stream.id[1:]
        row = self._row(key)
        counter = row.stream.counter
        epoch = None if schema.style == "scalar" else self._epochs.current
        if "total" in values and (total := whole(values["total"])) is not None:
            row.epoch_first |= (
                step == counter.printed and counter.total is not None and total > counter.total
            )
            if row.epoch_first:
                step, epoch, counter.total = total, float(step), None
                values["step"] = values.pop("total")
        move = counter.move(step, epoch, ended)
        if move is LAGS:
            return None
        begins = move is not STAYS
        if begins:
            self._headings.note(counter, entry.line)
            self._latest = row if schema.kind is STEPPED else latest
        elif schema.repeats and values != row.values:
            begins = row.repeats(schema)
        row.add(schema, values, begins)
        # With one row for each epoch, no row differs from the others by beginning one.
        new_epoch = begins and counter.printed <= counter.first and counter.stride > 0
        placed = PlacedEntry(row.stream, entry, values, counter.step, begins, new_epoch)
        if begins:
            self._add_plan(placed, name)
        return placed

    def _add_plan(self, placed: PlacedEntry, name: str) -> None:
        """A total is the end of the run if it is not just the end of an epoch."""
        counter, epochs = placed.stream.counter, self._epochs
        if "total" not in placed.values:
            if epochs.left is not None:
                placed.plan = plans.only_epochs(epochs)
            return
        counter.total = whole(placed.values["total"])
        # A count that has gone on into a second epoch is the whole run's.
        runs_on = name in _RUN_WIDE or (counter.spans_epochs and not counter.wrapped)
        if epochs.is_whole and not runs_on:
            placed.plan, placed.is_last = plans.each_epoch(counter, epochs)
        else:
            placed.plan, placed.is_last = plans.whole_run(counter, counter.at_total())

    def _place_bar(self, entry: Entry, values: dict[str, float]) -> PlacedEntry | None:
        bars, shows_loss = self._bars, entry.schema.kind is BAR
        # Dicts under a bar may give the epoch as a fraction, which says nothing of the bar.
        has_entries = bars.is_proven or self._latest is not None
        epoch = values.get("epoch", None if has_entries else self._epochs.current)
        move = bars.see(self._source, values, epoch, self._progress.ended, shows_loss)
        stream = bars.main
        if move is None or move is LAGS or stream is None or stream.counter.printed < 1:
            return None
        counter, begins = stream.counter, move is not STAYS
        self._progress.may_have_ended |= move is BACK
        if "epoch" in values:
            self._epochs.note(values["epoch"], values.get("epochs"))
        values.pop("rate", None)
        if bars.rate is not None:
            values["rate"] = bars.rate
        new_epoch = begins and counter.printed <= counter.first
        placed = PlacedEntry(stream, entry, values, counter.step, begins, new_epoch)
        if not (begins and "total" in values):
            return placed
        if "epoch" in values or not (self._latest or counter.has_entries):
            self._add_plan(placed, "")
        elif self._epochs.left and not counter.spans_epochs:
            placed.plan, placed.is_last = plans.each_epoch(counter, self._epochs)
        else:
            placed.plan, placed.is_last = plans.whole_run(counter, counter.printed == counter.total)
        return placed

    def _place_stepless(
        self, entry: Entry, values: dict[str, float], rank: int | None
    ) -> PlacedEntry | None:
        schema = entry.schema
        if schema.kind <= COUNTER or schema.counter:  # Or its step is no whole number.
            name = "[dicts]" if schema.kind is STEPPED else "[other]"
        else:
            name = "[lines]" if schema.style == "line" else "[dicts]"
        row = self._row((name, "", rank), inferred=name != "[other]")
        stream, inference = row.stream, row.inference
        if inference is None:
            return PlacedEntry(stream, entry, values, self._progress.step or 0, True)
        # A side value may be printed several times in a step, but not for ever.
        as_telling = schema.kind >= row.kind or row.repeated >= _MOST_REPEATS
        begins = row.values is None or inference.has_new_heading
        begins = begins or (as_telling and row.repeats(schema))
        was_counted = inference.is_counted
        if begins and not inference.advance(self._source, entry, values, self._progress):
            return None
        row.add(schema, values, begins)
        placed = PlacedEntry(stream, entry, values, inference.step, begins)
        placed.renumbers = was_counted and not inference.is_counted
        if begins:
            self._add_inferred_plan(placed, inference)
        return placed

    def _add_inferred_plan(self, placed: PlacedEntry, inference: StepInference) -> None:
        heading, epochs = inference.heading, self._epochs
        if heading and heading.total and epochs.left:
            placed.plan, placed.is_last = plans.each_epoch(heading, epochs)
        elif heading and heading.total:
            placed.plan, placed.is_last = plans.whole_run(heading, heading.at_total())
        elif epochs.left is not None and inference.is_by_epoch:
            placed.plan, placed.is_last = plans.only_epochs(epochs), not epochs.left
        else:
            placed.is_last = inference.bar_is_full


def _continues(latest: _Row, entry: Entry, name: str, step: int) -> bool:
    """Whether a line with a new tag or rank, or cut short, is the next of the lines before it."""
    counter = latest.stream.counter
    same = latest.schema == entry.schema.digest and latest.stream.id.name == name
    keys = {match.key for match in entry.schema.matches if not match.signal.startswith("eval_")}
    same |= latest.stream.id.name != name and len(keys) > 1 and keys <= latest.keys
    return same and counter.printed < step <= counter.printed + 2 * counter.stride
