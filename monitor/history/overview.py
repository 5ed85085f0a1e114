"""The report on a day or a week: what ran, what failed, what it cost, and what to restart."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from monitor.core.formatting import clock, counted, duration, number, printable, some
from monitor.core.model import Incident
from monitor.reports.failures import cause_of, failures, last_failure
from monitor.reports.report import CHECKPOINT_MARK, RunReport

_DAY = 86400
_MOST_NAMES, _SUMMARY = 6, 240
#: Worst first.
_OUTCOMES = (
    "failed",
    "with failed trials",
    "not known",
    "with an alert",
    "stopped",
    "running",
    "finished",
)
#: By a crash's `restart`, or else by the alert's kind. What else has failed is the learning.
_RESTART = {
    "no": "a restart will not help until something is changed",
    "elsewhere": "restart it on another machine",
    "once": "restart it once",
    "yes": "restart it",
    "stall": "restart it",
}


class FailedRun(NamedTuple):
    run: RunReport
    failure: Incident
    #: When its command was started again, which leaves nothing to do.
    relaunched_at: float | None

    @property
    def heading(self) -> str:
        run = self.run
        end = f"{run.status} at {clock(run.ended_at)}" if run.ended_at else f"still {run.status}"
        return f"{run.run}: {cause_of(self.failure)}, {end} {self.host_and_loss}"

    @property
    def host_and_loss(self) -> str:
        run, cost = self.run, _hours(self.run.lost_seconds or 0)
        if run.gpus:
            cost += f" on {counted(run.gpus, 'GPU')}"
        return f"on {host_of(run, self.failure)}" + f"; {cost} lost" * bool(run.lost_seconds)

    @property
    def next_step(self) -> str:
        """What is to be done with `command`."""
        run, cause = self.run, self.failure.cause
        if self.relaunched_at:
            return f"It was started again at {clock(self.relaunched_at)}."
        key = cause.restart if cause else self.failure.kind
        advice = _RESTART.get(key, "find the cause before you restart it")
        advice = advice.capitalize() if run.ended_at else f"Stop it first; {advice}"
        checkpoint = quoted(run.checkpoint) if run.checkpoint else self.failure.checkpoint
        where = f"Checkpoint: {checkpoint}" if checkpoint else "No checkpoint is known."
        return f"{advice}. " + "Its command is not known. " * (not run.command) + where

    @property
    def command(self) -> str:
        """For a shell, on one line."""
        run = self.run
        if self.relaunched_at or not run.command:
            return ""
        there = f"cd {quoted(run.folder)} && " if run.folder else ""
        path = run.checkpoint
        resume = [word.replace(CHECKPOINT_MARK, path) for word in run.resume_with] if path else []
        return there + " ".join(map(quoted, run.command + resume))


class Overview:
    """Of the runs that were at work in the last `seconds`."""

    def __init__(self, runs: Sequence[RunReport], seconds: float) -> None:
        self.title = f"Last {duration(seconds)}: {counted(len(runs), 'run')}"
        self._runs, self._is_long = runs, seconds > 2 * _DAY
        self.by_outcome: dict[str, list[RunReport]] = {outcome: [] for outcome in _OUTCOMES}
        self.failed: list[FailedRun] = []  #: Those that are left to restart and cost most first.
        started = {_launch(run): run.started_at for run in sorted(runs, key=_start)}
        for run in runs:
            failure = last_failure(run.incidents, run.status)
            self.by_outcome["failed" if failure else _outcome(run)].append(run)
            if failure:
                again = (started[_launch(run)] or 0) if run.command and run.ended_at else 0
                self.failed.append(
                    FailedRun(run, failure, again if again > (run.ended_at or 0) else None)
                )
        self.failed.sort(key=lambda it: (bool(it.relaunched_at), -_cost(it.run)))
        if counts := [f"{len(its):,} {outcome}" for outcome, its in self.by_outcome.items() if its]:
            self.title += f" ({', '.join(counts)})"

    def totals(self) -> list[str]:
        """What was lost; and for more than two days, to what, where, and which share was not."""
        losers = [run for run in self._runs if run.lost_seconds]
        lost = sum(run.lost_seconds or 0 for run in losers)
        gpu_hours = sum((run.lost_seconds or 0) * (run.gpus or 0) for run in losers) / 3600
        unknown = sum(run.gpus is None for run in losers)
        costs = [_hours(lost), *[f"{number(gpu_hours)} GPU hours"] * (unknown < len(losers))]
        doubt = f"; the GPU count of {counted(unknown, 'run')} is unknown" * bool(unknown)
        lines = [f"Lost: {' and '.join(costs)}{doubt}."] * bool(losers)
        if not self._is_long:
            return lines
        if total := sum(run.run_seconds or 0 for run in self._runs):
            lines.append(f"Productive: {1 - lost / total:.1%} of {_hours(total)}.")
        if every := [(run, it) for run in self._runs for it in failures(run.incidents, run.status)]:
            lines.append(f"Failures by cause: {_ranked(cause_of(it) for _, it in every)}")
            lines.append(f"Failures by host: {_ranked(host_of(*each) for each in every)}")
        return lines

    def others(self) -> list[str]:
        """The names of the runs that have not failed."""
        return [
            f"{outcome.capitalize()}: {_ranked(map(_with_restarts, runs))}"
            for outcome, runs in self.by_outcome.items()
            if runs and outcome not in ("failed", "with failed trials")
        ]

    def lines(self, most: int | None) -> list[str]:
        """All but the title, with up to `most` failed runs in full. Each is printable."""
        lines = self.totals()
        for each in self.failed[:most]:
            summary = each.failure.summary
            summary = summary if len(summary) <= _SUMMARY else f"{summary[:_SUMMARY]}…"
            lines += ["", each.heading, f"  {summary}", f"  {each.next_step}"]
            lines += [f"    {each.command}"] if each.command else []
        studies = self.by_outcome["with failed trials"]
        for run in studies[:most]:
            tally, *details = run.trial_outcome
            lines += ["", f"{run.run}: {run.status}, {tally}", *(f"  {it}" for it in details)]
        rest = (
            [it.run for it in (*(f.run for f in self.failed[most:]), *studies[most:])]
            if most
            else []
        )
        others = [f"Also failed: {_ranked(rest)}"] * bool(rest) + self.others()
        return list(
            map(printable, lines + [""] * bool(others and (self.failed or studies)) + others)
        )


def host_of(run: RunReport, failure: Incident) -> str:
    return (failure.cause and failure.cause.host) or run.host or run.labels.get("instance", "")


def quoted(word: str) -> str:
    """As one word of a shell. What cannot be shown is spelt out, as bash and zsh read it."""
    if word == printable(word):
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    spelt = (chr(it) if 32 <= it < 127 and it not in b"\\'!" else f"\\x{it:02x}" for it in data)
    return f"$'{''.join(spelt)}'"


def _outcome(run: RunReport) -> str:
    """Of a run with no failure."""
    is_unseen = run.status == "running" and run.input_problem and not run.records
    if run.status in ("ended", "stalled", "crashed") or run.is_unwatched or is_unseen:
        return "not known"
    if run.has_failed_trials:
        return "with failed trials"
    return "with an alert" if any(i.is_alert and i.active for i in run.incidents) else run.status


def _with_restarts(run: RunReport) -> str:
    """Its name, and what it has been started again after."""
    causes = dict.fromkeys(map(cause_of, failures(run.incidents, run.status)))
    return run.run + f" (restarted after {' and '.join(causes)})" * bool(causes)


def _launch(run: RunReport) -> tuple[str | None, ...]:
    return (run.folder, *(run.command or ()))


def _start(run: RunReport) -> float:
    return run.started_at or 0.0


def _cost(run: RunReport) -> float:
    return (run.lost_seconds or 0) * (run.gpus or 1)


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else duration(seconds)


def _ranked(names: Iterable[str]) -> str:
    counts = Counter(names).most_common()
    return some([f"{name} ({n:,})" if n > 1 else name for name, n in counts], _MOST_NAMES)
