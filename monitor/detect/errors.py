"""Of all the errors that a dying job logs, which is the cause, and whose it is."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from monitor.core.cause_table import KnownCause, look_up
from monitor.core.events import BY_USER, ClueLogged, ErrorLogged, StopReason
from monitor.core.snapshot import stateful
from monitor.detect.causes import ERROR, LAUNCHER, SIGNAL, VAGUE, Fault, opens_traceback, unnumbered

_PID = re.compile(r"\(pid: (\d+)\)")
_TASK = re.compile(r"(\d{1,6}): ")
_MOST_FAULTS, _MOST_RANKS, _MOST_SUSPECTS, _RANKS_PER_NODE = 32, 4096, 4, 8
#: The kinds of clue that an exception follows in the same process.
_OF_CODE = ("code", "numerics", "gpu_memory")
#: The weight of a signal that may only have ended what was left of a dead job.
_CLEAN_UP = VAGUE + 0.5


@stateful
class _Report(NamedTuple):
    """A launcher's word on which of its processes failed first."""

    rank: int | None
    host: str | None
    pid: str | None
    follows: tuple[Fault, ...]


@stateful
class Errors:
    """The errors of one launch since its last step, and the clues around them."""

    def __init__(self, since: float | None = None, of_new_launch: bool = False) -> None:
        self.since = since
        self.are_fatal = False
        self.of_new_launch = of_new_launch  #: The job had ended, and has had no step since.
        self.faults: list[Fault] = []  #: In the order of the log.
        self._clues: list[Fault] = []
        self._reports: list[_Report] = []
        self._waiting: set[int] = set()
        self._hosts: dict[int, str | None] = {}  # Of each rank that is known.

    def __bool__(self) -> bool:
        return bool(self.faults)

    def add(
        self,
        error: ErrorLogged,
        own: Sequence[KnownCause],
        now: float | None = None,
        stop: StopReason | None = None,
    ) -> bool:
        """Whether it counts, and is neither harmless nor just the fallout of a `stop`."""
        fault = Fault.of(error, own)
        if stop and _is_fallout(fault, error, stop):
            return False
        if error.exit_status is None:  # This is that traceback's last line.
            self.faults = [each for each in self.faults if not opens_traceback(each.line)]
        if fault.known.weight == "harmless" and not error.fatal:
            self.since = self.since if self else None
            return False
        failed_first = error.rank is not None and error.exit_status is not None
        if fault.order == SIGNAL and self.are_fatal and not failed_first:
            fault = replace(fault, order=_CLEAN_UP)
        self._keep(self.faults, fault)
        if error.rank is not None or (fault.host and fault.order >= LAUNCHER):
            self._report(error, fault.host)
        self.since, self.are_fatal = self.since or now, self.are_fatal or error.fatal
        return True

    def repeats(self, error: ErrorLogged) -> bool:
        """Whether it says nothing new, as the first line of any traceback does."""
        line = unnumbered(error.text.strip())
        return opens_traceback(line) or any(unnumbered(it.line) == line for it in self.faults)

    def add_clues(self, clues: Iterable[ClueLogged], own: Sequence[KnownCause]) -> None:
        """A clue weighs less than an error. One before the first error only explains symptoms."""
        for clue in clues:
            fault = Fault.of(clue, own)
            order = fault.order + 0.5
            if fault.known.name == "exception":  # Nothing in it is known, and it may be just talk.
                fault, order = (
                    replace(fault, known=look_up("exit_code", "", "", ())[0]),
                    LAUNCHER + 0.1,
                )
            elif fault.is_symptom:
                order = LAUNCHER + 1
            elif fault.order == SIGNAL:
                order = _CLEAN_UP
            elif not self and fault.known.weight != "decisive":
                order = max(order, ERROR + 0.5)
            self._keep(
                self._clues, replace(fault, order=order, has_place=fault.known.kind in _OF_CODE)
            )

    def drop_fallout(self) -> None:
        """A stop may be logged after its first effects, such as the start of its traceback."""
        if not self.are_fatal:
            self.faults = [fault for fault in self.faults if not fault.is_symptom]
            self.since = self.since if self else None

    @property
    def cause(self) -> Fault:
        """Of errors that tell as much, that of the rank that failed first, or else the first.

        Its rank and host are those at fault. If its own line has none, the launcher's next report
        has them, unless that names a rank that was only waiting.
        """
        first = [report.rank for report in self._reports[:1] if report.rank is not None]
        faults = self.faults + self._clues
        best = min(faults, key=lambda it: (it.order, bool(it.status), it.rank not in first))
        told = next((it for it in faults if it.where and _tells_place(it, best)), best)
        rank, host = told.rank if best.rank is None else best.rank, best.host
        reports = [it for it in self._reports if best in it.follows] or self._reports[-1:]
        if best.known.kind == "peer":
            rank, host = self.suspects[0] if len(self.suspects) == 1 else None, None
        elif best.known.whole_job:
            rank = None
        elif rank is None and reports and reports[0].rank not in self._waiting:
            rank, host = (rank, host) if host not in (None, reports[0].host) else reports[0][:2]
        # A task of `srun --label` is a rank, unless a launcher inside it has ranks of its own.
        has_culprit = not (best.known.kind == "peer" or best.known.whole_job)
        if has_culprit and not self._hosts and (task := _TASK.match(best.line)):
            rank = int(task[1])
        host = host or (None if rank is None else self._hosts.get(rank))
        return replace(best, rank=rank, host=host, where=best.where or told.where)

    @property
    def summary(self) -> str:
        """What tells this death from another; empty if there is no error."""
        if not self:
            return ""
        cause = self.cause
        return f"{cause.words} {cause.where}"

    @property
    def suspects(self) -> list[int]:
        """The few ranks that did not report waiting, if most did. A log may be of one node."""
        if not self._waiting:
            return []
        ranks = range(min(self._hosts) // _RANKS_PER_NODE * _RANKS_PER_NODE, max(self._hosts) + 1)
        are_few = len(ranks) - len(self._waiting) <= min(len(self._waiting), _MOST_SUSPECTS)
        return [rank for rank in ranks if rank not in self._waiting] if are_few else []

    def _keep(self, faults: list[Fault], fault: Fault) -> None:
        if fault.rank is not None and 0 <= fault.rank < _MOST_RANKS:
            self._hosts[fault.rank] = fault.host or self._hosts.get(fault.rank)
            if fault.known.kind == "peer":
                self._waiting.add(fault.rank)
        faults.append(fault)
        if len(faults) > _MOST_FAULTS:
            faults.remove(max(reversed(faults), key=lambda it: it.order))

    def _report(self, error: ErrorLogged, host: str | None) -> None:
        """torchrun names a process twice: by its local rank, and then by its rank and host."""
        pid = match[1] if (match := _PID.search(error.text)) else None
        for at, old in enumerate(self._reports):
            if pid and old.pid == pid:
                self._reports[at] = old._replace(rank=error.rank, host=host)
                return
        if len(self._reports) < _MOST_FAULTS:
            self._reports.append(_Report(error.rank, host, pid, (*self.faults, *self._clues)))


def _tells_place(other: Fault, cause: Fault) -> bool:
    """As a later exception of its chain does, or the one that a kernel's assertion leads to."""
    is_own = other.known.kind != "peer" and cause.rank in (None, other.rank)
    return other.line == cause.line or (is_own and cause.has_place)


def _is_fallout(fault: Fault, error: ErrorLogged, stop: StopReason) -> bool:
    """Slurm also tears a step down because a task has failed, so how that ended is news."""
    if stop == "torn down" and (fault.order == SIGNAL or fault.known.name == "exit_code"):
        return False
    if fault.order == ERROR:
        return error.cause == "native" or (stop in BY_USER and not error.fatal)
    return fault.order >= SIGNAL
