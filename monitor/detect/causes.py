"""Of all the errors that a dying job logs, which is the cause, and what it is called."""

import re
import signal
from dataclasses import dataclass

from monitor.core.events import STOP_SIGNALS, ErrorLogged, StopReason
from monitor.core.snapshot import stateful

#: What each cause is called, most telling first: launchers repeat a failure in vaguer words.
#: Within a group, the one that was logged first is the cause.
_GROUPS = (
    {"hardware": "died of bad hardware"},
    {"out_of_memory": "ran out of memory", "disk_full": "ran out of disk space"},
    {"loss_scale_floor": "gave up at the minimum loss scale"},
    {"nonfinite": "died on a NaN or infinite value"},
    {"time_limit": "hit its time limit", "node_failure": "lost a node"},
    {"held": "is held in Slurm's queue", "restarts": "keeps being restarted"},
    {"hangup": "lost its terminal (SIGHUP)"},
    {
        "exception": "died of an exception",
        "gpu_fault": "died of a GPU fault",
        "nccl_timeout": "died of an NCCL timeout",
        "native": "died of a fatal error in native code",
        "segfault": "died of a segmentation fault (SIGSEGV)",
        "bus_error": "died of a bus error (SIGBUS)",
        "sigkill": "was killed by SIGKILL",
    },
    {"worker_died": "lost a worker"},
    {"lost_peer": "lost its connection to another rank"},
    {"killed": "was killed"},
    {"exit_code": "exited with an error"},
)
CAUSES = {cause: words for group in _GROUPS for cause, words in group.items()}
_ORDER = {cause: float(at) for at, group in enumerate(_GROUPS) for cause in group}

#: The causes that an error's own words may tell more of, and those words, in order.
_VAGUE = frozenset({"exception", "native", "killed", "exit_code"})
_TELLING = {
    "hardware": r"\bECC\b|\bXid\b|NVLink error|fallen off the bus|GPU is lost",
    "out_of_memory": r"out of memory|OutOfMemory|\bOOM when|ResourceExhausted|bad_alloc"
    r"|can(?:no|')t allocate memory|_ALLOC_FAILED",
    "bus_error": r"bus error|SIGBUS|insufficient shared memory|unable to write to file </torch_",
    "disk_full": r"no space left on device|disk quota exceeded|PytorchStreamWriter failed writing",
    "segfault": r"segmentation fault|SIGSEGV",
    "sigkill": r"SIGKILL(?!_)|(?:^|: |\d |\()Killed\b(?! by)",
    "gpu_fault": r"illegal memory access|unspecified launch failure|CUDA_ERROR_ILLEGAL"
    r"|CUDA_ERROR_LAUNCH_FAILED",
    "lost_peer": r"(?:gloo|nccl|c10d|tcpstore|Dist\w+Error).*(?:connection (?:closed|reset)"
    r"|broken pipe|remote process exited|failed to recv)|ncclRemoteError|communicator was aborted",
    "worker_died": r"RayActorError|ActorDiedError|WorkerCrashedError|BrokenProcessPool"
    r"|DataLoader worker .*(?:exited unexpectedly|signal: Terminated)",
}
_WORDS = {cause: re.compile(words, re.IGNORECASE) for cause, words in _TELLING.items()}
_BY_SIGNAL = {
    "SIGKILL": "sigkill",
    "SIGSEGV": "segfault",
    "SIGBUS": "bus_error",
    "SIGHUP": "hangup",
}
#: Errors that only pass on another's, or that a closed connection leaves behind.
_SECOND_HAND = re.compile(
    r"RayTaskError|CalledProcessError|Process(?:Raised|Exited)Exception|EngineDeadError"
    r"|Error: Caught \w+ in |terminate called|BrokenPipeError|ConnectionResetError|EOFError"
)
_EXCEPTION = re.compile(
    r"\b((?:[A-Z]\w{0,60})?(?:Error|Exception)|StopIteration|TimeoutExpired)(?:\(\w+\))?(?:: *|$)"
)
_NATIVE = re.compile(r"(?:\.\w{1,3}:\d+\]|what\(\):|Fatal Python error:|\](?=[A-Z])) *")
_TRACEBACK = "Traceback (most recent"
_RANK = re.compile(r"\[rank ?(\d{1,6})\]", re.IGNORECASE)
_QUOTED = frozenset({"exception", "native", "hardware", "gpu_fault", "worker_died", "lost_peer"})
_MOST_ERRORS, _MOST_LINES, _DETAIL = 32, 4, 100
#: What any stop leaves behind, beside the causes from `worker_died` down.
_FALLOUT = frozenset({"nccl_timeout", "native", "sigkill", "segfault"})


