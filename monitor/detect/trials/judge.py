"""A trial's failure is one warning, which lasts. What ends or hangs the job is still the job's."""

import math
from dataclasses import dataclass, replace

from monitor.core.events import (
    AttemptStarted,
    ClockTicked,
    ErrorLogged,
    Event,
    InputEnded,
    JobExited,
    JobFinished,
    JobGone,
    JobStopped,
    SeriesStarted,
    TrialLogged,
)
from monitor.core.model import Status
from monitor.core.signals import RESULTS
from monitor.core.snapshot import stateful
from monitor.core.trials import TRIAL, TrialReport
from monitor.detect.detectors.crash import trial_finding
from monitor.detect.errors import Errors
from monitor.detect.incidents.store import IncidentStore
from monitor.detect.rules import Rules
from monitor.detect.trials.alerts import TrialAlerts
from monitor.detect.trials.study import Trial

#: A study that dies of its trial's error says so within this time.
_LAST_LINES_SECONDS = 3
#: Errors and output are two streams, so a line may come so long after the steps that followed it.
_LAG_SECONDS = 3
_TRIAL_ENDED = JobFinished(reason="the end of a trial", certain=False)


@stateful
@dataclass
class _Death:
    """Of a trial. It is told once the job has outlived it."""

    trial: Trial
    errors: Errors
    event: Event  #: The line that tells of it.
    at: float | None
    takes_errors: bool = False  #: Those that come before the next step.
    is_nan: bool = False


