"""Opening a path so that nobody's link leads to a file that they could not read themselves.

Links of root and of our own user are trusted. What is judged is the file that was opened, and the
links that lead to that very file, so changing a link meanwhile gains nothing.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from monitor.core.fallback import fallback
from monitor.core.output_file import is_same_file
from monitor.sources.permissions import READ, SEARCH, User, allows, writers

_MOST_LINKS = 40  # As in the kernel.
_LOOK = getattr(os, "O_PATH", 0)  # Opens a name without reading it. Only Linux has it.
_Result = TypeVar("_Result")


class RefusedLinkError(PermissionError):
    def __init__(self, why: str) -> None:
        super().__init__(errno.EACCES, f"Refused: {why}")


class Resolved(NamedTuple):
    path: str  #: Without links.
    makers: tuple[User, ...]  #: The other users whose symbolic links lead there.
    status: os.stat_result | None  #: None if there is no such file.
    refusal: str = ""


def open_checked(path: str, flags: int, makers: tuple[User, ...] = ()) -> int:
    """Like `os.open`. `makers` are those whose links were followed to arrive at `path`."""
    fd = os.open(path, flags | os.O_NOCTTY)
    try:
        check_opened(fd, os.fstat(fd), path, makers)
    except BaseException:
        os.close(fd)
        raise
    return fd


def check_opened(fd: int, status: os.stat_result, path: str, makers: tuple[User, ...]) -> None:
    """Raises `OSError` if the file that was just opened at `path` must not be read."""
    if _LOOK and (makers or _has_other_names(status) or not _lies_at(fd, path)):
        found = resolve(path, makers)
        if found.refusal:
            raise RefusedLinkError(found.refusal)
        if not (found.status and os.path.samestat(found.status, status)):
            raise OSError(errno.EAGAIN, "It was replaced while it was being opened")


def check(path: str) -> os.stat_result:
    """For what is then opened by name. Raises `OSError` as `open_checked` does."""
    fd = open_checked(path, _LOOK or os.O_NONBLOCK)  # Closing it then drops no lock of SQLite's.
    try:
        return os.fstat(fd)
    finally:
        os.close(fd)


def opening(call: Callable[[], _Result], file: os.stat_result) -> tuple[_Result, bool]:
    """The result of a library's call that opens a name, and whether it got this file.

    Descriptors are handed out lowest first. Another thread can make the answer a wrong no.
    """
    with contextlib.ExitStack() as stack:
        free = [stack.enter_context(open(os.devnull, "rb", 0)).fileno() for _ in range(8)]
    return call(), any(is_same_file(file, fd) for fd in free)


def resolve(path: str, makers: tuple[User, ...] = ()) -> Resolved:
    """Follows a path name by name, each from the open folder before it."""
    if not _LOOK:
        return Resolved(os.path.realpath(path), (), None)
    names = _names(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
    real, links, barred = "/", 0, set[User]()
    with contextlib.ExitStack() as stack:

        def look(name: str, folder: int | None, flags: int = os.O_NOFOLLOW) -> int:
            fd = os.open(name, _LOOK | flags, dir_fd=folder)
            stack.callback(os.close, fd)
            return fd

        root = folder = here = look("/", None)
        while names:
            name, folder = names.pop(), here
            barred.update(user for user in makers if not allows(folder, user, SEARCH))
            try:
                here = look(name, folder)
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                return Resolved(os.path.join(real, name, *reversed(names)), makers, None)
            status = os.fstat(here)
            if not stat.S_ISLNK(status.st_mode):
                real = os.path.normpath(os.path.join(real, name))
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            target = os.readlink("", dir_fd=here)
            if _is_in_proc(status):  # Such as /dev/stdin, which only the kernel can follow.
                if makers:
                    return Resolved(real, makers, None, f"a link of {makers[0]} leads into /proc")
                real, here = os.path.normpath(os.path.join(real, target)), look(name, folder, 0)
                continue
            makers += _untrusted(_maker(status, folder))
            if _has_other_names(status):
                makers += _untrusted(*writers(folder))
            names += _names(target)
            real, here = ("/", root) if os.path.isabs(target) else (real, folder)
        return Resolved(real, makers, os.fstat(here), _refusal(here, folder, makers, barred))


def _refusal(file: int, folder: int, makers: tuple[User, ...], barred: set[User]) -> str:
    status = os.fstat(file)
    for user in makers:
        if _is_in_proc(status):  # There, the mode does not say who may read.
            return f"a link of {user} leads into /proc"
        if user.uid != status.st_uid and (user in barred or not allows(file, user, READ)):
            return f"a link of {user} leads to what they may not read"
    # Nothing says who made a hard link, so it is anyone who may write to its folder.
    for user in _untrusted(*writers(folder)) if _has_other_names(status) else ():
        if not allows(file, user, READ):
            return f"a hard link that {user} could have made, to a file that they may not read"
    return ""


def _maker(link: os.stat_result, folder: int) -> User:
    """A container's user is in no database, but a link has its group, unless it inherits one."""
    inherited = os.fstat(folder).st_mode & stat.S_ISGID
    return User(link.st_uid, None if inherited else link.st_gid)


def _untrusted(*users: User) -> tuple[User, ...]:
    return tuple(user for user in users if user.uid not in (0, os.geteuid()))


def _has_other_names(status: os.stat_result) -> bool:
    return status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)


@fallback(False)
def _lies_at(fd: int, path: str) -> bool:
    """Whether the kernel knows the open file by this path, so that no link was followed."""
    return os.readlink(f"/proc/self/fd/{fd}") == os.path.abspath(path)


@fallback(False)
def _is_in_proc(status: os.stat_result) -> bool:
    return status.st_dev == os.lstat("/proc/self").st_dev


def _names(path: str) -> list[str]:
    """Last first."""
    return [name for name in reversed(path.split("/")) if name not in ("", ".")]
