"""What is known of the job since its last step, and the one table that says how it ended."""

import math
from typing import NamedTuple

from monitor.core.cause_table import KnownCause
from monitor.core.events import (
    BY_USER,
    AttemptStarted,
    CheckpointSaved,
    ClueLogged,
    Counted,
    ErrorLogged,
    Event,
    InputEnded,
    JobAlive,
    JobExited,
    JobFinished,
    JobGone,
    JobStarting,
    JobStopped,
    Progressed,
    StepsPlanned,
    StopReason,
    TrackerEnded,
)
from monitor.core.model import Severity, Status
from monitor.core.snapshot import stateful
from monitor.detect.causes import error_of_status, stop_of_status
from monitor.detect.crash_loop import CrashLoop
from monitor.detect.errors import Errors

#: For so long after an ending, other files and bars still flush what was written before it.
_FLUSH_SECONDS = 30
#: Other ranks may log a step or two after one has died.
_STEPS_TO_RESUME = 3
#: Ranks that are still starting say so for this long after one of them has failed.
_STRAGGLER_SECONDS = 5
#: An error that comes later than this after a stop is no fallout of it.
_FALLOUT_SECONDS = 300
_MOST_CLUES = 32
#: Of several reasons for one stop, the later in this list tells more.
_STOPS = (None, "torn down", "terminated", *BY_USER, "suspended", "preempted")
_RESTARTED = ErrorLogged(cause="restarts", fatal=True)


@stateful
class Ending(NamedTuple):
    """A `crashed` job gets a `crash`, and any other a `stall`, if there is a severity."""

    status: Status
    how: str | None = None  #: The evidence.
    severity: Severity | None = None


_RUNNING = Ending("running", None, "warning")


