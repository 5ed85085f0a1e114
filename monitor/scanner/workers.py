"""Shares the reading of many runs among processes."""

import os
import signal
import sys
import threading
from collections.abc import Callable, MutableSequence, Sequence
from typing import Any, TypeVar

from monitor.errors import UserError

Result = TypeVar("Result")
#: Called with how many bytes have been read, and how many there are in all.
Progress = Callable[[int, int], None]
#: Reads the run with an index, and gives the size of each piece to its second argument.
Read = Callable[[int, Callable[[int], None]], Result]

#: A process costs about as much to start as this takes to read.
_BYTES_PER_PROCESS = 1 << 19
_PROGRESS_SECONDS = 0.1

#: In a worker: what it inherited, which could not be sent to it.
_inherited: tuple[Read[Any], MutableSequence[int]]


def usable_cores() -> int:
    """Workers are forked, which is safe with NumPy's libraries only on Linux."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def read_each(
    read: Read[Result], sizes: Sequence[int], jobs: int, progress: Progress | None
) -> list[Result]:
    """The result for each of the runs, which have these sizes, in their order."""
    done, total = 0, sum(sizes)
    if (jobs := min(jobs, len(sizes), total // _BYTES_PER_PROCESS)) > 1:
        return _in_processes(read, sizes, jobs, progress)

    def on_read(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(done, total)

    return [read(index, on_read) for index in range(len(sizes))]


def _in_processes(
    read: Read[Result], sizes: Sequence[int], jobs: int, progress: Progress | None
) -> list[Result]:
    import multiprocessing
    from concurrent.futures import wait
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork")
    done: Any = context.RawArray("q", len(sizes))
    lifeline, held = context.Pipe(duplex=False)
    try:
        with (
            ProcessPoolExecutor(jobs, context, _start_worker, (read, done, lifeline, held)) as pool,
            held,
        ):
            # The largest go first, so that no long one is left to run alone at the end.
            order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
            # A pool that Ctrl-C interrupts as it starts cannot be shut down.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                futures = {index: pool.submit(_read_one, index) for index in order}
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            while progress and wait(futures.values(), _PROGRESS_SECONDS).not_done:
                progress(sum(done), sum(sizes))
            return [futures[index].result() for index in range(len(sizes))]
    except BrokenProcessPool:
        raise UserError(
            "a process that was reading logs was killed, perhaps for lack of memory: try --jobs 1"
        ) from None


def _start_worker(read: Read[Any], done: MutableSequence[int], lifeline: Any, held: Any) -> None:
    """It ends when the parent lets go of its end of the pipe, as it does if it is killed."""
    global _inherited
    _inherited = read, done
    held.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.
    threading.Thread(target=_end_with, args=[lifeline], daemon=True).start()


def _end_with(lifeline: Any) -> None:
    lifeline.poll(None)
    os._exit(1)


def _read_one(index: int) -> Any:
    read, done = _inherited

    def on_read(size: int) -> None:
        done[index] += size

    return read(index, on_read)
