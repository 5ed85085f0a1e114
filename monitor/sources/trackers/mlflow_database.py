"""MLflow's SQLite store. `mlflow.db/RUN_ID` stands for a run in it.

A reader's lock keeps the trainer from writing, so each query is short and stands alone.
"""

import contextlib
import errno
import json
import math
import os
import sqlite3
import sys
import threading
import weakref
from pathlib import Path
from typing import Any

from monitor.parse.formats.scalars import Scalar
from monitor.sources import links
from monitor.sources.handle import FileHandle
from monitor.sources.trackers.base import (
    ENDINGS,
    Batch,
    Extent,
    StoreBusyError,
    TrackedRun,
    mlflow_batch,
    mlflow_group,
)
from monitor.sources.trackers.mlflow_files import RUN_ID

SUFFIXES = (".db", ".sqlite", ".sqlite3")
_ROWS = 2000
_RUNS = 200
_BUSY_SECONDS = 0.05
_WAL = b"\x02"  # In the header's byte 18.
_LAST_ROW = "(SELECT max(rowid) FROM metrics WHERE run_uuid = runs.run_uuid)"
_TAG = "SELECT value FROM tags WHERE run_uuid = ? AND key = ?"
_IN_USE: "weakref.WeakValueDictionary[str, Database]" = weakref.WeakValueDictionary()
_OPENING = threading.Lock()


class NoStoreError(OSError):
    """It is no SQLite file with MLflow's tables, or not yet."""


class Database:
    """One read-only connection, which all the runs of a store share."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode, self._is_wal = 0, False
        self._listed: tuple[object, list[str]] = (None, [])

    @staticmethod
    def at(path: str) -> "Database":
        with _OPENING:
            return _IN_USE.setdefault(path, Database(path))

    def stamp(self) -> tuple[int, ...]:
        """It changes with each write. The first number is the time of that."""
        files = [os.stat(self.path)]
        with contextlib.suppress(FileNotFoundError):
            files.append(os.stat(f"{self.path}-wal"))
        return max(f.st_mtime_ns for f in files), files[0].st_ino, *(f.st_size for f in files)

    def run_ids(self) -> list[str]:
        """Of the runs that have a metric or have failed. A sweep's parent run has neither."""
        stamp, ids, after = self.stamp(), [], 0
        if stamp != self._listed[0]:
            while page := self.query(
                f"SELECT rowid, run_uuid, lifecycle_stage IS NOT 'deleted' AND (status = 'FAILED'"
                f" OR {_LAST_ROW} NOTNULL) FROM runs WHERE rowid > ? ORDER BY rowid LIMIT {_RUNS}",
                after,
            ):
                ids += [run for _, run, begun in page if begun and RUN_ID.fullmatch(str(run))]
                after = page[-1][0]
            self._listed = stamp, ids
        return self._listed[1]

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            if (inode := os.stat(self.path).st_ino) != self._inode:
                self._close()
                self._inode = inode
            try:
                self._connection = self._connection or self._connect()
                return self._connection.execute(sql, values).fetchall()
            except (sqlite3.Error, UnicodeDecodeError) as error:
                self._close()
                raise _os_error(error) from None
            finally:
                if self._is_wal:  # There, even an idle connection holds a lock.
                    self._close()

    def _connect(self) -> sqlite3.Connection:
        file = FileHandle(self.path)
        self._is_wal, checked = file.read(18, 1) == _WAL, os.fstat(file.fd)
        del file  # Closing it later would drop SQLite's locks.
        real = os.path.realpath(self.path)
        for suffix in ("-wal", "-journal"):
            with contextlib.suppress(FileNotFoundError):
                links.check(real + suffix)
        # To read a WAL database that nobody has open, SQLite would make files beside it.
        is_shut = self._is_wal and not os.path.exists(f"{self.path}-wal")
        uri = Path(self.path).as_uri() + ("?immutable=1" if is_shut else "?mode=ro")
        connection, is_checked = links.opening(
            lambda: sqlite3.connect(uri, _BUSY_SECONDS, uri=True, check_same_thread=False), checked
        )
        if not is_checked:
            connection.close()
            raise StoreBusyError(errno.EBUSY, "it was replaced while it was being opened")
        connection.text_factory = lambda data: data.decode(errors="replace")
        return connection

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    __del__ = _close


