"""Following one path through appends, rotation, truncation and a network file system's lies.

A file that begins with what was read continues it, and any other is new content. One that is only
the start of what was read gets a while to become whole, since a copy may be under way.
"""

import contextlib
import os
import resource
import time
from collections.abc import Callable

from monitor.core import clock
from monitor.sources.chunk import CHUNK, GONE, Chunk, trouble_of
from monitor.sources.handle import FileHandle
from monitor.sources.patience import patiently
from monitor.sources.position import Position
from monitor.sources.reread import Reread
from monitor.sources.rotated import DISTURBED, Neighbours

#: Seconds to wait for NULs to turn into data, for a copy to end, and for a stale size to catch up.
NUL_WAIT_SECONDS, COPY_WAIT_SECONDS, SIZE_WAIT_SECONDS = 5, 30, 90
#: Seconds for which a silent file is kept open, and a deleted one, which still takes up space.
_HOLD, _HOLD_DELETED = 600, 10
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
        self.path, self.position, self._now = path, position, now
        self.former: Position | None = None  #: The end of the file that was here before.
        self.trouble, self.device = "", 0
        self.lag = max(position.history - position.offset, 0)
        self.written_at = position.mtime_ns / 1e9
        self._held: FileHandle | None = None
        self._read_at = now()
        self._idle: object = None  # How things stood when there was last nothing to do.
        self._waiting_since: float | None = None
        self._may_wait = True
        self._past: Reread | None = None
        self._resumed = 0 < position.length < _BANNER  # And too little is read to know the file by.
        self._trusted = 0  # NULs before this offset are real.

    @property
    def rereading(self) -> bool:
        """Whether what lies before the position is yet to be given again."""
        return self._past is not None

    def poll(self, may_wait: bool = True) -> Chunk | None:
        """The next bytes, if any. It may block. Without `may_wait`, stale ones are taken too."""
        self._may_wait = may_wait
        try:
            return patiently(self._poll, DISTURBED, retries=4)
        except _RetryLater:
            pass
        except DISTURBED:  # With trouble, a run would go on without the rest of its past.
            self.trouble = "" if self._past else "It is being rotated or replaced"
        except OSError as error:  # Such as a stale handle: the next poll starts from the path.
            self._held = self._past = None  # What was given cannot be given twice.
            self.trouble = trouble_of(error)
        return None

    def rewind(self, history: bool) -> None:
        """Give again all that was read and is still there. The position does not move meanwhile."""
        self._past = Reread(self.path, self.position, history)
        self.lag = max(self.position.length, 1)

    def _poll(self) -> Chunk | None:
        live, held = self._open(), self._held
        old = held if held and not (live and live.inode == held.inode) else None
        if old:
            old.refresh()
        chunk = self._reread(self._past, live, old) if self._past else self._follow(live, old)
        held = self._held
        if held and not chunk and (held.deleted or (live and live.inode == held.inode)):
            patience = _HOLD_DELETED if held.deleted else _HOLD
            self._held = held if self._now() - self._read_at <= patience else None
        if self.trouble == GONE and self._held:
            self.trouble = ""
        return chunk

    def _open(self) -> FileHandle | None:
        try:
            live = FileHandle(self.path, (), self._held)
        except BlockingIOError:
            raise
        except OSError as error:
            self.trouble = trouble_of(error)
            with contextlib.suppress(OSError):
                self.written_at = os.stat(self.path).st_mtime
            return None
        self.trouble, self.device = "", live.device
        return live

    def _reread(
        self, past: Reread, live: FileHandle | None, old: FileHandle | None
    ) -> Chunk | None:
        if self.trouble not in ("", GONE) and not past.has_begun:
            return None
        holder = self._holder(live, old) if self.position.length else None
        if holder:  # One that is lost is waited for once, and not for each chunk.
            self._waiting_since = None
        chunk = past.read(holder)
        self._held = holder if chunk or holder is not live else None
        self._past, self.lag = (past, max(self.lag - CHUNK, 1)) if chunk else (None, 0)
        return chunk

    def _follow(self, live: FileHandle | None, old: FileHandle | None) -> Chunk | None:
        state = (live and live.stamp, old and old.stamp)
        if state == self._idle:
            return None
        chunk, position = self._read(live, self._holder(live, old)), self.position
        self._waiting_since = None
        # A log that was simply read to its end has no more until it changes.
        plain = live and not old and (position.inode, position.offset) == (live.inode, live.size)
        self._idle = state if not chunk or (plain and not position.cut) else None
        return chunk

    def _holder(self, live: FileHandle | None, old: FileHandle | None) -> FileHandle | None:
        """What holds the bytes that were read: the `live` file, the `old` one or a neighbour."""
        if live and self._resumed:
            self._check_resumed(live)
        position, in_place = self.position, live and live.inode == self.position.inode
        live = live if position.length and not position.cut else None
        holds = live and position.is_in(live)
        if holds and in_place:
            return live
        holder = old if old and position.is_still_in(old) else None
        may_have_moved = position.inode and (position.length or not in_place)
        if may_have_moved and not self._may_have_more(holder):
            holder = Neighbours(self.path, position).holder() or holder
        # Under a new inode, it goes on only if the old file is no longer there to go on in.
        if holds and (not holder or holder.deleted or holder.inode != position.inode):
            return live
        if live:
            self._give_up(live, holder or old)
        self._held = holder or self._held
        return holder

    def _may_have_more(self, file: FileHandle | None) -> bool:
        return file is not None and not (file.deleted and file.size <= self.position.offset)

    def _check_resumed(self, live: FileHandle) -> None:
        """It may have been copied away and begun anew, with the same banner, while we were down."""
        position = self.position
        changed = live.inode == position.inode and live.mtime_ns != position.mtime_ns
        if changed and Neighbours(self.path, position).was_copied_away(live):
            self.position = position._replace(cut=True)
        self._resumed = False

    def _give_up(self, live: FileHandle, old: FileHandle | None) -> None:
        """The file at the path is not the one that was read, unless it soon becomes that again.

        A copy is waited for even at a stop: the next start can tell what became of it.
        """
        position, in_place = self.position, live.inode == self.position.inode
        if in_place and not (old or position.binary) and b"\0" in position.around(live, 0)[0]:
            self._wait_on_nuls(live)
        if not self._may_have_more(old) and position.compare(live)[1]:
            is_stale = live.mtime_ns <= position.mtime_ns
            self._wait_up_to(SIZE_WAIT_SECONDS if is_stale else COPY_WAIT_SECONDS)
        if in_place:  # A file that has stayed empty is no copy, so nothing in it will repeat.
            self.position = position._replace(cut=True, marks=position.marks if live.size else "")

    def _read(self, live: FileHandle | None, holder: FileHandle | None) -> Chunk | None:
        if holder:
            before, data = self.position.around(holder, CHUNK)
            if self.position.is_tail(before):
                chunk = self._deliver(holder, before, data, live)
                return chunk if chunk or holder is live else self._move_on(live)
            if holder is live:  # It has changed since it was found to hold what was read.
                raise BlockingIOError
        return self._move_on(live)

    def _move_on(self, live: FileHandle | None) -> Chunk | None:
        """All of the old file is read. Its writer may go on in it until a newer one has bytes."""
        old = self.position
        # Read before the copies are listed, so that a truncation in between loses nothing.
        start, data = _beginning(live) if live else (0, b"")
        untouched = live and (live.inode, live.mtime_ns) == (old.inode, old.mtime_ns)
        new_here = not old.inode or (untouched and not old.length)
        kept, copy = (False, None) if new_here else Neighbours(self.path, old).next_copy(live)
        if copy:
            self._held, (start, data) = copy, _beginning(copy)
        file = copy or live
        if not (file and data):
            self.lag = 0
            if live and not old.length and (not self._held or self._held.deleted):
                self.position = Position(inode=live.inode, mtime_ns=live.mtime_ns)
                self._keep(live)
            return None
        if start and not (old.cut or kept):
            self._wait_on_nuls(file)
        history, rerun = 0 if copy or old.length else min(old.history, file.size), False
        if old.length and not (kept or copy):  # What it repeats was sent before.
            repeated, size = old.compare(file)[0], file.size - start
            went_back = size < old.length and size <= 2 * repeated
            history, rerun = start + repeated, went_back or (old.cut and not old.marks)
        self._trusted = 0
        new = Position(start, start, history, former_ns=old.latest_ns if kept else old.former_ns)
        data = self._sure(new, file, data)
        self.position, self.former = new, old if old.length else None
        restart = bool(old.length) and not (kept and old.goes_on_in(data))
        chunk = self._deliver(file, b"", data, live)
        return chunk and chunk._replace(restart=restart, rotated=kept, rerun=rerun)

    def _deliver(
        self, file: FileHandle, before: bytes, data: bytes, live: FileHandle | None
    ) -> Chunk | None:
        position, is_full = self.position, len(data) == CHUNK
        data = self._sure(position, file, data)
        self.position = position.after(before, data, file)
        self.lag = max(file.size - self.position.offset, 0)
        if file is live:
            self._keep(file)
        elif data:  # The size of a compressed copy says nothing of how much text is left.
            self.lag = max(self.lag + (live.size if live else 0), int(is_full))
        if not data:
            return None
        self._read_at, self.written_at = self._now(), file.mtime_ns / 1e9
        history = position.offset < position.history
        return Chunk(data, self.written_at, history=history, position=self.position)

    def _sure(self, position: Position, file: FileHandle, data: bytes) -> bytes:
        """The start of `data` that may be given: all history or none, and with no doubtful NULs.

        NFS shows NULs where a writer's data has yet to arrive, so we stop before them a while.
        """
        if position.offset < position.history:
            data = data[: position.history - position.offset]
        nul = data.find(0, max(self._trusted - position.offset, 0))
        if nul < 0 or position.is_binary(data):
            return data
        if nul:
            return data[:nul]
        self._wait_on_nuls(file)
        self._trusted = file.size
        return data

    def _wait_on_nuls(self, file: FileHandle) -> None:
        if self._may_wait and time.time() - file.mtime_ns / 1e9 < _SETTLED:
            self._wait_up_to(NUL_WAIT_SECONDS)

    def _wait_up_to(self, seconds: float) -> None:
        if self._waiting_since is None:
            self._waiting_since = self._now()
        if self._now() - self._waiting_since < seconds:
            raise _RetryLater

    def _keep(self, live: FileHandle) -> None:
        if not (self._held and self._held.inode == live.inode):
            # Descriptors are handed out lowest first, so a low number means that few are in use.
            is_spare = live.fd < resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2
            # Trainers delete checkpoint folders, which on NFS fails while a file in them is open.
            in_use = time.time() - live.mtime_ns / 1e9 < _HOLD and not self.path.endswith(".json")
            self._held = live if in_use and is_spare else None


def _beginning(file: FileHandle) -> tuple[int, bytes]:
    start = file.content_start()
    return start, file.read(start, CHUNK)
