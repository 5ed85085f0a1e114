"""`--restart`: whether a job that has died or hung starts again, and what its alert says."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from monitor.core import clock
from monitor.core.formatting import counted, duration
from monitor.core.model import Incident, IncidentChange, Severity
from monitor.core.redaction import redact
from monitor.daemon.runs.checkpoints import Checkpoint, last_before, whole_checkpoints
from monitor.daemon.runs.watched_run import WatchedRun
from monitor.launch.messages import CalledOff, Restart
from monitor.reports.report import CHECKPOINT_MARK

_KINDS = frozenset({"crash", "stall"})
_FIRST_PAUSE, _LONGEST_PAUSE = 5, 300
#: A job that has said that it dies gets so long to say why, and to exit.
_DYING_SECONDS = 5
_IN_VAIN = {"no": "that would not help", "elsewhere": "it needs another machine"}


class Restarts:
    """`screen` holds an alert that may call for a restart, and one other thread calls the rest."""

    def __init__(
        self, most: int, resume_with: Sequence[str], stop_on: Collection[str], folder: str
    ) -> None:
        self.has_given_up = False  #: On a job that still lives, and is to be killed.
        self.kinds = _KINDS if most else frozenset()  #: Of the alerts that are for it to act on.
        self._most, self.resume_with, self._folder = most, resume_with, folder
        self._kills = {"stall", *stop_on}
        self._count = 0
        self._due_at: float | None = None  # When to decide on the alert that is held.
        self._decided: set[str] = set()  # Ids.
        self._promised: Incident | None = None  # The warning of a restart that is under way.
        self._stalled_at = -1
        self._resumed_from: Checkpoint | None = None

    def screen(self, run: WatchedRun, changes: list[IncidentChange]) -> list[IncidentChange]:
        """What a job says as it is killed is no news, and does not end its alert."""
        if promised := self._promised:
            return [
                it for it in changes if not it.incident.active and it.incident.id != promised.id
            ]
        for _, incident in changes:
            if self._is_undecided(incident) and self._due_at is None:
                run.job.is_doomed = True
                self._due_at = time.monotonic() + _DYING_SECONDS * incident.certain
                run.holds += 1
        return changes

    def is_due(self, has_ended: bool) -> bool:
        return self._due_at is not None and (has_ended or time.monotonic() >= self._due_at)

    def decide(self, run: WatchedRun, has_ended: bool, may_restart: bool) -> Restart | None:
        """Lets the held alert go, with what is done about it.

        A crash and a stall that come together are one failure, which the crash speaks for.
        """
        with run.lock:
            alerts = {each.id: each for each in run.pipeline.incidents if each.active}
            restart = None
            due = sorted(filter(self._is_undecided, alerts.values()), key=lambda it: not it.cause)
            if may_restart and due:
                incident = due[0]
                restart, words = self._plan(run, incident, alerts)
                must_end = any(each.kind in self._kills for each in due)
                self.has_given_up = must_end and not (restart or has_ended)
                words += ", and has killed it" * self.has_given_up
                self._decided.update(each.id for each in due)
                decided = _with_words(incident, words, "warning" if restart else "critical")
                run.amend(incident.id, lambda it: _with_words(it, words, decided.severity))
                for each in due[1:]:
                    run.amend(
                        each.id,
                        lambda it: replace(it, severity=decided.severity, symptom_of=decided.id),
                    )
                self._promised = decided if restart or self.has_given_up else None
            self._release(run)
        return restart

    def note_started(self, run: WatchedRun) -> None:
        """The pipeline has been told of the new attempt."""
        with run.lock:
            promised, self._promised = self._promised, None
            assert promised
            if not any(each.id == promised.id and each.active for each in run.pipeline.incidents):
                promised = replace(promised, end_reason="superseded", ended_at=clock.now())
                run.publish([IncidentChange("ended", promised)])
            run.show(promised)

    def call_off(self, run: WatchedRun, reason: CalledOff) -> None:
        """A warning has said that the job would be back, so that it is not is a page.

        Not so if its user has stopped it, and knows.
        """
        with run.lock:
            assert self._promised
            severity: Severity = "warning" if reason.by_user else "critical"
            words = f"That did not happen: {reason.why}"
            failed = run.show(_with_words(self._promised, words, severity))
            if not reason.by_user:
                run.send([IncidentChange("escalated", failed)])

    def close(self, run: WatchedRun) -> None:
        """Nothing is held from now on."""
        with run.lock:
            self.kinds = frozenset()
            self._release(run)

    def _is_undecided(self, incident: Incident) -> bool:
        is_grave = incident.kind in self.kinds and incident.severity == "critical"
        return is_grave and incident.active and incident.id not in self._decided

    def _release(self, run: WatchedRun) -> None:
        if self._due_at is not None:
            self._due_at, run.job.is_doomed = None, False
            run.release()

    def _plan(
        self, run: WatchedRun, incident: Incident, alerts: dict[str, Incident]
    ) -> tuple[Restart | None, str]:
        """A stall may follow a crash, whose cause then counts; a crash may follow a NaN."""
        evaluator = run.pipeline.evaluator
        step, root = evaluator.run.step or 0, alerts.get(incident.symptom_of or "", incident)
        cause, trouble = incident.cause or root.cause, math.inf
        if root.kind not in _KINDS:
            trouble = root.onset_step or 0
        elif (
            self._resumed_from
            and cause
            and cause.kind == "data"
            and evaluator.run.job.errors.of_new_launch
        ):
            trouble = self._resumed_from.step  # It could not be loaded.
        whole = whole_checkpoints(evaluator.run.checkpoints, step, self._folder)
        checkpoint = last_before(whole, trouble)
        needs_one = any(CHECKPOINT_MARK in word for word in self.resume_with)
        reasons = (
            cause and _IN_VAIN.get(cause.restart),
            not cause and step <= self._stalled_at and "it hung again with no progress",
            self._count >= self._most and f"it has had its {counted(self._most, 'restart')}",
            needs_one and whole and not checkpoint and "none of its checkpoints can be used",
        )
        if why := next(filter(None, reasons), None):
            return None, f"runvitals does not restart it, since {why}"
        pause = min(_FIRST_PAUSE * 2**self._count, _LONGEST_PAUSE)
        self._count, self._resumed_from = self._count + 1, checkpoint
        self._stalled_at = -1 if cause else step
        variables = {"RUNVITALS_ATTEMPT": str(self._count + 1)}
        arguments, how = [] if needs_one else list(self.resume_with), "with no checkpoint known"
        if checkpoint:
            variables["RUNVITALS_CHECKPOINT"] = checkpoint.path
            arguments = [
                word.replace(CHECKPOINT_MARK, checkpoint.path) for word in self.resume_with
            ]
            how = ("from " if needs_one else "with RUNVITALS_CHECKPOINT=") + redact(checkpoint.path)
        words = f"runvitals restarts it in {duration(pause)} ({self._count} of {self._most}), {how}"
        return Restart(pause, arguments, variables), words


def _with_words(incident: Incident, words: str, severity: Severity) -> Incident:
    """It is sent for itself, even if it is a symptom of an alert that has been sent."""
    summary = f"{incident.summary}. {words}"
    return replace(incident, summary=summary, severity=severity, symptom_of=None)
