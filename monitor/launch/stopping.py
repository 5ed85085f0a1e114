"""Ending the job and all that it has started, and nothing else."""

import contextlib
import time

import psutil

#: A variable that the job's processes inherit. It still shows whose they are when they are orphans.
MARK = "RUNVITALS_JOB"
GRACE_SECONDS = 10


def stop_job(job: psutil.Process, mark: str) -> None:
    """SIGTERM, and SIGKILL for what outlasts the grace. psutil never signals a reused id."""
    processes = _members({job}, mark)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.terminate()
            process.resume()  # A suspended process acts on no signal.
    deadline = time.monotonic() + GRACE_SECONDS
    while any(map(_lives, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in _members(processes, mark):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _members(known: set[psutil.Process], mark: str) -> set[psutil.Process]:
    members = set(filter(_lives, known))
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(MARK) == mark:
                members.add(process)
    for process in list(members):
        with contextlib.suppress(psutil.Error):
            members.update(process.children(recursive=True))
    return members


def _lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
