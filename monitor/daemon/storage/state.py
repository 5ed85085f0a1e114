"""The daemon's state: one SQLite file in a folder that only one daemon may use."""

import errno
import fcntl
import hashlib
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from monitor.core import clock
from monitor.core.contact import CONTACT_FILE, TOKEN_FILE, state_home
from monitor.daemon.runs.stored_run import RunRow
from monitor.daemon.storage.migrations import MIGRATIONS
from monitor.errors import UserError

log = logging.getLogger(__name__)

_FILE = "state.db"
_OUR_FILES = {"lock", _FILE, f"{_FILE}-journal", CONTACT_FILE, TOKEN_FILE}
_DISUSED = 30 * 86400
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def default_base() -> Path:
    """Where the default folders are."""
    systemd = os.environ.get("STATE_DIRECTORY")
    return Path(systemd.split(":")[0]) if systemd else state_home() / "runvitals"


def default_folder(instance: str, watched: Iterable[str]) -> Path:
    """A folder of its own for each host and set of paths, since home folders are often shared."""
    key = hashlib.sha256(os.fsencode("\0".join(sorted(set(watched))))).hexdigest()[:12]
    return default_base() / f"{instance.replace('/', '_')}-{key}"


def sweep(base: Path) -> None:
    """Delete the default folders in `base` that no daemon has used for a month.

    Each job that watches a path of its own leaves one. Any that holds other files is left alone.
    """
    for folder in base.glob("*-" + "[0-9a-f]" * 12):
        with suppress(OSError), open(folder / "lock", "r+b") as lock:
            files = list(folder.iterdir())
            ours = {file.name for file in files} <= _OUR_FILES
            if ours and all(time.time() - file.stat().st_mtime > _DISUSED for file in files):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for file in files:
                    file.unlink()
                lock.close()  # NFS keeps a deleted file in the folder while it is open.
                folder.rmdir()


class StateInUseError(UserError):
    """Another daemon has the folder."""


class StateUnwritableError(UserError):
    """The folder cannot be made or written."""


class StateStore:
    """With no folder, or on a full disk, the state lives in memory and `problem` says so."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.problem = ""
        self._lock = threading.Lock()
        self._claim = ExitStack()
        self._db = _connect(":memory:")
        self._on_disk = False
        self._saved_lead = 0
        if folder is None:
            return
        try:
            self._take(folder)
            self._open(folder / _FILE)
        except (OSError, sqlite3.OperationalError) as error:
            why = _reason(error)
            if isinstance(error, OSError) and error.errno not in _NO_ROOM:
                self.close()
                raise StateUnwritableError(f"cannot keep state in {folder}: {why}") from None
            self.use_memory(why)

    def _take(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        self._claim.callback(os.close, lock)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise StateInUseError(
                f"the state in {folder} is in use: another runvitals is already running on it; "
                "stop that one, or choose another --state-dir"
            ) from None
        except OSError as error:  # Some cluster file systems are mounted without locks.
            log.warning("cannot lock %s: %s; start no second daemon on it", folder, error.strerror)

    def _open(self, path: Path) -> None:
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))  # It holds log lines.
        try:
            self._db, self._on_disk = _connect(str(path)), True
        except sqlite3.OperationalError:
            raise
        except (sqlite3.DatabaseError, ValueError, LookupError, TypeError, AttributeError) as error:
            self.set_aside(str(error))

    def use_memory(self, why: str) -> None:
        """The disk has no room to start with."""
        self._db.close()
        self._db, self._on_disk, self.problem = _connect(":memory:"), False, ""
        self._complain(f"{why}; it is kept in memory until the next start")

    def set_aside(self, why: str) -> None:
        """Keep damaged state under another name, and start afresh."""
        assert self.folder is not None
        path = self.folder / _FILE
        kept = path.with_name(f"{_FILE}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
        self._db.close()
        self.problem = ""
        try:
            path.rename(kept)
            with suppress(FileNotFoundError):
                os.rename(f"{path}-journal", f"{kept}-journal")
            log.warning(
                "the state is damaged (%s); starting afresh, and keeping it as %s", why, kept
            )
            self._open(path)
        except (OSError, sqlite3.OperationalError) as error:
            self.use_memory(_reason(error))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Raises `sqlite3.Error` if it cannot be committed; `problem` then says why."""
        with self._lock:
            changes = self._db.total_changes
            try:
                with self._db:
                    self._db.execute("BEGIN")
                    yield self._db
                    lead = clock.lead()
                    if self._db.total_changes > changes or lead != self._saved_lead:
                        self._db.execute("UPDATE clock SET lead = ?, at = ?", (lead, clock.now()))
                self._saved_lead = lead
            except sqlite3.Error as error:
                self._complain(f"{error}; alerts are still sent")
                raise
            if self.problem and self._on_disk and self._db.total_changes > changes:
                self.problem = ""
                log.info("the state is being saved again")

    def resume_clock(self) -> None:
        """Before any transaction: the stored times are those of the steady clock."""
        self._saved_lead, at = self._db.execute("SELECT lead, at FROM clock").fetchone()
        clock.resume(self._saved_lead, at)

    def rows(self) -> list[RunRow]:
        with self.transaction() as db:
            return [RunRow(*row) for row in db.execute("SELECT name, record, snapshot FROM runs")]

    def close(self) -> None:
        self._db.close()
        self._claim.close()

    def _complain(self, why: str) -> None:
        if not self.problem:
            self.problem = f"cannot save state in {self.folder}: {why}"
            log.warning("%s", self.problem)


def _reason(error: Exception) -> str:
    return str(error.strerror if isinstance(error, OSError) else error)


def copy_of_state(folder: Path, since: float) -> sqlite3.Connection | None:
    """In memory and in today's form, if it has been saved since then. The file is only read."""
    path = folder.absolute() / _FILE
    if not (path.is_file() and path.stat().st_mtime >= since):
        return None
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as source:
        return _connect(str(path), source)


def _connect(path: str, source: sqlite3.Connection | None = None) -> sqlite3.Connection:
    db = sqlite3.connect(
        ":memory:" if source else path, isolation_level=None, check_same_thread=False
    )
    try:
        if source:
            source.backup(db)
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > (latest := max(MIGRATIONS)):
            raise UserError(
                f"{path} was written by a newer runvitals (state version {version}, ours is "
                f"{latest}); upgrade, or choose another --state-dir"
            )
        if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it fails SQLite's check")
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master")]
        if "runs" not in tables if version else tables:
            raise sqlite3.DatabaseError("it is some other database")
        db.execute("PRAGMA journal_mode = TRUNCATE")  # WAL is unsafe on network file systems.
        if not version:
            db.execute("PRAGMA auto_vacuum = FULL")  # The file shrinks when runs expire.
        with db:
            db.execute("BEGIN")
            for reached, migrate in MIGRATIONS.items():
                if version < reached:
                    migrate(db)
                    db.execute(f"PRAGMA user_version = {reached}")
    except BaseException:
        db.close()
        raise
    return db
