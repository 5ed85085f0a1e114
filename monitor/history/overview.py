"""The report on a day or a week: what ran, what failed, what it cost, and what to restart."""

from collections import Counter
from collections.abc import Iterable, Sequence

from monitor.core.formatting import counted, duration, hours, number, printable, some
from monitor.history.failed_run import FailedRun, host_of, resume_words
from monitor.reports.failures import cause_of, failures, last_failure
from monitor.reports.report import RunReport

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


class Overview:
    """Of the runs that were at work in the last `seconds`."""

    def __init__(self, runs: Sequence[RunReport], seconds: float) -> None:
        self.title = f"Last {duration(seconds)}: {counted(len(runs), 'run')}"
        self._runs, self._is_long = runs, seconds > 2 * _DAY
        self.by_outcome: dict[str, list[RunReport]] = {outcome: [] for outcome in _OUTCOMES}
        self.failed: list[FailedRun] = []  #: Those that are left to restart and cost most first.
        started = {
            (run.folder, *(run.command or ())): run.started_at or 0.0
            for run in sorted(runs, key=lambda run: run.started_at or 0.0)
        }
        for run in runs:
            failure = last_failure(run.incidents, run.status)
            self.by_outcome["failed" if failure else _outcome(run)].append(run)
            if failure:
                self.failed.append(FailedRun(run, failure, _relaunched_at(run, started)))
        self.failed.sort(
            key=lambda it: (
                bool(it.relaunched_at),
                -(it.run.lost_seconds or 0) * (it.run.gpus or 1),
            )
        )
        if counts := [f"{len(its):,} {outcome}" for outcome, its in self.by_outcome.items() if its]:
            self.title += f" ({', '.join(counts)})"

    def totals(self) -> list[str]:
        """What was lost; and for more than two days, to what, where, and which share was not."""
        losers = [run for run in self._runs if run.lost_seconds]
        lost = sum(run.lost_seconds or 0 for run in losers)
        gpu_hours = sum((run.lost_seconds or 0) * (run.gpus or 0) for run in losers) / 3600
        unknown = sum(run.gpus is None for run in losers)
        costs = [hours(lost), *[f"{number(gpu_hours)} GPU hours"] * (unknown < len(losers))]
        doubt = f"; the GPU count of {counted(unknown, 'run')} is unknown" * bool(unknown)
        lines = [f"Lost: {' and '.join(costs)}{doubt}."] * bool(losers)
        if not self._is_long:
            return lines
        if total := sum(run.run_seconds or 0 for run in self._runs):
            lines.append(f"Productive: {1 - lost / total:.1%} of {hours(total)}.")
        if every := [(run, it) for run in self._runs for it in failures(run.incidents, run.status)]:
            lines.append(f"Failures by cause: {_ranked(cause_of(it) for _, it in every)}")
            lines.append(f"Failures by host: {_ranked(host_of(*each) for each in every)}")
        return lines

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
        rest = [each.run for each in self.failed[most:]] + studies[most:] if most else []
        others = [f"Also failed: {_ranked(run.run for run in rest)}"] if rest else []
        # The names of those that have not failed.
        others += [
            f"{outcome.capitalize()}: {_ranked(map(_with_restarts, runs))}"
            for outcome, runs in self.by_outcome.items()
            if runs and outcome not in ("failed", "with failed trials")
        ]
        gap = [""] if others and (self.failed or studies) else []
        return list(map(printable, lines + gap + others))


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


def _relaunched_at(run: RunReport, started: dict[tuple[str | None, ...], float]) -> float | None:
    """When its command was last started after its end: as it was, or so that it resumes."""
    if not (run.command and run.ended_at):
        return None
    ways = ((), resume_words(run, run.checkpoint))
    latest = max(started.get((run.folder, *run.command, *added), 0.0) for added in ways)
    # Times are kept to the second, and a shell's loop starts it again within one.
    return latest if latest >= run.ended_at and latest != run.started_at else None


def _ranked(names: Iterable[str]) -> str:
    counts = Counter(names).most_common()
    return some([f"{name} ({n:,})" if n > 1 else name for name, n in counts], _MOST_NAMES)
