"""Whether the processes that write one run's files still live, and how they exited."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from psutil import boot_time

from monitor.core.events import STOP_SIGNALS
from monitor.jobs.exits import ExitWatch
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

State = Literal["unseen", "alive", "closed", "gone"]

#: A process is a writer once it has held a file for so long. A single write takes less.
_HELD_SECONDS = 1.9
#: A process closes its files before it ends. If it outlives them for so long, it has other work.
_CLOSING_SECONDS = 30.0
#: The files must rest for so long before the job is gone.
_QUIET_SECONDS = 1.5
#: What is written so long after the last writer went comes from one that we cannot see.
_LAST_WRITE_SECONDS = 5.0
#: For so long after a trainer has gone, the shell that started it may start the next.
_HANDOVER_SECONDS = 5.0
_MAX_PAUSE_SECONDS = 30.0
_MAX_WRITERS = 32


class RunFiles(NamedTuple):
    """How a run's files stand, as far as they have been read."""

    inodes: Sequence[tuple[str, int]]  #: Each with its path.
    modified_at: float
    step: int | None
    steps_left: bool = False


@dataclass(slots=True)
class _Seen:
    writer: Writer
    since: float
    exit: ExitWatch
    confirmed: bool = False
    closed_at: float | None = None


class _Exit(NamedTuple):
    process: Process
    status: int | None
    at: float  #: On the wall clock, when it was noticed.
    is_helper: bool  #: A trainer started it, and answers for it: a data loader's worker, say.

    @property
    def is_stop(self) -> bool:
        status = self.status or 0
        return (-status if status < 0 else status - 128) in STOP_SIGNALS

    @property
    def failed(self) -> bool:
        return bool(self.status) and not self.is_stop


