"""Whether the processes that write one run's files still live, and how they exited."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from psutil import boot_time

from monitor.detect.causes import is_failing, stop_of_status
from monitor.jobs.exits import ExitWatch
from monitor.jobs.invocation import Invocation
from monitor.jobs.news import JobNews
from monitor.jobs.processes import (
    Process,
    ProcessScanner,
    Writer,
    is_gone,
    pid_scope,
    still_open,
    uptime,
)

#: A process is a writer once it has held a file for so long. A single write takes less.
_HELD_SECONDS = 1.9
#: A process closes its files before it ends. If it outlives them for so long, their job is over,
_CLOSED_SECONDS = 5.0
#: and after so long its exit belongs to other work.
_FORGOTTEN_SECONDS = 30.0
#: The files must rest for so long before the job is over.
_QUIET_SECONDS = 1.5
#: What is written so long after an exit shows that the job has gone on.
_LAST_WRITE_SECONDS = 5.0
_MAX_PAUSE_SECONDS, _MAX_WRITERS = 30.0, 32


class RunFiles(NamedTuple):
    """How a run's files stand, as far as they have been read."""

    inodes: Sequence[tuple[str, int]]  #: Each with its path.
    modified_at: float
    step: int | None
    steps_left: bool = False


@dataclass(slots=True)
class _Hold:
    """The time for which one process was seen to have a file open."""

    writer: Writer
    since: float
    until: float
    exit: ExitWatch

    @property
    def counts(self) -> bool:
        return self.until - self.since >= _HELD_SECONDS


class _Exit(NamedTuple):
    process: Process
    status: int | None
    at: float  #: On the files' clock.
    is_helper: bool  #: A trainer started it, and answers for it: a data loader's worker, say.


