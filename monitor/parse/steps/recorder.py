"""Turns the entries of all of a run's streams into its records and samples."""

import math
from collections.abc import Sequence
from dataclasses import replace

from monitor.core.events import JobFinished, StepsPlanned
from monitor.core.model import Labels, Sample
from monitor.core.snapshot import stateful
from monitor.parse.entry import LoggedEntry
from monitor.parse.keys.schema import BAR, COUNTER, GROUP, LOOSE, KeyMatch
from monitor.parse.steps import ranking
from monitor.parse.steps.inventory import KeyInventory
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.rank_timers import rank_timers
from monitor.parse.steps.selection import SignalSelector
from monitor.parse.steps.skips import Skips
from monitor.parse.steps.speed import BAR_TIER, Speed, Speedometer
from monitor.parse.steps.stream import PlacedEntry, Slots, Stream

_BAR_RATE = KeyMatch("throughput", "progress bar", BAR_TIER, smoothed=True)
_ANNOUNCED_SCALE = KeyMatch("loss_scale", "overflow message", BAR_TIER)
_SPEEDS = ("step_time", "throughput")

#: The values of the series that are watched beside the signals, by their labels.
_Labelled = dict[Labels, dict[str, float]]


@stateful
class Recorder:
    """Each row of the main stream is a record. Other streams add their values to the open one."""

    def __init__(self, progress: RunProgress) -> None:
        self._progress = progress
        self.selector = SignalSelector(progress)
        self.inventory = KeyInventory(progress, self.selector)
        self.skips = Skips(progress)
        self.main: Stream | None = None
        self._speed = Speedometer()
        self._filled: dict[str, float] = {}  # The signals that the open record has.
        self._has_ranks = False  # Some rank other than the main one has logged.
        self._timers: set[str] = set()
        self._mains = 0  # How often the main stream has changed.

    def go_back(self, main: Stream, line: int | None) -> None:
        """A count with no values, as of a bar, may be any loop's. One lone row was a stray."""
        if main.kind <= COUNTER or (main.rows < 2 and not self._progress.ended):
            self.main = None
            self._progress.recount(0)
            self._progress.plan(StepsPlanned(total=None))
        else:
            self._progress.new_attempt(line)
            self._speed.restart()

    def take(self, placed: PlacedEntry) -> None:
        stream, entry, progress = placed.stream, placed.entry, self._progress
        schema, places = entry.schema, placed.places
        stream.note(schema.kind)
        if placed.begins_row:
            stream.begin_row(placed.step, progress.attempts, progress.may_have_ended, schema)
            if stream is not self.main:
                self._challenge_main(placed)
        opens = placed.begins_row and stream is self.main
        if schema.counts_skips:
            self.skips.read(places, opens, entry)
        if opens:
            if placed.begins_epoch:
                self._speed.restart()
            progress.open_record(placed.step)
        if schema.digest not in self.inventory.listed:
            is_training = bool(progress.records) and (stream is self.main or bool(schema.matches))
            self.inventory.note(schema, is_training and schema.style != "scalar")
        if self.main and (opens or schema.candidates or schema.paced):
            self._record(placed, self.main, opens)
        elif schema.style in ("scalar", "data") and schema.candidates:
            # With no main stream yet, its values are only kept.
            slots = stream.find_slots(entry, self._mains)
            self._store(stream, slots, entry.numbers, placed.step, {})
        if progress.logged is not None:
            self._log(placed, progress.logged)
        is_news = (placed.length and placed.length is not progress.length) or placed.is_last
        if is_news and ranking.speaks_for_run(stream, self.main, progress.stride):
            self._note_length(placed)
        if opens and not placed.is_last and (progress.endings.lengths or "epoch" in places):
            self._check_stated_length(placed)

    def _challenge_main(self, placed: PlacedEntry) -> None:
        """The records that a stream had before it became the main one count too."""
        stream, main, progress = placed.stream, self.main, self._progress
        main_rows = main.all_rows if main else 0
        stream.streak = stream.streak + 1 if stream.streak_since == main_rows else 1
        stream.streak_since = main_rows
        if main and main.id.source != stream.id.source and stream.kind >= GROUP:
            progress.note_step_behind(stream.id.source, placed.step)
        how = ranking.takeover(stream, main, progress.attempts, self.selector.sources)
        if how is None:
            return
        if how == "restarts":
            progress.new_attempt(placed.entry.line)
            if stream.rows > 1:  # Before its first row, its series are of the old attempt.
                stream.carry_into(progress.attempts)
            stream.attempt = progress.attempts
        if how == "continues" and main:
            progress.recount(progress.attempt_records + stream.rows_after(main.step) - 1)
        else:
            progress.recount(stream.rows - 1)
            progress.plan(StepsPlanned(total=None))
        self.main, stream.streak, self._speed = stream, 0, Speedometer()
        self._mains += 1

    def _record(self, placed: PlacedEntry, main: Stream, opens: bool) -> None:
        stream, entry, places, progress = placed.stream, placed.entry, placed.places, self._progress
        schema, rank = entry.schema, stream.id.rank
        if (slots := stream.slots.get((schema.digest, self._mains))) is None:
            slots = stream.find_slots(entry, self._mains)
        # The lines of one file are in order of time, so they share the main stream's steps.
        in_order = (
            stream is main or stream.id.source == main.id.source
        ) and schema.style != "scalar"
        is_main_rank = rank is None or rank == main.id.rank
        step = main.step if in_order and rank == main.id.rank else placed.step
        labelled: _Labelled = {}
        values = self._store(stream, slots, entry.numbers, step, labelled)
        if opens and progress.announced_scale is not None:
            values |= self._store_one(main, _ANNOUNCED_SCALE, progress.announced_scale)
            progress.announced_scale = None
        # Each scalar has a time of its own, which is a better clock than any key.
        is_timed = (
            schema.paced or "stamp" in places or "rate" in places or "step_time" in schema.names
        )
        is_own = is_main_rank and (opens or in_order)
        if is_timed and is_own and (speed := self._work_out(placed, main, opens)):
            values |= self._store_one(main, *speed)
        # A loss in free text, or on a bar that is not the main one, counts once in a record.
        if stream is not main and schema.kind in (LOOSE, BAR):
            values = {name: it for name, it in values.items() if name not in self._filled}
        self._filled = values if opens else self._filled | values
        if "grad_norm" in values and not math.isfinite(values["grad_norm"]):
            self.skips.gradient(values.get("loss", 0.0), entry)
        record, source = progress.records, progress.source
        if values or opens:
            clock = places["stamp"] if "stamp" in places else places.get("time")
            progress.out.append(
                Sample(step, record, entry.line, values, entry.text, (), source, clock)
            )
        if rank is not None:
            self._has_ranks |= not is_main_rank and bool(slots)
            if self._has_ranks and (own := self._of_rank(placed, slots)):
                labelled.setdefault((("rank", str(rank)),), {}).update(own)
        for labels in labelled:
            progress.out.append(
                Sample(step, record, entry.line, labelled[labels], entry.text, labels, source)
            )

    def _store(
        self,
        stream: Stream,
        slots: Slots,
        numbers: Sequence[float | None],
        step: int,
        labelled: _Labelled,
    ) -> dict[str, float]:
        """Add each number that the row does not have yet to its series. Gives the signals' values.

        Other losses, and other ranks' values, are added to `labelled`.
        """
        values = {}
        row, attempt = stream.all_rows, self._progress.attempts
        for position, scale, series in slots:
            number = numbers[position]
            if number is None or series.row == row:
                continue
            if number < 0.0 and self.selector.is_placeholder(series.match.signal, number):
                continue
            if series.attempt != attempt:
                series.begin_attempt(attempt)
            series.steps.append(step)
            series.values.append(number := number * scale)
            series.row = row
            series.count += 1
            if series.count >= series.due:
                self.selector.review(stream, series, self.main)
            if series.feeds:
                values[series.feeds] = number
            elif series.labels:
                labelled.setdefault(series.labels, {})[series.match.signal] = number
        return values

    def _store_one(self, main: Stream, match: KeyMatch, number: float) -> dict[str, float]:
        series = main.series_of(match)
        return self._store(main, ((0, 1.0, series),), (number,), main.step, {}) if series else {}

    def _work_out(self, placed: PlacedEntry, main: Stream, opens: bool) -> Speed:
        """The main stream's speed, where it is no key's value."""
        places, names = placed.places, placed.entry.schema.names
        key = names.get("step_time")
        duration = placed.stream.series.get(("step_time", key)) if key else None
        if duration and duration.accumulates and duration.values:
            places = places | {"time": duration.values[-1]}
            names = names | {"time": duration.match.key}
        elif duration and duration.count and not duration.is_constant:
            return None
        if "rate" in places:
            return (_BAR_RATE, places["rate"]) if opens else None
        by_stamps = opens and "stamp" in places and not self.selector.has_logged_speed
        is_paced = by_stamps or "time" in places or "mean_speed" in places
        return self._speed.read(main.step, names, places, opens) if is_paced else None

    def _of_rank(self, placed: PlacedEntry, slots: Slots) -> dict[str, float]:
        """What shows a slow rank: its speed, though that feeds a signal too, and its timers."""
        speeds = {
            series.feeds: series.values[-1]
            for _, _, series in slots
            if series.feeds in _SPEEDS and series.row == placed.stream.all_rows
        }
        return speeds | rank_timers(placed.entry, self._timers)

    def _log(self, placed: PlacedEntry, logged: list[LoggedEntry]) -> None:
        """The main rank's entries, at the steps that their signals would get."""
        (source, _, _, rank), entry, main = placed.stream.id, placed.entry, self.main
        is_scalar = entry.schema.style == "scalar"
        if is_scalar or (main and rank in (None, main.id.rank)):
            step = main.step if main and source == main.id.source and not is_scalar else placed.step
            logged.append((self._progress.attempts, source, step, entry.schema.keys, entry.numbers))

    def _note_length(self, placed: PlacedEntry) -> None:
        stream, progress, entry = placed.stream, self._progress, placed.entry
        if length := placed.length:
            # A table may count the epochs whose batches a bar counts.
            counter = stream.counter
            in_epochs = counter.wrapped and (progress.step or 0) < counter.step - counter.printed
            other_unit = stream is not self.main and in_epochs
            progress.plan(replace(length, total=None) if other_unit else length)
        if placed.is_last:
            progress.emit(
                JobFinished(reason="the last planned step", line=entry.line, text=entry.text)
            )

    def _check_stated_length(self, placed: PlacedEntry) -> None:
        progress, entry = self._progress, placed.entry
        is_last = progress.endings.is_last(placed.step, progress.stride, placed.places.get("epoch"))
        if is_last and progress.stride and not progress.length.is_short:
            progress.emit(
                JobFinished(
                    reason="the last step by its settings",
                    certain=False,
                    line=entry.line,
                    text=entry.text,
                )
            )