@stateful
@dataclass(frozen=True)
class Cause:
    name: str
    order: float
    detail: str = ""
    rank: int | None = None
    line: str = ""

    @property
    def words(self) -> str:
        return CAUSES[self.name] + (f" ({self.detail})" if self.detail else "")

    @property
    def is_symptom(self) -> bool:
        """Whether it only tells that another process has gone."""
        return self.order >= _ORDER["worker_died"]

    def is_fallout(self, stop: StopReason) -> bool:
        """Slurm also tears a step down because a task has failed, so an exit status is news."""
        if stop == "torn down" and self.name in ("exit_code", "sigkill", "segfault"):
            return False
        raised = self.name == "exception" and stop in ("interrupted", "cancelled")
        return raised or self.is_symptom or self.name in _FALLOUT


#: All that is known of a traceback whose last line has not come.
_UNNAMED = Cause("exception", _ORDER["lost_peer"] + 0.5)


@stateful
class Errors:
    """The errors since the last step."""

    def __init__(self, since: float | None = None) -> None:
        self._causes: list[Cause] = []  # In the order of the log.
        self.since = since
        self.are_fatal = False
        self.failed_rank: int | None = None  #: By its launcher's word.
        self.of_new_launch = False  #: The job had ended before, and has had no step since.

    def __bool__(self) -> bool:
        return bool(self._causes)

    def add(
        self, error: ErrorLogged, now: float | None = None, stop: StopReason | None = None
    ) -> bool:
        """Whether it counts, and is not just the fallout of a `stop`."""
        cause = _cause(error)
        if stop and cause.is_fallout(stop):
            return False
        if self._causes[-1:] == [_UNNAMED] and error.exit_status is None:
            self._causes.pop()  # This is that traceback's last line.
        self._causes.append(cause)
        if len(self._causes) > _MOST_ERRORS:
            self._causes.remove(max(reversed(self._causes), key=lambda it: it.order))
        self.since = self.since or now
        self.failed_rank = self.failed_rank if error.rank is None else error.rank
        self.are_fatal |= error.fatal
        return True

    def drop_fallout(self) -> None:
        """A stop may be logged after its first effects, such as the start of its traceback."""
        if not self.are_fatal:
            self._causes = [cause for cause in self._causes if not cause.is_symptom]
            self.since = self.since if self._causes else None

    @property
    def lines(self) -> tuple[str, ...]:
        """The first few, and the cause's."""
        lines = list(dict.fromkeys(cause.line for cause in self._causes if cause.line))
        first, rest = lines[: _MOST_LINES - 1], lines[_MOST_LINES - 1 :]
        return (*first, self.cause.line) if self.cause.line in rest else (*first, *rest[-1:])

    @property
    def cause(self) -> Cause:
        """Of errors that tell as much, that of the rank that failed first."""
        rank = -1 if self.failed_rank is None else self.failed_rank
        return min(self._causes, key=lambda it: (it.order, it.rank != rank))


def stop_of_status(status: int | None) -> StopReason | None:
    """A shell gives 128 + N for signal N."""
    return STOP_SIGNALS.get(-status if status < 0 else status - 128) if status else None


def is_failing(status: int | None) -> bool:
    return bool(status) and not stop_of_status(status)


def error_of_status(status: int, fatal: bool) -> ErrorLogged:
    number, text = -status if status < 0 else status - 128, f"The exit status was {status}"
    if number in signal.valid_signals() and number < signal.SIGRTMIN:
        status, text = -number, f"The process was ended by {signal.Signals(number).name}"
    return ErrorLogged(fatal=fatal, exit_status=status, text=text)


def _cause(error: ErrorLogged) -> Cause:
    name, line = error.cause if error.cause in CAUSES else "exception", error.text.strip()
    if (status := error.exit_status) is not None:
        return _of_status(status, line)
    if _TRACEBACK in line:
        return _UNNAMED
    if name in _VAGUE:
        name = next((cause for cause, words in _WORDS.items() if words.search(line)), name)
    order = _ORDER[name]
    if name in ("exception", "native") and _SECOND_HAND.search(line):
        launcher = "CalledProcessError" in line
        order = _ORDER["exit_code" if launcher else "worker_died"] + 0.25
    rank = _RANK.search(line)
    detail = _detail(line) if name in _QUOTED else ""
    return Cause(name, order, detail, int(rank[1]) if rank else None, line)


def _of_status(status: int, line: str) -> Cause:
    if -status not in set(signal.Signals):
        return Cause("exit_code", _ORDER["exit_code"] - 0.5, f"exit status {status}", line=line)
    signal_name = signal.Signals(-status).name
    if name := _BY_SIGNAL.get(signal_name):
        # The process had no say, so any exception is that of a rank that outlived it.
        return Cause(name, min(_ORDER[name], _ORDER["exception"] - 0.5), line=line)
    return Cause("killed", _ORDER["killed"] - 0.25, signal_name, line=line)


def _detail(line: str) -> str:
    """The error's name and the start of its message, without what stands before them."""
    if named := _EXCEPTION.search(line):
        line = line[named.start() :]
    elif prefix := _NATIVE.search(line):
        line = line[prefix.end() :]
    line = " ".join(line.split()).rstrip(".:")
    # Whole words only, as half of a secret would not be known for one.
    return line if len(line) <= _DETAIL else line[:_DETAIL].rpartition(" ")[0] + " ..."