@stateful
class JobState:
    def __init__(self) -> None:
        self.plan = StepsPlanned(total=None)
        self.alive = ""  #: How the job is known to live, while it is.
        self.progress_at: float | None = None  #: Of a step, a count towards a total, or a launch.
        self.counted_at = -math.inf  #: Of any other count.
        self.neared_at = -math.inf  #: Of a count towards a total.
        self.loop = CrashLoop()
        self.own_causes: tuple[KnownCause, ...] = ()  #: Of the user's rules.
        self._clues: list[ClueLogged] = []  # That have come with no error, and at which step.
        self._clues_at = 0
        self._stepped = False  # In this launch.
        self.resume()

    def resume(self) -> None:
        """The job is at work, so nothing that was said of its end holds."""
        self.errors = Errors()
        self.is_overdue = False  #: Since its errors, it has been silent for as long as a stall.
        self.relaunched = False  #: And has had no step since.
        self.ended_at: float | None = None  #: Of the latest evidence.
        self._ended_in = ""  # Its source.
        self._ended_after = self._steps_since = 0  # The step before it, and how many since.
        self._forget_ending()

    def _forget_ending(self) -> None:
        self.closing = ""  #: Why its log says that the training is over.
        self.done = False  #: That is sure, and came before any error.
        self.gone = False  #: It was seen to go.
        self.tracker: TrackerEnded | None = None
        self._exited_well = self._went_on = False
        self._stop: StopReason | None = None
        self._stopped_at: float | None = None
        self.ending = self._decide()

    def _decide(self) -> Ending:
        """The first row that applies."""
        errors, stop, closing = self.errors, self._stop, self.closing
        tracker = None if self._exited_well else self.tracker
        by_tracker = tracker.status if tracker else None
        # Two of these show that a job got over an error, though it logged no further step.
        survived = self.done + self._exited_well + self._went_on >= 2 and not self.plan.is_short
        earlier_launch = self.relaunched and (errors.are_fatal or self.is_overdue)
        failed = bool(errors) and not earlier_launch and (errors.are_fatal or not survived)
        late: Severity = "warning" if self.done else "critical"
        rows = (
            (failed and (errors.are_fatal or not self.done), ("crashed", "an error", "critical")),
            (self.alive, ("running", None, "warning" if closing else "critical")),
            (stop in BY_USER, ("stopped", stop, None)),
            (stop, ("stopped", stop, "warning")),
            (failed, ("crashed", "an error", "warning")),
            (self._exited_well, ("finished", "exit status 0", None)),
            (by_tracker == "interrupted", ("stopped", "interrupted", None)),
            (by_tracker == "failed", ("crashed", "its tracker's status", late)),
            (closing, ("finished", closing, None)),
            (by_tracker, ("finished", "its tracker's status", None)),
            (self.plan.is_short and self.gone, ("crashed", "the process is gone", "critical")),
            (self.plan.is_short, ("running", None, "critical")),
            (self.gone, ("ended", "the process is gone", "warning")),
        )
        return next((Ending._make(row) for applies, row in rows if applies), _RUNNING)

    @property
    def is_dead(self) -> bool:
        """Whether that is certain, so that no step is to be waited for."""
        return self.errors.are_fatal or self.gone

    def on_record(self, step: int, source: str, now: float | None) -> bool:
        """Whether the record shows the job at work, and was not just written before its ending."""
        self.progress_at, self._stepped = now, True
        self.loop.on_step(step)
        if self.ended_at is None:
            return True
        if self._is_flushing(now):
            self._steps_since += source == self._ended_in
            if self._steps_since < (_STEPS_TO_RESUME if self.errors or self._stop else 1):
                return False
        self.resume()
        return True

    def on_work(self) -> None:
        """The job has logged an evaluation, a checkpoint or a closing line."""
        self._went_on = bool(self.errors)
        self.ending = self._decide()

    def apply(self, event: Event, now: float | None) -> None:
        match event:
            case StepsPlanned():
                self.plan = event
            case Progressed():
                self.progress_at = now
                if event.source or (self.errors and not (self.is_dead or self._is_flushing(now))):
                    self.resume()
            case Counted(towards_total=True):
                self.progress_at, self.neared_at = now, now or 0.0
            case Counted():
                self.counted_at = now or 0.0
            case CheckpointSaved():
                self.on_work()
            case AttemptStarted(is_restart=True):
                self.loop.remember(self.errors.summary)
                self._count_death(bool(self.errors), now)
            case JobAlive():
                is_new = now and self.progress_at and now - event.age > self.progress_at
                if event.how and (is_new or self.is_dead or self._exited_well):
                    self._relaunch(now)
                self.alive = event.how
            case JobStarting() if self._is_launch(event, now):
                self._relaunch(now)
            case JobExited():
                self._exit(event, now)
            case JobGone() | InputEnded(job_over=True):
                self.alive, self.gone = "", True
                self._note(event, now)
            case JobFinished() if not (event.weak and self.plan.is_short):
                self.on_work()
                if event.certain and not self.plan.is_short:
                    self.done |= not self.errors or self._steps_since > 0
                self.closing = self.closing or event.reason
                self._note(event, now)
            case TrackerEnded():
                if event.status != "closed" or not self.tracker:
                    self.tracker = event
                self._note(event, now)
            case JobStopped():
                self._stop_for(event.reason, event, now)
            case ErrorLogged():
                self._fail(event, now)
            case ClueLogged() if self.errors and not self.relaunched:
                self.errors.add_clues([event], self.own_causes)
            case ClueLogged():
                self._clues, self._clues_at = [*self._recent_clues(), event], self.loop.step
                del self._clues[_MOST_CLUES // 2 : -_MOST_CLUES // 2]
            case _:
                return
        self.ending = self._decide()
        if not self.errors and (self.closing or self._stop in BY_USER):
            self.loop.deaths = 0

    def _exit(self, event: JobExited, now: float | None) -> None:
        if reason := stop_of_status(event.status):
            self._stop_for(reason, event, now)
        elif event.status:
            self._fail(error_of_status(event.status, fatal=event.survivors != "trainer"), now)
        else:
            self._exited_well, self.closing = True, self.closing or "exit status 0"
            self._note(event, now)
        if not event.survivors:
            self.alive, self.gone = "", True

    def _stop_for(self, reason: StopReason, event: Event, now: float | None) -> None:
        self._stop, self._stopped_at = max(self._recent_stop(now), reason, key=_STOPS.index), now
        self.errors.drop_fallout()
        self._note(event, now)

    def explained(self, errors: Errors) -> Errors:
        """With the clues that have come since the last step."""
        errors.add_clues(self._recent_clues(), self.own_causes)
        return errors

    def _recent_clues(self) -> list[ClueLogged]:
        return self._clues if self._clues_at == self.loop.step else []

    def _fail(self, error: ErrorLogged, now: float | None) -> None:
        if self.relaunched:  # If the last error is still being waited out, that wait goes on.
            since = None if self.errors.are_fatal or self.is_overdue else self.errors.since
            if self.errors.are_fatal or not self.alive:  # Or else it may only be trying again.
                self.loop.remember(self.errors.summary)
            self.errors, self.is_overdue = Errors(since, of_new_launch=True), False
        self.explained(self.errors)
        self._clues = []
        # An error that comes again after a step does not put off the proof that it is survived.
        is_survived = self.errors and self.loop.step != self._ended_after and not error.fatal
        is_news = not (is_survived and self.errors.repeats(error))
        if self.errors.add(error, self.own_causes, now, self._recent_stop(now)):
            self.relaunched = self._went_on = False
            if is_news:
                self._note(error, now)

    def _recent_stop(self, now: float | None) -> StopReason | None:
        return self._stop if (now or 0) - (self._stopped_at or 0) < _FALLOUT_SECONDS else None

    def _is_launch(self, event: JobStarting, now: float | None) -> bool:
        """A file that begins anew says so with no line."""
        waited = (now or 0) - (self.ended_at or 0) >= _STRAGGLER_SECONDS
        after_errors = self.errors and (self._stepped or waited or event.line is None)
        return bool(self._stop or self.is_dead or after_errors)

    def _relaunch(self, now: float | None) -> None:
        """Its errors stay until it steps or fails again, since a survivor may say the same."""
        was_in_vain = self.relaunched and self._stop not in (None, *BY_USER)
        if self._stop or self.is_dead or self._exited_well or not self.relaunched:
            self.progress_at = now  # One process after another is one start, unless it has ended.
        self.relaunched, self._stepped, self._clues = True, False, []
        self._forget_ending()
        if was_in_vain:
            self._count_death(True, now)

    def _count_death(self, died: bool, now: float | None) -> None:
        if self.loop.on_end(died, self.plan.is_short) and not self.errors:
            self._fail(_RESTARTED, now)

    def _is_flushing(self, now: float | None) -> bool:
        return now is None or now - (self.ended_at or 0) <= _FLUSH_SECONDS

    def _note(self, event: Event, now: float | None) -> None:
        self.ended_at, self._ended_in, self._steps_since = now or 0.0, event.source, 0
        self._ended_after = self.loop.step
