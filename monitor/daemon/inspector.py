"""Adds a job's stacks and the state of its GPUs to an alert, before that is sent."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from monitor.core.inspection import Inspection
from monitor.core.model import Incident, IncidentChange
from monitor.daemon.console import log
from monitor.daemon.runs.watched_run import WatchedRun
from monitor.detect import advice
from monitor.settings.config import Config

#: The longest that an alert waits.
_SECONDS = 8.5
_MOST_AT_ONCE = 16
_KINDS = ("stall", "crash", "throughput_drop")
#: Slurm is about to kill us too, and no GPU is to blame.
_BY_SCHEDULER = ("time_limit", "preempted")
_LATE = Inspection(problems=("No stacks: no answer came in time",))


class Inspector:
    """Each look has a thread. Its run is read meanwhile, but is not saved, and so sends nothing."""

    def __init__(self, config: Callable[[], Config]) -> None:
        self._config = config
        self._turns = threading.Semaphore(_MOST_AT_ONCE)
        self._counts = Counter[str]()  # Of the looks that are `asking`, and of those `holding`.
        self._changed = threading.Condition()

    def screen(self, run: WatchedRun, changes: list[IncidentChange]) -> list[IncidentChange]:
        for what, incident in changes:
            is_alive = bool(run.pipeline.evaluator.run.job.alive) and not incident.certain
            is_wanted = incident.kind in _KINDS and (is_alive or incident.kind == "crash")
            by_scheduler = incident.cause and incident.cause.kind in _BY_SCHEDULER
            is_news = incident.is_alert and incident.active and not incident.predicted
            is_wanted = (is_wanted or run.job.is_doomed) and not by_scheduler
            if is_news and what != "revised" and is_wanted and _is_reachable(run):
                run.holds += 1
                self._count(asking=1, holding=1)
                wants_stacks = is_alive and (incident.kind == "stall" or run.job.is_doomed)
                _start(self._complete, run, incident.id, wants_stacks)
        return changes

    def wait(self) -> None:
        """Until no alert is held."""
        with self._changed:
            self._changed.wait_for(lambda: not self._counts["holding"], _SECONDS + 1)

    def count_gpus(self, runs: Iterable[WatchedRun]) -> None:
        """Ask NVML about one job that is training, since a dead one is on no GPU any more."""
        for run in runs:
            job, is_alive = run.job, run.pipeline.evaluator.run.job.alive
            is_unknown = job.gpus_seen is None and not (job.invocation.gpus or _slurm_id(run))
            if is_unknown and is_alive and run.pipeline.reader.records:
                job.note_gpus(self.look(run, wants_stacks=False).gpu_count)
                run.mark_changed()
                break

    def look(self, run: WatchedRun, wants_stacks: bool = True) -> Inspection:
        """Even starting a program can hang, on the very file system that the job is stuck on."""
        found: list[Inspection] = []
        _start(lambda: found.append(self._ask(run, wants_stacks))).join(_SECONDS)
        return found[0] if found else _LATE if wants_stacks else Inspection()

    def _ask(self, run: WatchedRun, wants_stacks: bool) -> Inspection:
        job, config, is_alive = run.job, self._config(), run.pipeline.evaluator.run.job.alive
        pids = [job.own_pid] if job.own_pid and is_alive else job.writers.pids()
        slurm_id = _slurm_id(run)
        deadline = time.monotonic() + _SECONDS
        with self._turns:
            if time.monotonic() > deadline or not _is_reachable(run):
                return Inspection()
            try:
                from monitor.jobs.inspection import inspect_job
                from monitor.jobs.probe import ProbeRequest

                request = ProbeRequest(pids, job.own_variables, wants_stacks)
                return inspect_job(request, slurm_id if config.slurm else "")
            except Exception:  # The alert must go out without it.
                log.exception("%s: a fault in runvitals; please report it", run.name)
                return Inspection()

    def _complete(self, run: WatchedRun, incident_id: str, wants_stacks: bool) -> None:
        deadline = time.monotonic() + _SECONDS
        try:
            found = self.look(run, wants_stacks)
            run.amend(incident_id, lambda incident: _with(incident, found, run))
            run.logger.inspected(found)
        finally:
            self._count(asking=-1)
            with self._changed:  # Alerts that came together still go in one message.
                left = deadline - time.monotonic()
                self._changed.wait_for(lambda: not self._counts["asking"], left)
            with run.lock:
                run.holds -= 1
            run.saver.save_soon(run)
            self._count(holding=-1)

    def _count(self, **changes: int) -> None:
        with self._changed:
            self._counts.update(changes)
            self._changed.notify_all()


def _slurm_id(run: WatchedRun) -> str:
    return run.job.own_slurm_id or (
        run.job.slurm_id if run.pipeline.evaluator.run.job.alive else ""
    )


def _is_reachable(run: WatchedRun) -> bool:
    """Otherwise the job is elsewhere, and this machine's GPUs say nothing of it."""
    return bool(run.job.own_pid or run.job.writers.were_seen or _slurm_id(run))


def _with(incident: Incident, found: Inspection, run: WatchedRun) -> Incident:
    """The place of a hang leads its summary, and replaces the advice on how to find that."""
    was_placed = bool(incident.stacks)
    of_trials = incident.observations if incident.is_of_trial_alone else run.report().trial_outcome
    lines = (*of_trials, *found.lines)
    incident = replace(incident, stacks=found.stacks, observations=lines)
    if incident.kind != "stall" or was_placed or not found.stacks:
        return incident
    odd, tips = found.stacks[0], run.config.profile.rules.advice["stall"]
    fact = "all waiting" if odd.doing.startswith("wait") else odd.state
    outdated = {tip.text for tip in tips if "stacks" in tip.unless}
    return replace(
        incident,
        summary=f"{found.place}. {incident.summary}",
        advice=advice.choose([tip for tip in tips if tip.when], None, {fact})
        + tuple(text for text in incident.advice if text not in outdated),
    )


def _start(call: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=call, args=arguments, name="inspect", daemon=True)
    thread.start()
    return thread
