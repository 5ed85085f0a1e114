"""A file that a flag names for a command to write. A slip in its name must destroy nothing."""

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from monitor.core.fallback import fallback
from monitor.errors import UserError

#: An empty file with such a name may be the log of a job that has yet to print.
_LOG_SUFFIXES = {".log", ".out", ".err", ".stdout", ".stderr", ".txt", ".json", ".jsonl", ".csv"}
#: A file in another's folder, or mounted into a container, can be written but not replaced.
_NOT_REPLACEABLE = (errno.EACCES, errno.EPERM, errno.EBUSY, errno.EROFS)


@dataclass(frozen=True)
class OutputFile:
    path: Path
    what: str  #: What is written, such as "report".
    is_ours: Callable[[BinaryIO], bool]  #: Whether a file holds an earlier one.

    def check(self, inputs: Iterable[str | Path | int] = ()) -> None:
        """Refuse unless it is new, empty, a pipe, a terminal, or an earlier one of its kind.

        No name or link may lead from it to one of the `inputs`, which are paths or descriptors.
        """
        try:
            if why := self._why_not(inputs):
                raise self._error(why)
        except OSError as error:
            raise self._error(error.strerror) from None

    def write(self, data: bytes) -> None:
        """Through any link. An earlier file stays whole until the new one is."""
        self.check()
        try:
            if self.path.exists() and not (self.path.is_file() and self.path.stat().st_size):
                self.path.write_bytes(data)  # Whoever made it may hold it open, to read it.
                return
            try:
                replace_file(self.path.resolve(), data)
            except OSError as error:
                if error.errno not in _NOT_REPLACEABLE:
                    raise
                self.path.write_bytes(data)
        except OSError as error:
            raise self._error(error.strerror) from None

    def _why_not(self, inputs: Iterable[str | Path | int]) -> str:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            writable = os.access(f"{self.path.resolve().parent}/.", os.W_OK)
            return "" if writable else "name a file in a folder you may write to"
        if stat.S_ISCHR(status.st_mode):
            return ""
        if stat.S_ISDIR(status.st_mode):
            return "it is a folder; name a file"
        if any(is_same_file(status, each) for each in inputs):
            return f"it is one of the inputs; give the {self.what} a name of its own"
        if stat.S_ISFIFO(status.st_mode):
            return ""
        if not (stat.S_ISREG(status.st_mode) and self._may_be_replaced(status.st_size)):
            return f"it exists, and is no {self.what} of runvitals; name another file"
        return "" if os.access(self.path, os.W_OK) else os.strerror(errno.EACCES)

    def _may_be_replaced(self, size: int) -> bool:
        if not size:
            return not {self.path.suffix, self.path.resolve().suffix} & _LOG_SUFFIXES
        with self.path.open("rb") as file:
            return self.is_ours(file)

    def _error(self, why: str | None) -> UserError:
        return UserError(f"cannot write the {self.what} {self.path}: {why}")


def replace_file(path: Path, data: bytes) -> None:
    """In one move, so that no reader sees half of it. It keeps the permissions of the old file."""
    draft = path.with_name(f".runvitals-{secrets.token_hex(6)}.tmp")
    with draft.open("xb") as file:
        try:
            with contextlib.suppress(OSError):
                old = path.stat()
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fchown(file.fileno(), -1, old.st_gid)
                os.fchown(file.fileno(), old.st_uid, -1)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@fallback(False, ValueError)
def is_same_file(status: os.stat_result, other: str | Path | int) -> bool:
    return os.path.samestat(status, os.stat(other))