def _os_error(error: Exception) -> OSError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return StoreBusyError(errno.EBUSY, "the database is locked")
    if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_NOTADB):
        return NoStoreError(errno.EINVAL, f"not an MLflow store ({error})")
    return OSError(errno.EIO, str(error))


def is_run(path: str) -> bool:
    database, name = os.path.split(path)
    return database.endswith(SUFFIXES) and bool(RUN_ID.fullmatch(name))


class DatabaseRun:
    def __init__(self, path: str) -> None:
        self._path, self._id = path, os.path.basename(path)
        self._database = Database.at(os.path.dirname(path))
        self._seen: object = None

    def describe(self) -> TrackedRun:
        parent = self._text(_TAG, self._id, "mlflow.parentRunId")
        (experiment,) = self._run(
            "(SELECT name FROM experiments e WHERE e.experiment_id = runs.experiment_id)"
        )
        group = mlflow_group(parent and (self._name(parent) or parent), experiment)
        return TrackedRun(self._path, self._id, self._name(self._id), group)

    def extent(self) -> Extent:
        return self._state()[1]

    def changed(self) -> bool:
        return self._database.stamp() != self._seen

    def read(self, cursor: str) -> Batch:
        row, time, told = json.loads(cursor or '[0, 0, ""]')
        # The status is read first, so that no value can be missed before an ending.
        stamp, (status, extent) = self._database.stamp(), self._state()
        row = self._find_again(row, time) if row else 0
        found = self._database.query(
            "SELECT rowid, key, step, value, is_nan, CAST(timestamp AS INTEGER) FROM metrics"
            f" WHERE run_uuid = ? AND rowid > ? ORDER BY rowid LIMIT {_ROWS}",
            self._id,
            row,
        )
        row, time = (found[-1][0], found[-1][-1]) if found else (row, time)
        self._seen = None if len(found) == _ROWS else stamp
        return mlflow_batch(
            [_scalar(*each[1:]) for each in found],
            place=[row, time],
            offset=row,
            has_more=len(found) == _ROWS,
            status=status,
            extent=extent,
            told=told,
        )

    def _find_again(self, row: int, time: int) -> int:
        """The last row that was read. A vacuum or an upgrade of the store numbers rows anew."""
        query, ours = self._database.query, "FROM metrics WHERE run_uuid = ? AND timestamp"
        if query(f"SELECT 1 {ours} = ? AND rowid = ?", self._id, time, row):
            return row
        return int(query(f"SELECT max(rowid) {ours} <= ?", self._id, time)[0][0] or 0)

    def _state(self) -> tuple[str, Extent]:
        status, ended, last, written, newest = self._run(
            f"status, end_time, {_LAST_ROW}, (SELECT timestamp FROM metrics WHERE rowid = "
            f"{_LAST_ROW}), (SELECT max(rowid) FROM metrics)"
        )
        # A trainer may give its values any time. The file's is right for the last one to write.
        mtime_ns = self._database.stamp()[0]
        if status in ENDINGS or last != newest:
            times = [time for time in (ended, written) if isinstance(time, int)]
            mtime_ns = min(max([0, *times]) * 10**6, mtime_ns)
        return status, Extent((last or 0) + (status in ENDINGS), mtime_ns)

    def _run(self, columns: str) -> Any:
        found = self._database.query(f"SELECT {columns} FROM runs WHERE run_uuid = ?", self._id)
        if not found:
            raise FileNotFoundError(errno.ENOENT, "the run is not in the store")
        return found[0]

    def _name(self, run: str) -> str:
        name = self._text("SELECT name FROM runs WHERE run_uuid = ?", run)
        return name or self._text(_TAG, run, "mlflow.runName")

    def _text(self, sql: str, *values: str) -> str:
        return next((str(value or "") for (value,) in self._database.query(sql, *values)), "")


def _scalar(key: object, step: object, value: object, is_nan: object, time: int) -> Scalar | None:
    """NaN is stored as 0 with a flag, and an infinity as the largest number."""
    if not (isinstance(key, str) and isinstance(step, int) and isinstance(value, int | float)):
        return None
    if abs(value) >= sys.float_info.max:
        value = math.copysign(math.inf, value)
    return Scalar(key, step, math.nan if is_nan else float(value), (time or 0) / 1000)
