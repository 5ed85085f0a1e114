"""What another user may do with an open file, by its mode and its POSIX access list."""

import functools
import os
import pwd
import struct
import time
from typing import NamedTuple

from monitor.core.fallback import fallback

READ, _WRITE, SEARCH = 4, 2, 1
_NAMED_USER, _OWN_GROUP, _NAMED_GROUP = 2, 4, 8  # Tags in an access list.
_GROUPS_SECONDS = 60  # For which a user's groups are remembered.


class User(NamedTuple):
    uid: int | None = None  #: None for anyone.
    gid: int | None = None  #: A group that they are known to be in.

    def __str__(self) -> str:
        if self.uid is not None:
            return f"user {self.uid}"
        return "any user" if self.gid is None else f"a member of group {self.gid}"


def allows(fd: int, user: User, right: int) -> bool:
    status = os.fstat(fd)
    if user.uid == status.st_uid:
        return True  # An owner can change the mode.
    groups = {user.gid, *_groups(user.uid, time.monotonic() // _GROUPS_SECONDS)}
    rights = _rights(fd, status)
    own = [bits for who, bits in rights if who.uid is not None and who.uid == user.uid]
    shared = [bits for who, bits in rights if who.gid is not None and who.gid in groups]
    return any(bits & right for bits in own or shared or [status.st_mode])


def writers(folder: int) -> list[User]:
    """Who may add a name to it. The group root counts as root."""
    status = os.fstat(folder)
    rights = [*_rights(folder, status), (User(), status.st_mode)]
    return [User(status.st_uid), *(who for who, bits in rights if bits & _WRITE and who.gid != 0)]


def _rights(fd: int, status: os.stat_result) -> list[tuple[User, int]]:
    """Of its group, and of the users and groups in its access list."""
    mask = status.st_mode >> 3 & 7
    try:
        entries = os.getxattr(f"/proc/self/fd/{fd}", "system.posix_acl_access")[4:]
    except OSError:
        return [(User(gid=status.st_gid), mask)]
    rights = []
    for tag, bits, number in struct.iter_unpack("<HHI", entries):
        if tag == _NAMED_USER:
            rights.append((User(uid=number), bits & mask))
        elif tag in (_OWN_GROUP, _NAMED_GROUP):
            rights.append((User(gid=status.st_gid if tag == _OWN_GROUP else number), bits & mask))
    return rights


@functools.lru_cache(1024)
@fallback((), KeyError)
def _groups(uid: int | None, period: float) -> list[int]:
    entry = None if uid is None else pwd.getpwuid(uid)
    return os.getgrouplist(entry.pw_name, entry.pw_gid) if entry else []
