"""One run, from bytes to incidents. There is no I/O, clock or thread in here."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from monitor.core import snapshot
from monitor.core.events import (
    ClockTicked,
    Counted,
    Event,
    InputEnded,
    Item,
    JobAlive,
    JobExited,
    Progressed,
    ReadabilityChanged,
    SiblingsCompared,
)
from monitor.core.model import Incident, IncidentChange, RunIdentity
from monitor.core.run_summary import RunSummary
from monitor.core.signals import member_labels, public_name
from monitor.detect import RuleEvaluator, Rules
from monitor.detect.prediction.intervals import Intervals
from monitor.parse import ParserConfig, Reader, Rows
from monitor.parse.counts import Counts
from monitor.pipeline import reporting
from monitor.pipeline.arrivals import Arrivals
from monitor.pipeline.charts import LIVE, ChartPoints, Retention
from monitor.pipeline.timeline import Timeline
from monitor.reports.failures import failures
from monitor.reports.report import RunReport

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from monitor.forecast import Forecaster

#: Samples or entries that are read between two rounds of thinning the charts.
_THIN_EVERY = 192


@dataclass(frozen=True)
class Profile:
    """How to read and judge a run. Runs with the same settings share one.

    A snapshot refers to its parts by name.
    """

    parser_config: ParserConfig
    rules: Rules
    forecaster: Forecaster | None = None


@snapshot.stateful
class Pipeline:
    """Feed it a run's bytes, and it returns what became of the run's incidents.

    A `source` is the name of one of the run's files. Not thread-safe.
    """

    def __init__(
        self, identity: RunIdentity, profile: Profile, retention: Retention = LIVE, launch: str = ""
    ) -> None:
        """Incidents of another `launch` have other ids."""
        self.reader = Reader(profile.parser_config, keep_entries=retention.other_points > 0)
        self.evaluator = RuleEvaluator(
            identity,
            profile.rules,
            profile.forecaster,
            charted=retention.points != 0,
            launch=launch,
        )
        self.last_step_at: float | None = None
        self.timeline = Timeline()
        self.charts = ChartPoints(retention)
        self.intervals = Intervals(self.evaluator.run)
        self._unthinned = 0
        self._counts, self._arrivals = Counts(), Arrivals()

    def feed(
        self, source: str, data: bytes | Rows, now: float | None = None
    ) -> list[IncidentChange]:
        """Read the next piece of a source. `now` is when it was written, as far as is known."""
        reader = self.reader
        records, advances, rows = reader.records, reader.progress.advances, reader.progress.rows
        items = reader.feed(source, data)
        if now is None:
            return self._evaluate(items, now)
        self._note_life(now)
        if reader.records != records:
            self.last_step_at, self._counts = now, Counts()
            changes, run = self._evaluate(items, now), self.evaluator.run
            if not records:  # A log that was there already tells by its pace how old it is.
                self.timeline.note_start(now - run.records * run.record_seconds())
            self.timeline.note_step(run.step or 0)
            return changes
        if reader.progress.advances != advances:
            self.last_step_at = now
            items.insert(0, Progressed())
        elif counted := isinstance(data, bytes) and self._counts.read(data):
            items.insert(0, counted)
        elif reader.progress.rows != rows:
            items.insert(0, Counted(towards_total=False))
        return self._evaluate(items, now)

    def time_step(self, written_at: float, now: float) -> list[IncidentChange]:
        """Say when the latest step was written, for a log that tells no speed and no time."""
        return self._evaluate(self._arrivals.read(self.reader, written_at), now)

    def restart(
        self, source: str, now: float | None = None, rotated: bool = False, rerun: bool = False
    ) -> list[IncidentChange]:
        """The file was rotated, truncated or rewritten: what is fed next is from its start.

        Plain lines that were `rotated` are read on as one text.
        """
        return self._evaluate(self.reader.restart(source, rotated, rerun), now)

    def close(self, source: str, now: float | None = None) -> list[IncidentChange]:
        """The file has ended, or is gone: read its unfinished last line."""
        return self._evaluate(self.reader.close(source), now)

    def tick(self, now: float, stray: bool = False) -> list[IncidentChange]:
        """Let time pass, once every file is read to its end. A `stray` file need hold no steps."""
        if self.evaluator.run.job.alive:
            self._note_life(now)
        return self._evaluate([ClockTicked(lines=0 if stray else self.reader.progress.lines)], now)

    def resume(self, now: float, after: float | None = None) -> None:
        """It was not read for so many seconds, or else since it was last told the time.

        That says nothing of the run's pace.
        """
        run = self.evaluator.run
        run.clock.add_gap((run.now or 0.0) if after is None else now - after, now)

    def unreadable(self, reason: str, now: float) -> list[IncidentChange]:
        """Say why the run's input cannot be read, or with an empty `reason` that it can again."""
        return self._evaluate([ReadabilityChanged(problem=reason)], now)

    def end(self, now: float | None = None, job_over: bool = False) -> list[IncidentChange]:
        """No more input will come. With `job_over`, a run that stopped short has died."""
        return self._evaluate([*self.reader.close_all(), InputEnded(job_over=job_over)], now)

    def observe(self, event: Event, now: float) -> list[IncidentChange]:
        """Take what is known of the job's process or from its scheduler.

        Tell of an ending only once every file has been read to its end.
        """
        if isinstance(event, JobAlive):
            self._note_life(now)
            self.timeline.note_start(now - event.age if math.isfinite(event.age) else now)
        if isinstance(event, JobAlive) or (type(event) is JobExited and event.survivors):
            return self._evaluate([event], now)
        return self._evaluate([*self.reader.note_job_ended(), event], now)

    def compared(self, standing: SiblingsCompared, now: float) -> list[IncidentChange]:
        """Take how the run stands among its siblings."""
        return self._evaluate([standing], now)

    def adopt(self, sent: Mapping[str, str], known: Sequence[Incident], used: set[str]) -> None:
        """The log has been read again: go on with the incidents of the reading before.

        `sent` has the id of each that was open, by key. `known` are those that no log may show,
        and no other incident is to get one of the `used` ids.
        """
        self.evaluator.adopt(sent, known, used)
        self.timeline.is_partial = True

    def expire(self, now: float) -> list[IncidentChange]:
        """End every open incident, because the run is about to be forgotten."""
        return self.evaluator.expire(now)

    @property
    def incidents(self) -> list[Incident]:
        return self.evaluator.incidents

    def report(self, points: bool = False) -> RunReport:
        """The run as it stands, with its signals' curves if `points` are asked for."""
        forecasts, charts = self.intervals.by_signal(points), self.charts if points else None
        return reporting.run_report(
            self.reader, self.evaluator, forecasts, charts, self.last_step_at, self.timeline
        )

    def latest_values(self) -> dict[str, tuple[str, float, int | None]]:
        """By `Incident.key`: the title of its series, the latest value, and that value's step."""
        known = {
            (public_name(series.signal), series.labels + member_labels(series.signal)): series
            for series in self.evaluator.run.all_series()
        }
        return {
            each.key: (series.title, series.last, series.step)
            for each in self.incidents
            if (series := known.get((each.signal or "", tuple(each.labels.items()))))
            and series.record
            and series.step >= (each.onset_step or 0)  # Else it has vanished, and has no latest.
        }

    def summary(self) -> RunSummary:
        """What its siblings are compared with."""
        return reporting.run_summary(self.reader, self.evaluator)

    def snapshot(self, profile: Profile) -> bytes:
        return snapshot.dump(self, vars(profile), level=1)

    @staticmethod
    def restore(data: bytes, profile: Profile, identity: RunIdentity | None = None) -> Pipeline:
        """Carry on from a snapshot, under `profile`. Raises `SnapshotError` if it is not ours."""
        pipeline = snapshot.load(data, vars(profile))
        if not isinstance(pipeline, Pipeline):
            raise snapshot.SnapshotError("it holds no pipeline")
        pipeline.evaluator.reconfigure(profile.rules, profile.forecaster, identity)
        return pipeline

    def _note_life(self, now: float) -> None:
        was_there = self.evaluator.run.job.alive or self.evaluator.status == "running"
        self.timeline.note_life(now, was_away=not was_there)

    def _evaluate(self, items: list[Item], now: float | None) -> list[IncidentChange]:
        changes, run = self.evaluator.feed(items, now), self.evaluator.run
        if run.attempt != (timeline := self.timeline).attempt:
            cut_short = (each for each in self.incidents if each.attempt == timeline.attempt)
            timeline.next_attempt(run.attempt, next(iter(failures(cut_short, "running")), None))
        entries = self.reader.progress.logged or []
        self.charts.add(entries)
        self._unthinned += max(len(items), len(entries))
        entries.clear()
        if self._unthinned >= _THIN_EVERY:
            self._unthinned = 0
            used = self.reader.inventory.used() - set(reporting.rule_keys(self.evaluator).values())
            self.charts.thin(run.series[()].values(), self.incidents, used)
        if run.now is not None:
            self.intervals.keep_fresh(run.now)
        return changes
