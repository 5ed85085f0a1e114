"""What is known of the job since its last step, by its log, its processes and its scheduler."""

import math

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
    TrialLogged,
)
from monitor.core.snapshot import stateful
from monitor.detect.causes import error_of_status, stop_of_status
from monitor.detect.crash_loop import CrashLoop
from monitor.detect.ending import Signs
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
class JobState:
    def __init__(self) -> None:
        self.plan = StepsPlanned(total=None)
        self.alive = ""  #: How the job is known to live, while it is.
        self.progress_at: float | None = None  #: Of a step, a count towards a total, or a launch.
        self.counted_at = -math.inf  #: Of any other count.
        self.neared_at = -math.inf  #: Of a count towards a total.
        self.loop = CrashLoop()
        self.own_causes: tuple[KnownCause, ...] = ()  #: Of the user's rules.
        #: The line after which a study is to run another trial, unless it says that it is over.
        self.trial_due: TrialLogged | None = None
        self._has_folds_left = False  # By the count in the headings of the job's own loop.
        self.clues: list[ClueLogged] = []  #: That have come since the last step, with no error.
        self._stepped = False  # In this launch.
        self.resume()

    def resume(self) -> None:
        """The job is at work, so nothing that was said of its end holds."""
        self.errors, self.signs = Errors(), Signs()
        self.is_overdue = False  #: Since its errors, it has been silent for as long as a stall.
        self.relaunched = False  #: And has had no step since.
        self.ended_at: float | None = None  #: Of the latest evidence.
        self._ended_in = ""  # Its source.
        self._ended_after = self._steps_since = 0  # The step before it, and how many since.
        self._decide()

    def _decide(self) -> None:
        were_told = self.relaunched and (self.errors.are_fatal or self.is_overdue)
        self.ending = self.signs.ending(
            failed=bool(self.errors) and not were_told,
            fatal=self.errors.are_fatal,
            alive=bool(self.alive),
            steps_left=self.plan.is_short,
            trials_left=bool(self.trial_due) or self._has_folds_left,
        )

    @property
    def is_dead(self) -> bool:
        """Whether that is certain, so that no step is to be waited for."""
        return self.errors.are_fatal or self.signs.gone

    def on_record(self, step: int, source: str, now: float | None) -> bool:
        """Whether the record shows the job at work, and was not just written before its ending."""
        self.progress_at, self._stepped = now, True
        if self.clues and step != self.loop.step:
            self.clues = []
        self.loop.on_step(step)
        if self.ended_at is None:
            return True
        if self._is_flushing(now):
            self._steps_since += source == self._ended_in
            if self._steps_since < (_STEPS_TO_RESUME if self.errors or self.signs.stop else 1):
                return False
        self.resume()
        return True

    def on_work(self) -> None:
        """The job has logged an evaluation, a checkpoint or a closing line."""
        if self.errors:
            self.signs.went_on = True
            self._decide()

    def apply(self, event: Event, now: float | None) -> None:
        signs = self.signs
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
            case TrialLogged(says="first"):
                self._has_folds_left = event.has_next
            case TrialLogged(says=says) if says not in ("heading", "params", "fails"):
                self.trial_due = event if _promises_trial(event) else None
            case JobAlive():
                # One that is older than the last sign of the job may only be slow to die.
                since = self.progress_at or self.errors.since
                is_new = now and since and now - event.age > since
                if event.how and (is_new or signs.gone or signs.exited_well):
                    self._relaunch(now)
                self.alive = event.how
            case JobStarting() if self._is_launch(event, now):
                self._relaunch(now)
            case JobExited():
                self._exit(event, now)
            case JobGone() | InputEnded(job_over=True):
                self.alive, signs.gone = "", True
                self._note(event, now)
            case JobFinished() if not (event.weak and self.plan.is_short):
                self._close(event, now)
            case TrackerEnded():
                if event.status != "closed" or not signs.tracker:
                    signs.tracker = event
                self._note(event, now)
            case JobStopped():
                self._stop(event.reason, event, now)
            case ErrorLogged():
                self._fail(event, now)
            case ClueLogged() if self.errors and not self.relaunched:
                self.errors.add_clues([event], self.own_causes)
            case ClueLogged():
                self.clues.append(event)
                del self.clues[_MOST_CLUES // 2 : -_MOST_CLUES // 2]
            case _:
                return
        self._decide()
        if not self.errors and (self.signs.closing or self.signs.stop in BY_USER):
            self.loop.deaths = 0

    def _close(self, event: JobFinished, now: float | None) -> None:
        self.on_work()
        if event.certain and not self.plan.is_short:
            self.signs.done |= not self.errors or self._steps_since > 0
        if self.trial_due and self.trial_due.record == event.record:  # Later it is a trial's own.
            self.trial_due = None
        self.signs.closing = self.signs.closing or event.reason
        self._note(event, now)

    def _exit(self, event: JobExited, now: float | None) -> None:
        signs = self.signs
        if reason := stop_of_status(event.status):
            self._stop(reason, event, now)
        elif event.status:
            self._fail(error_of_status(event.status, fatal=event.survivors != "trainer"), now)
        else:
            signs.exited_well, signs.closing = True, signs.closing or "exit status 0"
            self._note(event, now)
        if not event.survivors:
            self.alive, signs.gone = "", True

    def _stop(self, reason: StopReason, event: Event, now: float | None) -> None:
        self.signs.stop = max(self._recent_stop(now), reason, key=_STOPS.index)
        self.signs.stopped_at = now or 0.0
        self.errors.drop_fallout()
        self._note(event, now)

    def _fail(self, error: ErrorLogged, now: float | None) -> None:
        if self.relaunched:  # If the last error is still being waited out, that wait goes on.
            since = None if self.errors.are_fatal or self.is_overdue else self.errors.since
            if self.errors.are_fatal or not self.alive:  # Or else it may only be trying again.
                self.loop.remember(self.errors.summary)
            self.errors, self.is_overdue = Errors(since, of_new_launch=True), False
        self.errors.add_clues(self.clues, self.own_causes)
        self.clues = []
        # An error that comes again after a step does not put off the proof that it is survived.
        has_stepped = bool(self.errors) and self.loop.step != self._ended_after
        is_survived = has_stepped and not error.fatal and self.errors.repeats(error)
        if self.errors.add(error, self.own_causes, now, self._recent_stop(now)):
            self.relaunched = self.signs.went_on = False
            if not is_survived:
                self._note(error, now)

    def _recent_stop(self, now: float | None) -> StopReason | None:
        return self.signs.stop if (now or 0) - self.signs.stopped_at < _FALLOUT_SECONDS else None

    def _is_launch(self, event: JobStarting, now: float | None) -> bool:
        """A file that begins anew says so with no line."""
        waited = (now or 0) - (self.ended_at or 0) >= _STRAGGLER_SECONDS
        after_errors = self.errors and (self._stepped or waited or event.line is None)
        return bool(self.signs.stop or self.is_dead or after_errors)

    def _relaunch(self, now: float | None) -> None:
        """Its errors stay until it steps or fails again, since a survivor may say the same."""
        stop = self.signs.stop
        was_in_vain = self.relaunched and stop not in (None, *BY_USER)
        if stop or self.is_dead or self.signs.exited_well or not self.relaunched:
            self.progress_at = now  # One process after another is one start, unless it has ended.
        self.relaunched, self._stepped, self.clues, self.signs = True, False, [], Signs()
        if was_in_vain:
            self._count_death(True, now)

    def _count_death(self, died: bool, now: float | None) -> None:
        if self.loop.on_end(died, self.plan.is_short) and not self.errors:
            self._fail(_RESTARTED, now)

    def _is_flushing(self, now: float | None) -> bool:
        return now is None or now - (self.ended_at or 0) <= _FLUSH_SECONDS

    def _note(self, event: Event, now: float | None) -> None:
        self.ended_at, self._ended_in = now or 0.0, event.source
        self._ended_after, self._steps_since = self.loop.step, 0


def _promises_trial(line: TrialLogged) -> bool:
    """An agent, which names no trial at its end, may wait for work for ever."""
    has_ended = line.says in ("finished", "failed", "pruned") and bool(line.name)
    return has_ended or line.says in ("study", "new study")