class RunWriters:
    def __init__(self, saved: dict[str, Any]) -> None:
        """Takes an earlier `saved`. Process ids of another boot or namespace prove nothing."""
        self.state: State = "unseen"
        self.saved = saved  #: As data for JSON.
        self._seen: dict[int, _Seen] = {}
        self._exits: list[_Exit] = []  # Since the last step, or the last start of a trainer.
        self._saw_trainer = False  # Something other than a shell or `tee` has been a writer.
        self._saw_steps = False  # The run has advanced while it had a writer.
        self._files: RunFiles | None = None
        self._changed_at = self._scanned_at = self._asked_at = 0.0
        self._lost_at = 0.0  # When the last trainer let go of the files.
        self._all_gone_at: tuple[float, float] | None = None  # On the monotonic and the wall clock.
        self._pause = 0.0
        if saved and saved["scope"] == pid_scope():
            self._saw_trainer, self._saw_steps = saved["saw"]
            for process, *rest in saved["writers"]:
                writer = Writer(Process(*process), *rest)
                self._seen[writer.process.pid] = _Seen(writer, 0.0, ExitWatch(writer.process), True)
            self.state = "alive" if any(saved["saw"]) else "unseen"

    def pids(self) -> list[int]:
        """The writers that still live. Shells and `tee` count only if there is nothing else."""
        seen = [each.writer.process for each in list(self._seen.values()) if each.confirmed]
        living = [process for process in seen if not is_gone(process)]
        return sorted(each.pid for each in [p for p in living if not p.is_wrapper] or living)

    def update(
        self, files: RunFiles, scanner: ProcessScanner, last: bool = False
    ) -> JobNews | None:
        """None while it waits for a scan or for the files to rest, unless it is the `last` call.

        A failure waits for neither.
        """
        state = self._update(files, scanner, time.monotonic())
        if state is not None:  # So that a restart while it waits still knows who has gone.
            self.saved = self._save()
        worst = self._worst_exit(files.steps_left)
        living = [each.writer.process for each in self._seen.values() if each.confirmed]
        trainers = [process for process in living if not process.is_wrapper]
        if worst and worst.status is not None:
            is_over = state == "gone" or (state and self._lost_at and not trainers)
            if worst.failed or is_over or last:
                survivors = "trainer" if trainers else "shell" if living else ""
                return JobNews("exited", survivors, worst.status)
        if state == "alive" and living:
            started = min(process.started for process in trainers or living)
            return JobNews(state, "its process", since=boot_time() + started)
        return None if state is None else JobNews() if state == "unseen" else JobNews(state)

    def _worst_exit(self, steps_left: bool) -> _Exit | None:
        """A job that is done kills its helpers, and stops whatever it has in the background."""

        def badness(each: _Exit) -> tuple[bool, ...]:
            is_trainer, unknown = not each.process.is_wrapper, each.status is None
            return each.failed, is_trainer, each.is_stop == steps_left, unknown

        counted = (it for it in self._exits if not it.is_helper or (it.failed and steps_left))
        return max(counted, key=badness, default=None)

    def _update(self, files: RunFiles, scanner: ProcessScanner, now: float) -> State | None:
        self._note(files, now)
        if scanner.latest.taken_at > self._scanned_at:
            index, self._scanned_at = scanner.latest, scanner.latest.taken_at
            self._add([each for file in files.inodes for each in index.writers(*file)], now)
        holding = self._check(now)
        if any(not each.is_wrapper for each in holding):
            self._saw_trainer, self._lost_at, self._all_gone_at = True, 0.0, None
            self.state, self._pause = "alive", 0.0
        elif holding and not self._saw_trainer:
            self._lost_at, self._all_gone_at = 0.0, None
            self.state = "alive" if self._saw_steps else "unseen"
            self._search(scanner, now)
        elif self.state == "alive" or self._lost_at:
            return self._after_loss(files, scanner, now)
        elif self._changed_at > self._scanned_at:
            self._search(scanner, now)
        return self.state

    def _save(self) -> dict[str, Any]:
        writers = [each.writer for each in self._seen.values() if each.confirmed]
        saw = [self._saw_trainer, self._saw_steps]
        return {"scope": pid_scope(), "saw": saw, "writers": writers} if writers else {}

    def _note(self, files: RunFiles, now: float) -> None:
        old, self._files = self._files, files
        if old == files:
            return
        self._changed_at = now
        if old and old.inodes != files.inodes:
            self._pause = 0.0
        if old and old.step != files.step:
            stepped_at = files.modified_at - _LAST_WRITE_SECONDS
            self._exits = [each for each in self._exits if each.at > stepped_at]
            self._saw_steps = bool(self._seen) or (self._saw_steps and self.state == "alive")
        if self.state in ("gone", "closed"):  # These may be its last lines, or another's first.
            self.state, self._lost_at = "unseen", now

    def _add(self, writers: list[Writer], now: float) -> None:
        for writer in sorted(writers, key=lambda each: (not each.console, each.process.started)):
            process = writer.process
            known = self._seen.get(process.pid)
            if known and known.writer.process.started == process.started:
                # After an `exec` it has another name.
                if known.writer.process != process or not still_open(known.writer):
                    known.writer = writer
            elif len(self._seen) < _MAX_WRITERS:
                # It has had its console from its start, unless it is a shell that redirects one.
                from_start = writer.console and not process.is_wrapper
                age = uptime() - process.started if from_start else 0.0
                self._seen[process.pid] = _Seen(writer, now - age, ExitWatch(process))

    def _check(self, now: float) -> list[Process]:
        """The writers that hold a file now. After the first trainer, others are asked less."""
        holding: list[Process] = []
        trainers = {pid for pid, it in self._seen.items() if not it.writer.process.is_wrapper}
        trainers |= {each.process.pid for each in self._exits if not each.process.is_wrapper}
        for pid, each in list(self._seen.items()):
            process = each.writer.process
            has_trainer = holding and not holding[-1].is_wrapper
            if has_trainer and each.confirmed and each.exit.reaped() is None:
                continue
            if still_open(each.writer):
                each.closed_at = None
                if not each.confirmed and now - each.since >= _HELD_SECONDS:
                    each.confirmed = True
                    if self._lost_at or self.state != "alive":  # It is another launch.
                        self._exits = self._exits if process.is_wrapper and self._lost_at else []
                if each.confirmed and not has_trainer:
                    holding.append(process)
            elif not each.confirmed:
                del self._seen[pid]
            elif is_gone(process):
                del self._seen[pid]
                ended = _Exit(process, each.exit.status(), time.time(), process.parent in trainers)
                self._exits = [*self._exits[1 - _MAX_WRITERS :], ended]
            elif each.closed_at is None:
                each.closed_at = now
            elif now - each.closed_at > _CLOSING_SECONDS:
                del self._seen[pid]
                if not self._seen:
                    self._forget("unseen")
        return holding

    def _after_loss(self, files: RunFiles, scanner: ProcessScanner, now: float) -> State | None:
        """No known trainer holds a file any more."""
        self._lost_at = self._lost_at or now
        if self._seen:  # A shell outlives it, it lives on without the files, or another has come.
            self._all_gone_at = None
            self._search(scanner, now)
            if now - self._lost_at < _HANDOVER_SECONDS:
                return None
            # The trainer has closed them for good, as a sweep does those of each trial.
            closed = all(it.closed_at and not it.writer.console for it in self._seen.values())
            rests = now - self._changed_at >= _QUIET_SECONDS
            lives = any(each.confirmed and not each.closed_at for each in self._seen.values())
            self.state = "closed" if closed and rests and self._saw_steps else "unseen"
            self.state = "alive" if lives else self.state
            return self.state
        self._all_gone_at = self._all_gone_at or (now, max(time.time(), files.modified_at))
        since = max(self._all_gone_at[0], self._changed_at)
        if files.modified_at > self._all_gone_at[1] + _LAST_WRITE_SECONDS:
            self._forget("unseen")
            self._search(scanner, now)
        elif self._scanned_at < since:
            scanner.request(urgent=True)
        elif now - since >= _QUIET_SECONDS:
            self._forget("gone")
        return None if self._lost_at else self.state

    def _forget(self, state: State) -> None:
        self.state, self._lost_at, self._pause = state, 0.0, 0.0
        self._saw_trainer = self._saw_steps = False

    def _search(self, scanner: ProcessScanner, now: float) -> None:
        """Ask for scans ever more seldom, since the writer may be on another machine."""
        if now - self._asked_at >= self._pause:
            scanner.request(urgent=not self._pause)
            self._asked_at, self._pause = now, min(2 * self._pause or 1.0, _MAX_PAUSE_SECONDS)
