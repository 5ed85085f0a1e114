"""The exit status of a process that we did not start, from the kernel."""

import contextlib
import fcntl
import os
import resource
import struct
import weakref
from pathlib import Path

from monitor.jobs.processes import Process, is_gone

#: `PIDFD_GET_INFO` and `PIDFD_INFO_EXIT`, of Linux 6.15, with the mask and the status of the reply.
_GET_INFO, _INFO_EXIT = 0xC040FF0B, 8
_INFO = struct.Struct("=Q52xi")
#: The places of a process's state and exit status in /proc/PID/stat, after its name.
_STATE, _EXIT_CODE = 0, 49


class ExitWatch:
    """Make it while the process lives. A status is negative for a signal."""

    def __init__(self, process: Process) -> None:
        self._pid, self._fd = process.pid, -1
        with contextlib.suppress(OSError):
            fd = os.pidfd_open(process.pid)
            close = weakref.finalize(self, os.close, fd)
            # Reading and sending need the last of the descriptors more.
            if fd > resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4 or is_gone(process):
                close()
            else:
                self._fd = fd

    def status(self) -> int | None:
        """That of a process that has gone. Older kernels tell it only while it is a zombie."""
        with contextlib.suppress(OSError, IndexError, ValueError):
            fields = Path(f"/proc/{self._pid}/stat").read_bytes().rpartition(b")")[2].split()
            if fields[_STATE] == b"Z":
                return os.waitstatus_to_exitcode(int(fields[_EXIT_CODE]))
        with contextlib.suppress(OSError, ValueError):
            mask, status = _INFO.unpack(fcntl.ioctl(self._fd, _GET_INFO, _INFO.pack(_INFO_EXIT, 0)))
            if mask & _INFO_EXIT:
                return os.waitstatus_to_exitcode(status)
        return None
