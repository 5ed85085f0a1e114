"""Turns the entries of all of a run's streams into its records and samples."""

import math
from collections.abc import Sequence
from dataclasses import replace

from monitor.core.events import JobFinished, StepsPlanned
from monitor.core.model import Labels, Sample
from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry, LoggedEntry
from monitor.parse.keys.schema import BAR, GROUP, LOOSE, EntrySchema, KeyMatch
from monitor.parse.steps import ranking
from monitor.parse.steps.inventory import KeyInventory
from monitor.parse.steps.key_series import KeySeries
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.rank_timers import rank_timers
from monitor.parse.steps.ranking import Takeover
from monitor.parse.steps.selection import SignalSelector
from monitor.parse.steps.skips import Skips
from monitor.parse.steps.speed import BAR_TIER, Speedometer
from monitor.parse.steps.stream import PlacedEntry, Plan, Stream

_BAR_RATE = KeyMatch("throughput", "progress bar", BAR_TIER, smoothed=True)
_ANNOUNCED_SCALE = KeyMatch("loss_scale", "overflow message", BAR_TIER)
_SPEEDS = ("step_time", "throughput")
_MOST_PLANS = 16  # For each stream.


@stateful
class Recorder:
    """Each row of the main stream is a record. Other streams add their values to the open one."""

    def __init__(self, progress: RunProgress) -> None:
        self._progress = progress
        self.selector = SignalSelector(progress)
        self.inventory = KeyInventory(progress, self.selector)
        self.skips = Skips(progress)
        self.main: Stream | None = None
        self.logged: list[LoggedEntry] | None = None  #: If a list, each entry is added to it.
        self._speed = Speedometer()
        self._filled: dict[str, float] = {}  # The signals that the open record has.
        self._has_ranks = False  # Some rank other than the main one has logged.
        self._timers: set[str] = set()
        self._mains = 0  # How often the main stream has changed.

    def new_attempt(self, line: int | None) -> None:
        self._progress.new_attempt(line)
        self._speed.restart()

    def forget_main(self) -> None:
        """What was counted so far turned out not to be the training steps."""
        self.main = None
        self._progress.recount(0)
        self._progress.plan(StepsPlanned(total=None))

    def has_no_use_for(self, schema: EntrySchema) -> bool:
        """Whether its entries feed nothing, place nothing and are not drawn."""
        return schema.is_idle and self.logged is None and self.inventory.is_settled(schema)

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
            self.skips.read(places, opens, entry.line, entry.text)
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
            self._record(placed, None, False)
        if self.logged is not None:
            self._log(placed, self.logged)
        if (placed.length and placed.length is not progress.length) or placed.is_last:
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
        if how is Takeover.RESTARTS:
            progress.new_attempt(placed.entry.line)
            if stream.rows > 1:  # Before its first row, its series are of the old attempt.
                stream.carry_into(progress.attempts)
            stream.attempt = progress.attempts
        if how is Takeover.CONTINUES and main:
            progress.recount(progress.attempt_records + stream.rows_after(main.step) - 1)
        else:
            progress.recount(stream.rows - 1)
            progress.plan(StepsPlanned(total=None))
        self.main, stream.streak, self._speed = stream, 0, Speedometer()
        self._mains += 1

    def _plan(self, stream: Stream, entry: Entry) -> Plan:
        """Each of its keys is reviewed at its next value."""
        if stream.planned_for != self._mains or len(stream.plans) >= _MOST_PLANS:
            stream.plans, stream.planned_for = {}, self._mains
        main, rank, schema = self.main or stream, stream.id.rank, entry.schema
        slots = tuple(
            (position, series.scale_for(entry.numbers[position], scale), series)
            for position, scale, match in schema.candidates
            if (series := stream.series_of(match))
        )
        for _, _, series in slots:
            series.due = 0
        # The lines of one file are in order of time, so they share the main stream's steps.
        in_order = stream.id.source == main.id.source and schema.style != "scalar"
        plan = stream.plans[schema.digest] = Plan(
            slots,
            in_order,
            is_main_rank=rank is None or rank == main.id.rank,
            # A loss in free text, or on a bar that is not the main one, counts once in a record.
            counts_once=stream is not main and schema.kind in (LOOSE, BAR),
            duration=next((it for _, _, it in slots if it.match.signal == "step_time"), None),
        )
        return plan

    def _record(self, placed: PlacedEntry, main: Stream | None, opens: bool) -> None:
        """Run the entry's plan. With no `main` stream yet, its values are only kept."""
        stream, entry, progress = placed.stream, placed.entry, self._progress
        plan = stream.plans.get(entry.schema.digest)
        if plan is None or stream.planned_for != self._mains:
            plan = self._plan(stream, entry)
        slots, in_order, is_main_rank, counts_once, _ = plan
        step = main.step if main and in_order and stream.id.rank == main.id.rank else placed.step
        values: dict[str, float] = {}
        watched: list[KeySeries] = []
        self._store(stream, slots, entry.numbers, step, values, watched)
        if main is None:
            return
        # Each scalar has a time of its own, which is a better clock than any key.
        if is_main_rank and (opens or in_order):
            self._work_out(placed, plan.duration, opens, values)
        if opens:
            self._filled = {}
        elif counts_once:
            values = {name: it for name, it in values.items() if name not in self._filled}
        self._filled |= values
        if "grad_norm" in values and not math.isfinite(values["grad_norm"]):
            self.skips.gradient(values.get("loss", 0.0), entry.line, entry.text)
        if values or opens:
            places = placed.places
            clock = places["stamp"] if "stamp" in places else places.get("time")
            progress.out.append(
                Sample(
                    step,
                    progress.records,
                    entry.line,
                    values,
                    entry.text,
                    (),
                    progress.source,
                    clock,
                )
            )
        if watched or (stream.id.rank is not None and (self._has_ranks or not is_main_rank)):
            self._pass_on(placed, plan, watched, step)

    def _store(
        self,
        stream: Stream,
        slots: Sequence[tuple[int, float, KeySeries]],
        numbers: Sequence[float | None],
        step: int,
        values: dict[str, float],
        watched: list[KeySeries],
    ) -> None:
        """Add each number that the row does not have yet to its series, and to its signal."""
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
                watched.append(series)

    def _work_out(
        self, placed: PlacedEntry, duration: KeySeries | None, opens: bool, values: dict[str, float]
    ) -> None:
        """The main stream's speed and loss scale, where they are no key's value."""
        progress, places, names = self._progress, placed.places, placed.entry.schema.names
        if opens and progress.announced_scale is not None:
            self._store_one(_ANNOUNCED_SCALE, progress.announced_scale, values)
            progress.announced_scale = None
        if duration and duration.accumulates and duration.values:
            places = places | {"time": duration.values[-1]}
            names = names | {"time": duration.match.key}
        elif duration and duration.count and not duration.is_constant:
            return
        if "rate" in places:
            if opens:
                self._store_one(_BAR_RATE, places["rate"], values)
            return
        by_stamps = opens and "stamp" in places and not self.selector.has_logged_speed
        if by_stamps or "time" in places or "mean_speed" in places:
            assert self.main
            if speed := self._speed.read(self.main.step, names, places, opens):
                self._store_one(*speed, values)

    def _store_one(self, match: KeyMatch, number: float, values: dict[str, float]) -> None:
        if (main := self.main) and (series := main.series_of(match)):
            self._store(main, ((0, 1.0, series),), (number,), main.step, values, [])

    def _pass_on(
        self, placed: PlacedEntry, plan: Plan, watched: list[KeySeries], step: int
    ) -> None:
        """Other losses, and each rank's values, go to the detectors as series with labels."""
        entry, stream = placed.entry, placed.stream
        by_labels: dict[Labels, dict[str, float]] = {}
        for series in watched:
            by_labels.setdefault(series.labels, {})[series.match.signal] = series.values[-1]
        self._has_ranks |= not plan.is_main_rank and bool(plan.slots)
        if self._has_ranks and stream.id.rank is not None:
            own = by_labels.setdefault((("rank", str(stream.id.rank)),), {})
            for _, _, series in plan.slots:
                if series.feeds in _SPEEDS and series.row == stream.all_rows:
                    own[series.feeds] = series.values[-1]
            own |= rank_timers(entry, self._timers)
        for labels, values in by_labels.items():
            if values:
                self._progress.sample(values, step, entry.line, entry.text, labels)

    def _log(self, placed: PlacedEntry, logged: list[LoggedEntry]) -> None:
        """The main rank's entries, at the steps that their signals would get."""
        (source, _, _, rank), entry, main = placed.stream.id, placed.entry, self.main
        if entry.schema.style == "scalar":
            step = placed.step
        elif main and rank in (None, main.id.rank):
            step = main.step if source == main.id.source else placed.step
        else:
            return
        logged.append((self._progress.attempts, source, step, entry.schema.keys, entry.numbers))

    def _note_length(self, placed: PlacedEntry) -> None:
        stream, progress, entry = placed.stream, self._progress, placed.entry
        if not ranking.speaks_for_run(stream, self.main, progress.stride):
            return
        if length := placed.length:
            # A table may count the epochs whose batches a bar counts.
            counter = stream.counter
            in_epochs = counter.wrapped and (progress.step or 0) < counter.step - counter.printed
            other_unit = stream is not self.main and in_epochs
            progress.plan(replace(length, total=None) if other_unit else length)
        if placed.is_last:
            progress.emit(JobFinished(reason="the last planned step"), entry.line, entry.text)

    def _check_stated_length(self, placed: PlacedEntry) -> None:
        progress, epoch = self._progress, placed.places.get("epoch")
        is_last = progress.endings.is_last(placed.step, progress.stride, epoch)
        if is_last and progress.stride and not progress.length.is_short:
            ending = JobFinished(reason="the last step by its settings", certain=False)
            progress.emit(ending, placed.entry.line, placed.entry.text)
