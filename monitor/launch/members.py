"""The job's processes: all that it has started, and nothing else."""

import contextlib
import signal
import time

import psutil

from monitor.core.fallback import fallback

#: A variable that the job's processes inherit. It still shows whose they are when they are orphans.
MARK = "RUNVITALS_JOB"
GRACE_SECONDS = 10


class Members:
    """psutil never takes a reused id for the same process."""

    def __init__(self, mark: str) -> None:
        self.pids: set[int] = set()  #: Of all that it has had.
        self._living: set[psutil.Process] = set()
        self._present = {psutil.Process(), *psutil.Process().parents()}
        self._mark = mark

    def add(self, pid: int) -> None:
        """The command has been started."""
        self.pids.add(pid)
        with contextlib.suppress(psutil.Error):  # A short job is over by now.
            self._living.add(psutil.Process(pid))

    def update(self) -> set[psutil.Process]:
        """Gives the new processes that are not the job's."""
        present = set(psutil.process_iter())
        new, self._present = present - self._present, present
        self._living = self._living & present | set(filter(self._is_member, new))
        self.pids.update(process.pid for process in self._living)
        return new - self._living

    def stop(self) -> None:
        """SIGTERM, and SIGKILL for what outlasts the grace."""
        self._send(signal.SIGTERM)
        self._send(signal.SIGCONT)  # A suspended process acts on no other.
        self.wait(GRACE_SECONDS)
        self._send(signal.SIGKILL)

    def wait(self, seconds: float) -> bool:
        """Gives whether all have ended."""
        deadline = time.monotonic() + seconds
        while (lives := any(map(_lives, self._living))) and time.monotonic() < deadline:
            time.sleep(0.05)
        return not lives

    def _send(self, number: int) -> None:
        self.update()
        for process in self._living:
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)

    @fallback(False, psutil.Error)
    def _is_member(self, process: psutil.Process) -> bool:
        descends = not self._living.isdisjoint((process, *process.parents()))
        return descends or process.environ().get(MARK) == self._mark


@fallback(False, psutil.Error)
def _lives(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
