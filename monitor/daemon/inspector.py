"""Adds a job's stacks and the state of its GPUs to an alert, before that is sent."""

import threading
import time
from concurrent import futures
from dataclasses import replace

from monitor.core.inspection import Inspection
from monitor.core.model import Incident, IncidentChange
from monitor.daemon.console import log
from monitor.daemon.fleet import Fleet
from monitor.daemon.runs.watched_run import WatchedRun
from monitor.daemon.threads import in_thread
from monitor.detect import advice

#: The longest that an alert waits.
_SECONDS = 8.5
_MOST_AT_ONCE = 16
_KINDS = ("stall", "crash", "throughput_drop")
#: Slurm is about to kill us too, and no GPU is to blame.
_BY_SCHEDULER = ("time_limit", "preempted")
_LATE = Inspection(problems=("No stacks: no answer came in time",))


class Inspector:
    """Each look has a thread. Its run is read meanwhile, but is not saved, and so sends nothing."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._pool = futures.ThreadPoolExecutor(_MOST_AT_ONCE)
        #: The looks that alerts are held for, each with the thread that then lets its alert go.
        self._holding: dict[futures.Future[Inspection], threading.Thread] = {}

    def screen(self, run: WatchedRun, changes: list[IncidentChange]) -> list[IncidentChange]:
        for what, incident in changes:
            is_alive = run.is_alive and not incident.certain
            is_wanted = incident.kind in _KINDS and (is_alive or incident.kind == "crash")
            by_scheduler = incident.cause and incident.cause.kind in _BY_SCHEDULER
            is_news = incident.is_alert and incident.active and not incident.predicted
            is_wanted = (is_wanted or run.job.is_doomed) and not by_scheduler
            if is_news and what != "revised" and is_wanted and _is_reachable(run):
                run.holds += 1
                wants_stacks = is_alive and (incident.kind == "stall" or run.job.is_doomed)
                asked = self._pool.submit(self._ask, run, wants_stacks)
                self._holding[asked] = in_thread(self._complete, run, incident, asked, wants_stacks)
        return changes

    def wait(self) -> None:
        """Until no alert is held."""
        deadline = time.monotonic() + _SECONDS + 1
        for thread in list(self._holding.values()):
            thread.join(deadline - time.monotonic())

    def count_gpus(self) -> None:
        """Ask NVML about one job that is training, since a dead one is on no GPU any more."""
        for run in self._fleet.everything():
            job = run.stored.job
            is_unknown = job.gpus_seen is None and not (job.invocation.gpus or _slurm_id(run))
            if is_unknown and run.is_alive and run.pipeline.reader.records:
                job.gpus_seen = self.look(run, wants_stacks=False).gpu_count
                run.mark_changed()
                break

    def look(self, run: WatchedRun, wants_stacks: bool = True) -> Inspection:
        return _answer(self._pool.submit(self._ask, run, wants_stacks), wants_stacks)

    def _ask(self, run: WatchedRun, wants_stacks: bool) -> Inspection:
        from monitor.jobs.inspection import inspect_job
        from monitor.jobs.probe import ProbeRequest

        if not _is_reachable(run):
            return Inspection()
        job = run.job
        pids = [job.own_pid] if job.own_pid and run.is_alive else job.writers.pids()
        request = ProbeRequest(pids, job.own_variables, wants_stacks)
        return inspect_job(request, _slurm_id(run) if self._fleet.loaded.config.slurm else "")

    def _complete(
        self, run: WatchedRun, alert: Incident, asked: futures.Future[Inspection], stacks: bool
    ) -> None:
        deadline = time.monotonic() + _SECONDS
        try:
            found = _answer(asked, stacks)
            run.amend(alert.id, lambda incident: _with(incident, found, run))
            # Alerts that came together still go in one message.
            futures.wait(list(self._holding), deadline - time.monotonic())
        finally:
            run.release()
            del self._holding[asked]
        run.logger.inspected(found, alert)


def _answer(asked: futures.Future[Inspection], wants_stacks: bool) -> Inspection:
    """Even starting a program can hang, on the very file system that the job is stuck on."""
    try:
        return asked.result(_SECONDS)
    except TimeoutError:
        asked.cancel()
        return _LATE if wants_stacks else Inspection()
    except Exception:  # The alert must go out without it.
        log.exception("a fault in runvitals; please report it")
        return Inspection()


def _slurm_id(run: WatchedRun) -> str:
    return run.job.own_slurm_id or (run.stored.job.slurm_id if run.is_alive else "")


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
