"""Gives each entry of one file its stream, and its step by that stream's own count."""

import math
import re

from monitor.parse.entry import Entry
from monitor.parse.keys.schema import EntryKind
from monitor.parse.steps import plans
from monitor.parse.steps.bars import Bars
from monitor.parse.steps.counter import Move, StepCounter, whole
from monitor.parse.steps.inference import Headings, StepInference
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.stream import PlacedEntry, Stream, StreamId
from monitor.snapshot import stateful

#: A rank's number in a path: `rank3.log`, `worker-3/`, or torchrun's `attempt_0/3/stdout.log`.
_RANK_IN_PATH = re.compile(
    r"(?<![a-z])(?:rank|worker|gpu|node|proc)[-_.]?(\d{1,6})(?!\d)[^/]*(?:/[^/]*)?$"
    r"|attempt_\d+/(\d{1,6})/[^/]*$",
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
        self.keys: set[str] = set()
        self.values: dict[str, float] | None = None  #: Of its first entry.
        self.schema = 0
        self.kind = EntryKind.NONE
        self.repeated = 0  #: Entries whose keys it already had.
        self.epoch_first = False  #: `3/200` is epoch 3 and step 200, and not step 3 of 200.

    def repeats(self, entry: Entry) -> bool:
        return any(match.key in self.keys for match in entry.schema.matches)

    def add(self, entry: Entry, values: dict[str, float], begins: bool) -> None:
        if begins:
            self.keys, self.values, self.schema = set(), values, entry.schema.digest
            self.kind, self.repeated = entry.schema.kind, 0
        else:
            self.kind = max(self.kind, entry.schema.kind)
            self.repeated += self.repeats(entry)
        self.keys.update(match.key for match in entry.schema.matches)


@stateful
class StepAssigner:
    def __init__(self, source: str, progress: RunProgress, bars: Bars) -> None:
        self._source, self._progress, self._bars = source, progress, bars
        found = _RANK_IN_PATH.search(source)
        self._rank = int(found[1] or found[2]) if found else None
        self._rows: dict[StreamId, _Row] = {}  # The least recently used comes first.
        self._latest: _Row | None = None  # Of the last entry that moved a count of losses.
        self._headings = Headings()
        self._epochs = plans.Epochs()

    @property
    def streams(self) -> list[Stream]:
        return [row.stream for row in self._rows.values()]

    def place(self, entry: Entry, values: dict[str, float]) -> PlacedEntry | None:
        """None for a copy of a step that has passed, or a bar that is not the training loop's."""
        if not math.isfinite(values.get("epoch", 0.0)):
            del values["epoch"]
        if entry.schema.style == "bar":
            return self._place_bar(entry, values)
        if "epoch" in values and self._is_current(entry, values):
            self._epochs.note(values["epoch"], values.get("epochs"))
        rank = whole(values["rank"]) if "rank" in values else self._rank
        step = whole(values.get("step"))
        if step is None:
            return self._place_stepless(entry, values, rank)
        return self._place_counted(entry, values, rank, step)

    def _is_current(self, entry: Entry, values: dict[str, float]) -> bool:
        """A line that only mentions an earlier epoch, such as the best so far, does not go back."""
        mentions = entry.schema.kind <= EntryKind.COUNTER and not self._progress.may_have_ended
        return not (
            mentions and values["epoch"] < (self._epochs.current or 0) and values["epoch"] > 1
        )

    def _row(self, id: StreamId, inferred: bool = False) -> _Row:
        row = self._rows.pop(id, None)
        if row is None:
            if len(self._rows) >= _MOST_STREAMS:
                del self._rows[next(iter(self._rows))]
            inference = StepInference(self._bars, self._headings) if inferred else None
            row = _Row(Stream(id, StepCounter()), inference)
        self._rows[id] = row
        return row

    def _place_counted(
        self, entry: Entry, values: dict[str, float], rank: int | None, step: int
    ) -> PlacedEntry | None:
        schema, ended = entry.schema, self._progress.ended
        name = schema.counter or "step"
        # A line that only mentions a step, as of a checkpoint, does not move the count of losses.
        tag = entry.tag if schema.kind > EntryKind.SIDE_VALUE else f"{entry.tag}?"
        id, latest = StreamId(self._source, name, tag, rank), self._latest
        if id not in self._rows and latest and _continues(latest, entry, name, step):
            id = latest.stream.id
        row = self._row(id)
        counter = row.stream.counter
        epoch = None if schema.style == "scalar" else self._epochs.current
        if (total := whole(values.get("total"))) is not None:
            row.epoch_first |= (
                step == counter.printed and counter.total is not None and total > counter.total
            )
            if row.epoch_first:
                step, epoch, counter.total = total, float(step), None
                values["step"] = values.pop("total")
        move = counter.move(step, epoch, ended)
        if move is Move.LAGS:
            return None
        begins = move is not Move.STAYS
        if begins:
            self._headings.note(counter, entry.line)
            self._latest = row if schema.kind is EntryKind.STEPPED else latest
        elif schema.repeats and values != row.values:
            begins = row.repeats(entry)
        row.add(entry, values, begins)
        # With one row for each epoch, no row differs from the others by beginning one.
        new_epoch = begins and counter.printed <= counter.first and counter.stride > 0
        placed = PlacedEntry(row.stream, entry, values, counter.step, begins, new_epoch)
        return self._with_plan(placed, name) if begins else placed

    def _with_plan(self, placed: PlacedEntry, name: str) -> PlacedEntry:
        """A total is the end of the run if it is not just the end of an epoch."""
        counter, epochs = placed.stream.counter, self._epochs
        if "total" not in placed.values:
            return (
                placed if epochs.left is None else placed._replace(plan=plans.only_epochs(epochs))
            )
        counter.total = whole(placed.values["total"])
        # A count that has gone on into a second epoch is the whole run's.
        runs_on = name in _RUN_WIDE or (counter.spans_epochs and not counter.wrapped)
        if epochs.is_whole and not runs_on:
            plan, is_last = plans.each_epoch(counter, epochs)
        else:
            plan, is_last = plans.whole_run(counter, counter.at_total())
        return placed._replace(plan=plan, is_last=is_last)

    def _place_bar(self, entry: Entry, values: dict[str, float]) -> PlacedEntry | None:
        bars, shows_loss = self._bars, entry.schema.kind is EntryKind.BAR
        # Dicts under a bar may give the epoch as a fraction, which says nothing of the bar.
        epoch = values.get(
            "epoch", None if bars.is_proven or self._latest else self._epochs.current
        )
        move = bars.see(self._source, values, epoch, self._progress.ended, shows_loss)
        stream = bars.main
        if move is None or move is Move.LAGS or stream is None or stream.counter.printed < 1:
            return None
        counter, begins = stream.counter, move is not Move.STAYS
        self._progress.may_have_ended |= move is Move.BACK
        if "epoch" in values:
            self._epochs.note(values["epoch"], values.get("epochs"))
        values.pop("rate", None)
        if bars.rate is not None:
            values["rate"] = bars.rate
        new_epoch = begins and counter.printed <= counter.first
        placed = PlacedEntry(stream, entry, values, counter.step, begins, new_epoch)
        if not (begins and "total" in values):
            return placed
        if (bars.is_proven or self._latest) and "epoch" not in values:
            plan, is_last = plans.whole_run(counter, counter.printed == counter.total)
            if self._epochs.left and not counter.spans_epochs:
                plan, is_last = plans.each_epoch(counter, self._epochs)
            return placed._replace(plan=plan, is_last=is_last)
        return self._with_plan(placed, "")

    def _place_stepless(
        self, entry: Entry, values: dict[str, float], rank: int | None
    ) -> PlacedEntry | None:
        schema = entry.schema
        if schema.kind <= EntryKind.COUNTER or schema.counter:  # Or its step is no whole number.
            name = "[dicts]" if schema.kind is EntryKind.STEPPED else "[other]"
        else:
            name = "[lines]" if schema.style == "line" else "[dicts]"
        row = self._row(StreamId(self._source, name, "", rank), inferred=name != "[other]")
        stream, inference = row.stream, row.inference
        if inference is None:
            return PlacedEntry(stream, entry, values, self._progress.step or 0, begins_row=True)
        # A side value may be printed several times in a step, but not for ever.
        as_telling = schema.kind >= row.kind or row.repeated >= _MOST_REPEATS
        begins = row.values is None or inference.has_new_heading
        begins = begins or (as_telling and row.repeats(entry))
        was_counted = inference.is_counted
        if begins and not inference.advance(self._source, entry, values, self._progress):
            return None
        row.add(entry, values, begins)
        placed = PlacedEntry(stream, entry, values, inference.step, begins)
        if was_counted and not inference.is_counted:
            placed = placed._replace(renumbers=True)
        if not begins:
            return placed
        if (heading := inference.heading) and heading.total:
            plan, is_last = plans.whole_run(heading, heading.at_total())
            if self._epochs.left:
                plan, is_last = plans.each_epoch(heading, self._epochs)
            return placed._replace(plan=plan, is_last=is_last)
        if inference.is_by_epoch and self._epochs.left is not None:
            left = self._epochs.left
            return placed._replace(plan=plans.only_epochs(self._epochs), is_last=not left)
        return placed._replace(is_last=inference.bar_is_full)


def _continues(latest: _Row, entry: Entry, name: str, step: int) -> bool:
    """Whether a line with a new tag or rank, or cut short, is the next of the lines before it."""
    counter = latest.stream.counter
    same = latest.schema == entry.schema.digest and latest.stream.id.name == name
    keys = {match.key for match in entry.schema.matches if not match.signal.startswith("eval_")}
    same |= latest.stream.id.name != name and len(keys) > 1 and keys <= latest.keys
    return same and counter.printed < step <= counter.printed + 2 * counter.stride
