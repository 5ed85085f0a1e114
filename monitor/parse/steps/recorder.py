"""Turns the entries of all of a run's streams into its records and samples."""

import math
from dataclasses import replace

from monitor.core.events import JobFinished, StepsPlanned
from monitor.core.snapshot import stateful
from monitor.parse.entry import LoggedEntry
from monitor.parse.keys.schema import BAR, GROUP, LOOSE, KeyMatch
from monitor.parse.steps import ranking
from monitor.parse.steps.inventory import KeyInventory
from monitor.parse.steps.key_series import KeySeries
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.rank_timers import rank_timers
from monitor.parse.steps.ranking import Takeover
from monitor.parse.steps.selection import SignalSelector
from monitor.parse.steps.skips import Skips
from monitor.parse.steps.speed import BAR_TIER, Reading, Speedometer
from monitor.parse.steps.stream import PlacedEntry, Stream

_BAR_RATE = KeyMatch("throughput", "progress bar", BAR_TIER, smoothed=True)
_ANNOUNCED_SCALE = KeyMatch("loss_scale", "overflow message", BAR_TIER)
#: The signals that are passed on for each rank.
_SPEEDS = ("step_time", "throughput")
_OF_EACH_RANK = ("loss", "grad_norm", *_SPEEDS)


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
        self._filled: set[str] = set()  # The signals that the open record has.
        self._has_ranks = False  # Some rank other than the main one has logged.
        self._timers: set[str] = set()

    def new_attempt(self, line: int | None) -> None:
        self._progress.new_attempt(line)
        self._speed.restart()

    def forget_main(self) -> None:
        """What was counted so far turned out not to be the training steps."""
        self.main = None
        self._progress.recount(0)
        self._progress.plan(StepsPlanned(total=None))

    def take(self, placed: PlacedEntry) -> None:
        stream, schema, progress = placed.stream, placed.entry.schema, self._progress
        stream.note(schema.kind)
        if schema.episodic:
            self.selector.plays_episodes = True
        if placed.begins_row:
            self._begin_row(placed)
        if "skips_so_far" in placed.values:
            self.skips.total(placed.values["skips_so_far"], placed.entry.line, placed.entry.text)
        opens = placed.begins_row and stream is self.main
        if schema.digest not in self.inventory.listed:
            is_training = bool(progress.records) and (stream is self.main or bool(schema.matches))
            self.inventory.note(schema, is_training and schema.style != "scalar")
        if opens or (progress.records and (schema.candidates or schema.paced)):
            self._record(placed, opens)
        elif schema.style == "scalar":
            stream.keep(placed.entry, placed.step, progress.attempts)
        if self.logged is not None:
            self._log(placed, self.logged)
        if (plan := placed.plan) and self._speaks_for_run(stream):
            # A table may count the epochs whose batches a bar counts.
            other_unit = stream is not self.main and self._counts_epochs(placed)
            progress.plan(replace(plan, total=None) if other_unit else plan)
        if placed.is_last and self._speaks_for_run(stream):
            progress.emit(
                JobFinished(reason="the last planned step"), placed.entry.line, placed.entry.text
            )
        elif opens:
            self._check_stated_plan(placed)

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

    def _counts_epochs(self, placed: PlacedEntry) -> bool:
        """Whether the main stream's step is short of where this one's epoch began."""
        counter = placed.stream.counter
        return counter.wrapped and (self._progress.step or 0) < counter.step - counter.printed

    def _check_stated_plan(self, placed: PlacedEntry) -> None:
        progress, epoch = self._progress, placed.values.get("epoch")
        is_last = progress.endings.plan.is_last(placed.step, progress.stride, epoch)
        if is_last and progress.stride and not (progress.unfinished or progress.more_epochs):
            ending = JobFinished(reason="the last step by its settings", certain=False)
            progress.emit(ending, placed.entry.line, placed.entry.text)

    def _begin_row(self, placed: PlacedEntry) -> None:
        stream, main, progress = placed.stream, self.main, self._progress
        stream.begin_row(placed.step, progress.attempts, progress.may_have_ended)
        stream.digest, stream.style = placed.entry.schema.digest, placed.entry.schema.style
        if stream is not main:
            main_rows = main.all_rows if main else 0
            stream.streak = stream.streak + 1 if stream.streak_since == main_rows else 1
            stream.streak_since = main_rows
            if main and main.id.source != stream.id.source and stream.kind >= GROUP:
                progress.note_step_behind(stream.id.source, placed.step)
            if not (
                how := ranking.takeover(stream, main, progress.attempts, self.selector.sources)
            ):
                return
            self._make_main(stream, how, placed.entry.line)
        if "skips" in placed.values:
            self.skips.count(placed.values["skips"], placed.entry.line, placed.entry.text)
        if placed.begins_epoch:
            self._speed.restart()
        progress.open_record(placed.step)
        self._filled = set()

    def _make_main(self, stream: Stream, how: Takeover, line: int | None) -> None:
        """The records that a stream had before it became the main one count too."""
        progress, self._speed = self._progress, Speedometer()
        if how is Takeover.RESTARTS:
            progress.new_attempt(line)
            if stream.rows > 1:  # Before its first row, its series are of the old attempt.
                stream.carry_into(progress.attempts)
            stream.attempt = progress.attempts
        if how is Takeover.CONTINUES and self.main:
            progress.recount(progress.attempt_records + stream.rows_after(self.main.step) - 1)
        else:
            progress.recount(stream.rows - 1)
            progress.plan(StepsPlanned(total=None))
        self.main, stream.streak = stream, 0

    def _speaks_for_run(self, stream: Stream) -> bool:
        """Whether a stream's total is the run's: it counts the same steps as the main one."""
        main, progress = self.main, self._progress
        if stream is main or main is None:
            return stream is main
        if stream.id.source != main.id.source and stream.kind is BAR:
            return True
        if ranking.is_bar(stream) and main.id.name.startswith("["):
            return stream.counter.has_entries
        if stream.id.source != main.id.source and stream.rows > ranking.ESTABLISHED:
            return stream.kind >= BAR or ranking.is_bar(stream)
        near = progress.stride and abs(stream.step - main.step) <= 2 * progress.stride
        return ranking.is_bar(stream) and bool(near)

    def _record(self, placed: PlacedEntry, opens: bool) -> None:
        stream, entry, progress, main = placed.stream, placed.entry, self._progress, self.main
        assert main is not None
        schema, rank, main_rank = entry.schema, stream.id.rank, main.id.rank
        # The lines of one file are in order of time, so they share the main stream's steps.
        in_order = stream.id.source == main.id.source and schema.style != "scalar"
        step = main.step if in_order and rank == main_rank else placed.step
        grown = stream.keep(entry, step, progress.attempts)
        # Each scalar has a time of its own, which is a better clock than any key.
        timed = (opens or in_order) and (rank is None or rank == main_rank)
        worked_out = self._worked_out(placed, grown, opens) if timed else ()
        # A loss in free text, or on a bar that is not the main one, counts once in a record.
        once = stream is not main and (schema.kind is LOOSE or schema.kind is BAR)
        values: dict[str, float] = {}
        others: list[KeySeries] = []
        selector, filled = self.selector, self._filled
        for owner, all_series in (stream, grown), (main, worked_out):
            for series in all_series:
                if not selector.select(owner, series, main):
                    others.append(series)
                elif not (once and series.match.signal in filled):
                    values[series.match.signal] = series.last
        filled.update(values)
        if "grad_norm" in values and not math.isfinite(values["grad_norm"]):
            self.skips.gradient(values.get("loss", 0.0), entry.line, entry.text)
        if values or opens:
            logged = placed.values
            clock = logged["stamp"] if "stamp" in logged else logged.get("time")
            progress.sample(values, step, entry.line, entry.text, (), clock)
        if others and rank is not None and rank != main_rank:
            self._pass_on_other_rank(placed, others, step)
        elif others and stream.id.source == main.id.source:
            self._pass_on_losses(placed, others, step)
        if self._has_ranks and rank is not None and rank == main_rank:
            own = {each.match.signal for each in grown}
            speeds = {name: values[name] for name in _SPEEDS if name in values and name in own}
            self._pass_on_rank(placed, speeds, step)

    def _worked_out(
        self, placed: PlacedEntry, grown: list[KeySeries], opens: bool
    ) -> list[KeySeries]:
        """The main stream's speed and loss scale, where they are no key's value."""
        main, progress, schema = self.main, self._progress, placed.entry.schema
        assert main is not None
        values, names, paced = placed.values, schema.names, schema.paced
        worked_out: list[KeySeries] = []
        if opens and (scale := progress.announced_scale) is not None:
            progress.announced_scale = None
            worked_out += main.keep_one(_ANNOUNCED_SCALE, main.step, scale, progress.attempts)
        if "step_time" in names:
            duration = _duration(grown)
            if duration and duration.accumulates:
                values = values | {"time": duration.last}
                names, paced = names | {"time": duration.match.key}, True
            elif duration and not duration.is_constant:
                return worked_out
        reading: Reading = None
        if "rate" in values:
            reading = (_BAR_RATE, values["rate"]) if opens else None
        elif paced or (opens and "stamp" in values and not self.selector.has_logged_speed):
            reading = self._speed.read(main.step, names, values, opens)
        if reading:
            worked_out += main.keep_one(reading[0], main.step, reading[1], progress.attempts)
        return worked_out

    def _pass_on_losses(self, placed: PlacedEntry, others: list[KeySeries], step: int) -> None:
        """Other losses feed no signal, and are watched as labelled series."""
        entry, losses = placed.entry, {}
        for series in others:
            match = series.match
            if match.signal == "loss" and not ranking.is_doubtful(placed.stream, match, self.main):
                losses[match.key] = series.last
        for key, value in losses.items():
            if key not in self.selector.keys_in_use:
                labels = (("key", key),)
                self._progress.sample({"loss": value}, step, entry.line, entry.text, labels)

    def _pass_on_other_rank(self, placed: PlacedEntry, others: list[KeySeries], step: int) -> None:
        """So are other ranks' values of the keys that feed the signals."""
        sources, own = self.selector.sources, {}
        for series in others:
            match = series.match
            if (source := sources.get(match.signal)) and source.series.match.key == match.key:
                own[match.signal] = series.last
        self._has_ranks = True
        self._pass_on_rank(placed, {it: own[it] for it in _OF_EACH_RANK if it in own}, step)

    def _pass_on_rank(self, placed: PlacedEntry, values: dict[str, float], step: int) -> None:
        entry = placed.entry
        if values := values | rank_timers(entry, self._timers):
            labels = (("rank", str(placed.stream.id.rank)),)
            self._progress.sample(values, step, entry.line, entry.text, labels)


def _duration(grown: list[KeySeries]) -> KeySeries | None:
    """Of the keys for a step's time, the first that is a running total, or else the first."""
    first = None
    for series in grown:
        if series.match.signal == "step_time":
            if series.accumulates:
                return series
            first = first or series
    return first
