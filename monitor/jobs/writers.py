"""Whether the processes that write one run's files still live."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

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


@dataclass(slots=True)
class _Seen:
    writer: Writer
    since: float
    confirmed: bool = False
    closed_at: float | None = None


class RunWriters:
    def __init__(self, saved: dict[str, Any]) -> None:
        """Takes an earlier `saved`. Process ids of another boot or namespace prove nothing."""
        self.state: State = "unseen"
        self.saved = saved  #: As data for JSON.
        self._seen: dict[int, _Seen] = {}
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
                self._seen[writer.process.pid] = _Seen(writer, 0.0, confirmed=True)
            self.state = "alive" if any(saved["saw"]) else "unseen"

    def pids(self) -> list[int]:
        """The writers that still live. Shells and `tee` count only if there is nothing else."""
        seen = [each.writer.process for each in list(self._seen.values()) if each.confirmed]
        living = [process for process in seen if not is_gone(process)]
        return sorted(each.pid for each in [p for p in living if not p.is_wrapper] or living)

    def update(self, files: RunFiles, scanner: ProcessScanner) -> State | None:
        """The state, or None while it waits for a scan or for the files to rest."""
        state = self._update(files, scanner, time.monotonic())
        if state is not None:  # So that a restart while it waits still knows who has gone.
            self.saved = self._save()
        return state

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
                self._seen[process.pid] = _Seen(writer, now - age)

    def _check(self, now: float) -> list[Process]:
        """The writers that hold a file now, up to the first trainer among them."""
        holding = []
        for pid, each in list(self._seen.items()):
            process = each.writer.process
            if still_open(each.writer):
                each.closed_at = None
                each.confirmed |= now - each.since >= _HELD_SECONDS
                if each.confirmed:
                    holding.append(process)
                    if not process.is_wrapper:
                        break
            elif not each.confirmed or is_gone(process):
                del self._seen[pid]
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
            self.state = "closed" if closed and rests and self._saw_steps else "unseen"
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
