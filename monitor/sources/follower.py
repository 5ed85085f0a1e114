"""Following one path through appends, rotation, truncation and a network file system's lies."""

import contextlib
import errno
import math
import os
import resource
import time
from collections.abc import Callable

from monitor.core import clock
from monitor.parse.rewrites import Verdict
from monitor.sources.chunk import CHUNK, GONE, Chunk
from monitor.sources.handle import FileHandle
from monitor.sources.position import Position
from monitor.sources.reread import Reread
from monitor.sources.rotated import find_moved, find_next, was_copied_away

#: Seconds to wait for NULs to turn into data, and for a stale size to catch up.
NUL_WAIT_SECONDS = 5
SIZE_WAIT_SECONDS = 90
#: Seconds for which a silent file is kept open, and a deleted one, which still takes up space.
_HOLD = 600
_HOLD_DELETED = 10
_BANNER = 1 << 16  # Bytes with which any two logs of a job may begin alike.
_SETTLED = 120  # A file not written for this long has no NULs that are yet to be filled.


class _RetryLater(Exception):
    """What the file shows may not be true yet: look again later."""


class Follower:
    """The path is opened anew for each poll, which also makes NFS refresh what it has cached.

    A log in use is kept open as well, while descriptors are plentiful, so that its last lines can
    be read after it has been deleted or moved to another folder.
    """

    ended = False

    def __init__(self, path: str, position: Position, now: Callable[[], float] = clock.now) -> None:
        self.path, self.position = path, position
        self.former: Position | None = None  #: The end of the file that was here before.
        self.trouble = ""
        self.lag = max(position.history - position.offset, 0)
        self.device = 0
        self.written_at = position.mtime_ns / 1e9
        self._clock = now
        self._held: FileHandle | None = None
        self._read_at = self._clock()
        self._idle: object = None  # How things stood when there was last nothing to do.
        self._waiting_since: float | None = None
        self._may_wait = True
        self._short_since: float | None = None  # Since when it has held only part of what was read.
        self.rereading = False  #: What lies before the position is yet to be given again.
        self._past: Reread | None = None
        self._past_is_history = True
        self._resumed = 0 < position.length < _BANNER  # And too little is read to know the file by.
        self._trusted = 0  # NULs before this offset are real.
        # Trainers delete checkpoint folders, which on NFS fails while a file in them is open.
        spare = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2
        self._highest_fd = 0 if path.endswith(".json") else spare

    def __del__(self) -> None:
        self.close()

    def poll(self, may_wait: bool = True) -> Chunk | None:
        """The next bytes, if any. It may block. Without `may_wait`, stale ones are taken too."""
        self._may_wait = may_wait
        live = self._open()
        try:
            chunk = self._reread(live) if self.rereading else self._poll(live)
        except _RetryLater:
            return None
        except OSError as error:  # Such as a stale handle: the next poll starts from the path.
            self.close()
            if self._past and error.errno != errno.EAGAIN:  # What was given cannot be given twice.
                self.rereading, self._past = False, None
            self.trouble = error.strerror or "it cannot be read"
            return None
        finally:
            if live and live is not self._held:
                live.close()
        self._waiting_since = self._short_since = None
        if self._held and not chunk:
            patience = _HOLD_DELETED if self._held.deleted else _HOLD
            moved = not self._held.deleted and (not live or live.inode != self._held.inode)
            if self._clock() - self._read_at > patience and not moved:
                self.close()
        if self.trouble == GONE and self._held:
            self.trouble = ""
        return chunk

    def rewind(self, history: bool) -> None:
        """Give again all that was read and is still there. The position does not move meanwhile."""
        self.rereading, self._past, self._past_is_history = True, None, history
        self.lag = max(self.position.length, 1)

    def close(self) -> None:
        self._hold(None)

    def _open(self) -> FileHandle | None:
        try:
            live = FileHandle(self.path, held=self._held)
        except OSError as error:
            gone = error.errno in (errno.ENOENT, errno.ENOTDIR)
            self.trouble = GONE if gone else error.strerror or "it cannot be opened"
            with contextlib.suppress(OSError):
                self.written_at = os.stat(self.path).st_mtime
            return None
        self.trouble, self.device = "", live.device
        return live

    def _reread(self, live: FileHandle | None) -> Chunk | None:
        if self._past is None:
            if self.trouble not in ("", GONE):
                return None
            self._past = Reread(self.path, self.position, self._holder(live), self._past_is_history)
        if chunk := self._past.read(lambda: self._holder(live)):
            self.lag = max(self.lag - CHUNK, 1)
        else:
            self.rereading, self._past, self.lag = False, None, 0
        return chunk

    def _holder(self, live: FileHandle | None) -> FileHandle | None:
        """The file that holds what was read, opened anew."""
        position = self.position
        if not position.length:
            return None
        if live and not position.cut:
            live.refresh()
            if position.is_in(live):
                again = FileHandle(self.path)
                if again.inode == live.inode:
                    return again
                again.close()
                raise _RetryLater
        holder = find_moved(self.path, position)
        if live and not (holder or position.cut):
            self._wait_for_copy(live)
        return holder

    def _poll(self, live: FileHandle | None) -> Chunk | None:
        old = self._held if self._held and not (live and live.inode == self._held.inode) else None
        if old:
            old.refresh()
        state = (live and live.stamp, old and old.stamp)
        if state == self._idle:
            return None
        chunk = self._read(live, old)
        # A log that was simply read to its end has no more until it changes.
        position = self.position
        plain = live and not old and (position.inode, position.offset) == (live.inode, live.size)
        self._idle = state if not chunk or (plain and not position.cut) else None
        return chunk

    def _read(self, live: FileHandle | None, old: FileHandle | None) -> Chunk | None:
        position = self.position
        in_place = live is not None and live.inode == position.inode
        holds = False
        if live and self._resumed:
            changed = in_place and live.mtime_ns != position.mtime_ns
            if changed and was_copied_away(self.path, position, live):
                self.position = position = position._replace(cut=True)
            self._resumed = False
        if live and position.length and not position.cut:
            before, data = position.around(live, self._limit())
            holds = position.is_tail(before) and position.same_head(live)
            if holds and in_place:
                return self._deliver(live, before, data, live)
        if not old and position.inode and (position.length or not in_place):
            old = find_moved(self.path, position)
        if live and holds and (not old or old.deleted or old.inode != position.inode):
            if old is not self._held and old:
                old.close()
            return self._deliver(live, before, data, live)  # Copied over, or given a new inode.
        if live and position.length and not position.cut:
            if self._short_since is None:
                self._short_since = self._clock()
            if in_place and not old:
                self._suspect_cache(live, before)
            if not old or (old.deleted and old.size <= position.offset):
                self._wait_for_copy(live)
            if in_place:  # A file that has stayed empty is no copy, so nothing in it will repeat.
                marks = position.marks if live.size else ""
                self.position = position._replace(cut=True, marks=marks)
        if old:
            self._hold(old)
            before, data = position.around(old, self._limit())
            if position.is_tail(before) and (chunk := self._deliver(old, before, data, live)):
                return chunk
        return self._move_on(live)

    def _suspect_cache(self, live: FileHandle, before: bytes) -> None:
        """The file no longer shows what was read. Is that only what a cache says?"""
        position = self.position
        stale = live.size < position.offset and live.mtime_ns <= position.mtime_ns
        if stale and (not position.marks or position.compare(live, 0).verdict is Verdict.REPEATS):
            self._wait_up_to(SIZE_WAIT_SECONDS)
        elif b"\0" in before and not self.position.binary:
            self._wait_up_to(NUL_WAIT_SECONDS)

    def _wait_for_copy(self, live: FileHandle) -> None:
        """Even at a stop: the next start can tell what became of it."""
        if self._short_since is None:
            self._short_since = self._clock()
        if (
            self.position.compare(live, self._clock() - self._short_since).verdict
            is Verdict.REPEATS
        ):
            raise _RetryLater

    def _move_on(self, live: FileHandle | None) -> Chunk | None:
        """All of the old file is read. Its writer may go on in it until a newer one has bytes."""
        old = self.position
        # Read before the copies are listed, so that a truncation in between loses nothing.
        start, data = self._beginning(live) if live else (0, b"")
        untouched = live and (live.inode, live.mtime_ns) == (old.inode, old.mtime_ns)
        new_here = not old.inode or (untouched and not old.length)
        kept, copy = (False, None) if new_here else find_next(self.path, old, live)
        if copy:
            self._hold(copy)
            start, data = self._beginning(copy)
        file = copy or live
        if not (file and data):
            self.lag = 0
            if live and not old.length and (not self._held or self._held.deleted):
                self.position = Position(inode=live.inode, mtime_ns=live.mtime_ns)
                self._keep(live)
            return None
        if start and not (old.cut or kept):
            self._wait_on_nuls(file)
        history, rerun = 0 if copy else min(old.history, file.size), False
        if old.length and (kept or copy):
            history = 0
        elif old.length:  # What it repeats sets the baselines, and was sent before.
            stayed_empty = old.cut and not old.marks
            verdict, repeated = old.compare(file, math.inf)
            history, rerun = start + repeated, verdict is Verdict.RERUN or stayed_empty
        self._trusted = 0
        new = Position(start, start, history, former_ns=old.latest_ns if kept else old.former_ns)
        data = self._sure(new, file, data[: history - start] if history > start else data)
        self.position, self.former = new, old if old.length else None
        restart = bool(old.length) and not (kept and old.goes_on_in(data))
        chunk = self._deliver(file, b"", data, live)
        return chunk and chunk._replace(restart=restart, rotated=kept, rerun=rerun)

    def _beginning(self, file: FileHandle) -> tuple[int, bytes]:
        start = file.content_start()
        return start, file.read(start, CHUNK)

    def _limit(self) -> int:
        """A chunk is all history or none."""
        left = self.position.history - self.position.offset
        return min(left, CHUNK) if left > 0 else CHUNK

    def _deliver(
        self, file: FileHandle, before: bytes, data: bytes, live: FileHandle | None
    ) -> Chunk | None:
        position = self.position
        data = self._sure(position, file, data)
        self.position = position.after(before, data, file)
        self.lag = max(file.size - self.position.offset, 0)
        if file is live:
            self._keep(file)
        elif data:  # The size of a compressed copy says nothing of how much text is left.
            self.lag = max(self.lag + (live.size if live else 0), int(len(data) == CHUNK))
        if not data:
            return None
        self._read_at, self.written_at = self._clock(), file.mtime_ns / 1e9
        history = position.offset < position.history
        return Chunk(data, self.written_at, history=history, position=self.position)

    def _sure(self, position: Position, file: FileHandle, data: bytes) -> bytes:
        """NFS shows NULs where a writer's data has yet to arrive, so stop before them a while."""
        nul = data.find(0, max(self._trusted - position.offset, 0))
        if nul < 0 or position.is_binary(data):
            return data
        if nul:
            return data[:nul]
        self._wait_on_nuls(file)
        self._trusted = file.size
        return data

    def _wait_on_nuls(self, file: FileHandle) -> None:
        if time.time() - file.mtime_ns / 1e9 < _SETTLED:
            self._wait_up_to(NUL_WAIT_SECONDS)

    def _wait_up_to(self, seconds: float) -> None:
        if self._waiting_since is None:
            self._waiting_since = self._clock()
        if self._may_wait and self._clock() - self._waiting_since < seconds:
            raise _RetryLater

    def _keep(self, live: FileHandle) -> None:
        if not (self._held and self._held.inode == live.inode):
            # Descriptors are handed out lowest first, so a low number means that few are in use.
            in_use = time.time() - live.mtime_ns / 1e9 < _HOLD
            self._hold(live if in_use and live.fd < self._highest_fd else None)

    def _hold(self, file: FileHandle | None) -> None:
        if self._held and self._held is not file:
            self._held.close()
        self._held = file