@stateful
class TrialJudge:
    """It stands between the events and the detectors, and takes a trial's errors off the job."""

    def __init__(self, store: IncidentStore, alerts: TrialAlerts, rules: Rules) -> None:
        self._run, self._store, self.rules = store.run, store, rules
        self._alerts, self._study = alerts, alerts.study
        self._death: _Death | None = None
        self._job_died = False  # And its study has been started again.
        self._excuses_exit = self._was_seen = False
        self._began_at: float | None = None  # Of the current trial.
        self._former = 0.0, 0  # When its attempt before this one ended, and with how many records.

    @property
    def may_go_on(self) -> bool:
        """Whether it is a study of which only the log is known, whatever that has said last."""
        return self._study.is_known and not self._was_seen

    def screen(self, event: Event) -> list[Event]:
        """What the detectors are to learn instead. After an `AttemptStarted`, call `turn`."""
        run, study, death = self._run, self._study, self._death
        self._began_at = self._began_at or run.now
        self._was_seen |= bool(run.job.alive or run.job.signs.gone)
        match event:
            case TrialLogged(says="fails" | "fails last" | "failed" | "pruned" | "finished"):
                return [*self._on_outcome(event), event]
            case TrialLogged() if event.says != "over":
                self._job_died |= event.says in ("study", "new study") and bool(run.job.errors)
                begins = study.announce(event, run.records > 0, bool(run.job.errors))
                self._alerts.rename()
                if begins:
                    return [self._boundary(AttemptStarted(line=event.line, renumbers=False)), event]
            case _ if not (study.is_known or study.current):
                pass
            case AttemptStarted():
                return [self._boundary(event)]
            case SeriesStarted() if not study.current:
                study.begin_next()
            case ErrorLogged(fatal=False) if death and death.takes_errors:
                if event.record == death.event.record:
                    death.errors.add(event, run.job.own_causes)
                    return []
            case JobStopped() if death and death.takes_errors:  # Its error is the Ctrl-C.
                death.trial.status, self._death = "stopped", None
            case ClockTicked() if death and (run.now or 0) - (death.at or 0) > _LAST_LINES_SECONDS:
                self._tell_death()
            case JobExited() | JobGone() | InputEnded() if study.is_known:
                return self._on_end(event)
        return [event]

    def _on_outcome(self, event: TrialLogged) -> list[Event]:
        run, study, says = self._run, self._study, event.says
        is_late = self._has_only_begun and study.is_in_guess
        if not (trial := study.named_by(event)):
            return []
        self._alerts.rename()
        if is_late and trial is study.current:
            self._alerts.hand_over()
            self._began_at, self._former = self._former[0], (0.0, 0)
        if self._death and self._death.trial is not trial:
            self._tell_death()
        self._alerts.last_named = trial, run.record
        self._excuses_exit = says == "fails last" and study.batches == 1
        trial.is_over = not says.startswith("fails")
        if says in ("pruned", "finished"):
            if event.name and not self._has_died:  # It is said to have got over any error.
                run.job.resume()
            self._take_errors(trial, event)
            trial.status = "failed" if trial.status == "failed" else says
            trial.best = event.value if event.value is not None else trial.best
        elif says == "fails last" and not self._excuses_exit:  # It has ended the study early.
            trial.status = "failed"
        elif says != "failed" or trial.status not in ("failed", "stopped"):
            self._take_errors(trial, event, has_failed=True)
        if death := self._death:
            death.takes_errors = not trial.is_over
            death.is_nan = event.value is not None and math.isnan(event.value)
        study.best_name = event.best or study.best_name
        ending = replace(_TRIAL_ENDED, line=event.line, source=event.source)
        return [] if study.is_in_guess else [ending]

    @property
    def _has_only_begun(self) -> bool:
        """Whether the steps have just begun anew, though no line had ended their trial."""
        run, (ended_at, records) = self._run, self._former
        is_recent = run.now is not None and run.now - ended_at <= _LAG_SECONDS
        return is_recent and run.records < records and not run.job.signs.closing

    def _take_errors(self, trial: Trial, event: Event, has_failed: bool = False) -> None:
        """The job has gone on, so its errors were this trial's."""
        job = self._run.job
        errors = Errors() if self._has_died else job.errors
        if errors:
            job.resume()
        if (errors or has_failed) and not (self._death and self._death.trial is trial):
            self._tell_death()
            self._death = _Death(trial, errors or Errors(), event, self._run.now)
            trial.status = "failed"

    @property
    def _has_died(self) -> bool:
        crash = self._store.current("crash")
        return self._job_died or self._run.job.is_dead or bool(crash and crash.certain)

    def _boundary(self, event: AttemptStarted) -> AttemptStarted:
        """Steps begin anew, or a line says that they will. It is a restart if the job had died."""
        run, study = self._run, self._study
        goes_on = study.has_next and not (run.job.errors and study.repeats)
        is_within = study.is_known and not (run.job.errors or run.job.relaunched)
        if self._has_died or not (goes_on or is_within):
            self._death = self._death if not run.job.errors else None
            return event
        if study.current:
            self._take_errors(study.current, event)
            study.is_known = True
        self._tell_death()
        return replace(event, is_restart=False)

    def turn(self) -> None:
        """The detectors have seen the last of a trial, or of one of its own attempts."""
        run, study, trial = self._run, self._study, self._study.current
        self._job_died = self._excuses_exit = False
        self._former = run.now or 0.0, 0 if study.has_next else run.records
        if trial and (study.is_known or study.has_next):
            study.is_known = True
            self._alerts.set_aside(trial)
            now = self._as_it_stands(trial, "finished")
            trial.step, trial.attempt = now.step, run.attempt
            # What a restart has lost is the job's loss.
            trial.seconds = 0.0 if self._store.current("crash") else self._seconds(run.now)
            if study.has_next:
                trial.status, trial.best, trial.sign = now.status, now.best, now.sign
                self._began_at = run.now
                self._alerts.review()
        study.begin_next()

    def _on_end(self, event: Event) -> list[Event]:
        """An exit status of 0 shows that the errors before it were only a trial's."""
        study, status = self._study, event.status if isinstance(event, JobExited) else None
        if (
            status == 0
            and study.current
            and not (study.current.is_over or self._run.job.signs.done)
        ):
            self._take_errors(study.current, event)
        is_excused = status == 1 and self._excuses_exit and not self._run.job.errors
        self._tell_death()
        if not (isinstance(event, JobExited) and event.survivors):
            study.batches = 0
        elif is_excused:
            return []
        return [JobGone()] if is_excused else [event]

    def _tell_death(self) -> None:
        """While the job has errors of its own, it may be dying of the same."""
        run, death = self._run, self._death
        if not death or run.job.errors:
            return
        self._death, trial = None, death.trial
        step = run.step if trial is self._study.current and run.records else trial.step
        kind = "nonfinite" if death.is_nan else "crash"
        rule = self.rules.enabled(self.rules.matching(self._store.identity)).get(kind)
        if rule and (death.errors or not self._store.is_active(trial.alert)):
            finding = trial_finding(death.errors, death.event.text, step)
            self._alerts.on_death(trial, rule, finding, death.event.line)

    def _as_it_stands(self, trial: Trial, status: Status) -> Trial:
        """A copy of the current trial. `status` is the run's."""
        run = self._run
        now = replace(trial, step=run.step if run.records else None, attempt=run.attempt)
        is_short = (
            run.job.plan.is_short and not run.job.signs.closing if run.records else run.record > 0
        )
        crash = self._store.current("crash")
        if self._alerts.has_failure(trial) or (crash and crash.labels.get(TRIAL) == trial.name):
            now.status = "failed"
        elif trial.status == "running" and status not in ("running", "stalled"):
            now.status = "stopped" if status == "stopped" or is_short else "finished"
        # The last of these that it has tells the most.
        for signal, sign in RESULTS.items() if trial.best is None else ():
            series = run.get(signal)
            if series and series.values and (signal != "loss" or series.traits.supervised):
                now.best, now.sign = (max if sign > 0 else min)(series.values), sign
        return now

    def _seconds(self, until: float | None) -> float:
        return max(until - self._began_at, 0.0) if until and self._began_at else 0.0

    def shown(self, status: Status) -> tuple[list[TrialReport], list[str], float]:
        """The trials, their outcome in words, and the seconds that those that failed have lost.

        `status` is the run's. A trial that the job has died in is the job's loss.
        """
        study = self._study
        if not (study.is_known and study.trials):
            return [], [], 0.0
        now = self._as_it_stands(study.current or Trial(""), status)
        is_lost = now.status == "failed" and status != "crashed"
        lost = study.lost_seconds + is_lost * self._seconds(self._run.job.progress_at)
        return *study.shown(now), lost

    def add_outcome(self) -> None:
        """The alert of a study that has crashed is the last word on it."""
        if (crash := self._store.current("crash")) and (lines := self.shown("crashed")[1]):
            self._store.amend(crash.id, lambda it: replace(it, observations=tuple(lines)))
