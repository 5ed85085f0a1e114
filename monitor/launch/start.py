"""What is settled before the job starts."""

import contextlib
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.core.redaction import redact_command
from monitor.jobs.invocation import Invocation
from monitor.launch.command import output_paths
from monitor.launch.walk import walk

#: A file's time comes from a coarser clock than ours.
_CLOCK_SECONDS = 0.02
_WALK_SECONDS = 0.1


@dataclass(frozen=True)
class JobStart:
    at: float
    folder: str  #: The working folder.
    paths: set[str]  #: Where the job may write.
    sizes: dict[str, int]  #: Of the files that were there.
    output: list[os.stat_result]  #: Our stdout and stderr.
    invocation: Invocation
    mark: str  #: The value of `members.MARK`.

    @staticmethod
    def now(command: Sequence[str], run_options: Sequence[str]) -> "JobStart":
        folder, paths = "/", set[str]()
        with contextlib.suppress(OSError):  # The working folder may have been deleted.
            paths = output_paths(command, folder := os.getcwd())
        sizes = {path: status.st_size for path, status in walk(paths, 0, _WALK_SECONDS)}
        output, mark = [os.fstat(1), os.fstat(2)], os.urandom(8).hex()
        files = [os.path.realpath(f"/dev/fd/{fd}") for fd in (2, 1)]
        invocation = Invocation.here(
            command, folder, os.environ, next(filter(os.path.isfile, files), "")
        )._replace(run_options=redact_command(run_options))
        return JobStart(
            time.time() - _CLOCK_SECONDS, folder, paths, sizes, output, invocation, mark
        )