class RunWriters:
    def __init__(self, saved: dict[str, Any]) -> None:
        """Takes an earlier `saved`. Process ids of another boot or namespace prove nothing."""
        self.saved = saved  #: As data for JSON.
        self.invocation: Invocation | None = None  #: Of the first of the latest trainers.
        self._holds: dict[int, _Hold] = {}
        self._holders: list[Process] = []  # That have a file open now: the trainers, if any.
        self._exits: list[_Exit] = []  # Of this launch, and with no step after them.
        self._saw_steps = False  # The run has advanced while it had a writer.
        self._files = RunFiles((), 0.0, None)
        self._booted_at = boot_time()  # Asked anew for each process, as the clock may be set.
        self._changed_at = self._scanned_at = self._ask_at = self._pause = 0.0
        if saved and saved["scope"] == pid_scope():
            self._saw_steps, now = saved["saw"][-1], time.monotonic()
            for process, *rest in saved["writers"]:
                self._add(Writer(Process(*process), *rest), now, age=2 * _HELD_SECONDS)
            self._holders = self._find_holders(now)

    @property
    def were_seen(self) -> bool:
        """Whether the job is, or was until its end, on this machine."""
        return bool(self._holds or self._exits)

    def pids(self) -> list[int]:
        """The writers that still live. Shells and `tee` count only if there is nothing else."""
        return sorted(process.pid for process in self._holders if not is_gone(process))

    def update(
        self, files: RunFiles, scanner: ProcessScanner, last: bool = False
    ) -> JobNews | None:
        """None while it waits for a scan or for the files to rest, unless it is the `last` call.

        A failure waits for neither.
        """
        now = time.monotonic()
        self._note(files, now)
        self._take_scan(files, scanner, now)
        self._check_holders(now)
        self._collect_exits(files, now)
        self._ask_for_scan(scanner, now)
        news = self._news(files, now, last)
        if news is not None:  # So that a restart while it waits still knows who has gone.
            writers = [hold.writer for hold in self._holds.values() if hold.counts]
            saved = {"scope": pid_scope(), "saw": [self._saw_steps], "writers": writers}
            self.saved = saved if writers else {}
        return news

    def _news(self, files: RunFiles, now: float, last: bool) -> JobNews | None:
        holder = _kind(self._holders)
        worst = self._worst_exit(files.steps_left) if self._exits else None
        trainer_left = worst and not worst.process.is_wrapper
        status = worst.status if worst else None
        exited = None if status is None else JobNews("exited", holder, status)
        if exited and (exited.failed or last or (trainer_left and holder == "shell")):
            return exited
        if holder != "trainer" and not (trainer_left or self._saw_steps):
            return JobNews()  # A shell may hold a file that is no job's.
        if holder:
            started = min(process.started for process in self._holders)
            return JobNews("alive", "its process", since=self._booted_at + started)
        rests, holds = now - self._changed_at >= _QUIET_SECONDS, self._holds.values()
        if any(now - hold.until < _CLOSED_SECONDS for hold in holds):
            return None
        if not worst or holds:  # A sweep closes the files of each trial, and lives on.
            is_closed = holds and rests and not any(hold.writer.console for hold in holds)
            return JobNews("closed" if is_closed else "")
        is_sure = rests and self._scanned_at >= self._changed_at
        return (exited or JobNews("gone")) if is_sure else None

    def _worst_exit(self, steps_left: bool) -> _Exit | None:
        """A job that is done kills its helpers, and stops whatever it has in the background."""

        def badness(each: _Exit) -> tuple[bool, ...]:
            is_trainer, is_stop = not each.process.is_wrapper, bool(stop_of_status(each.status))
            is_unknown = each.status is None
            return (
                is_failing(each.status),
                is_trainer,
                is_stop == steps_left,
                is_unknown == is_trainer,
            )

        # A trainer gets time to show that it goes on without a helper.
        has_trainer = _kind(self._holders) == "trainer"
        ended_by = time.time() - 2 * _LAST_WRITE_SECONDS if has_trainer else math.inf
        counted = (
            it
            for it in self._exits
            if not it.is_helper or (is_failing(it.status) and steps_left and it.at < ended_by)
        )
        return max(counted, key=badness, default=None)

    def _note(self, files: RunFiles, now: float) -> None:
        old, self._files = self._files, files
        if old.inodes != files.inodes:
            self._look_again(now)
        elif old != files:
            self._changed_at = now
        if old.step != files.step or not self._holds:
            wrote_at = files.modified_at - _LAST_WRITE_SECONDS
            self._exits = [each for each in self._exits if each.at > wrote_at]
            self._saw_steps |= old.step != files.step
            self._saw_steps &= self.were_seen

    def _take_scan(self, files: RunFiles, scanner: ProcessScanner, now: float) -> None:
        index = scanner.latest
        if index.taken_at > self._scanned_at:
            self._scanned_at = index.taken_at
            writers = [each for file in files.inodes for each in index.writers(*file)]
            writers.sort(key=lambda it: (not it.console, it.process.started))
            for writer in filter(still_open, writers):
                # It has had its console from its start, unless it is a shell that redirects one.
                from_start = writer.console and not writer.process.is_wrapper
                self._add(writer, now, age=uptime() - writer.process.started if from_start else 0)

    def _add(self, writer: Writer, now: float, age: float) -> None:
        process, known = writer.process, self._holds.get(writer.process.pid)
        if not known and len(self._holds) < _MAX_WRITERS:
            self._holds[process.pid] = _Hold(writer, now - age, now, ExitWatch(process))
            self._booted_at = boot_time()
        elif known and known.writer.process.started == process.started:
            # After an `exec` it has another name.
            is_current = known.writer.process == process and still_open(known.writer)
            known.writer = known.writer if is_current else writer

    def _check_holders(self, now: float) -> None:
        for hold in self._holds.values():
            if still_open(hold.writer):
                hold.until = now
        old, self._holders = self._holders, self._find_holders(now)
        if self._holders != old and _kind(self._holders) == "trainer":
            first = min(self._holders, key=lambda it: self._holds[it.pid].writer.seniority())
            self.invocation = self.invocation if first in old else Invocation.of_process(first.pid)
        before = _kind(old)
        if before != (kind := _kind(self._holders)):
            self._look_again(now)
            if kind == "trainer" or not before:  # It is another launch.
                self._exits = []

    def _find_holders(self, now: float) -> list[Process]:
        holders = [
            it.writer.process for it in self._holds.values() if it.counts and it.until == now
        ]
        return [process for process in holders if not process.is_wrapper] or holders

    def _collect_exits(self, files: RunFiles, now: float) -> None:
        for hold in [hold for hold in self._holds.values() if hold.until < now]:
            process = hold.writer.process
            if hold.counts and is_gone(process):
                known = [it.writer.process for it in self._holds.values()]
                known += [it.process for it in self._exits]
                is_helper = any(it.pid == process.parent and not it.is_wrapper for it in known)
                status = hold.exit.status() if process.speaks_for_job else None
                ended = _Exit(process, status, max(time.time(), files.modified_at), is_helper)
                self._exits = [*self._exits[1 - _MAX_WRITERS :], ended]
            elif hold.counts and now - hold.until < _FORGOTTEN_SECONDS:
                continue
            del self._holds[process.pid]

    def _look_again(self, now: float) -> None:
        self._changed_at, self._ask_at, self._pause = now, now, 0.0

    def _ask_for_scan(self, scanner: ProcessScanner, now: float) -> None:
        """Ever more seldom, since the writer may be on another machine; but an end must be sure."""
        is_stale, is_ending = self._changed_at > self._scanned_at, self._exits and not self._holds
        if is_stale and is_ending:
            scanner.request(urgent=True)
        elif (is_stale or _kind(self._holders) == "shell") and now >= self._ask_at:
            scanner.request(urgent=not self._pause)
            self._pause = min(2 * self._pause or 1.0, _MAX_PAUSE_SECONDS)
            self._ask_at = now + self._pause


def _kind(holders: list[Process]) -> str:
    return "" if not holders else "shell" if holders[0].is_wrapper else "trainer"
