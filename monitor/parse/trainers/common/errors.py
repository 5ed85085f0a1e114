"""What is said when a job dies or is stopped. The group `status` marks an exit status."""

from monitor.core.events import ErrorLogged, JobStopped
from monitor.parse.trainers.base import EventPattern, fatal

TRACEBACK_START = EventPattern(ErrorLogged(), "traceback (most recent call")
#: Python prints this before a traceback that it has already survived.
HARMLESS_TRACEBACK = EventPattern(
    None, "exception ignored", r"^ *+exception ignored (?:in|on|while)"
)
LOGGING_ERROR = EventPattern(None, "--- logging error ---")
#: The last line of a traceback. Anywhere else it may be just talk.
EXCEPTION = EventPattern(
    ErrorLogged(),
    ("error", "exception", "stopiteration", "timeoutexpired"),
    r"^ *+[\w.#]{0,120}(?:Error|Exception|StopIteration|TimeoutExpired)"
    r"(?:\([\w.]{1,80}\))?(?::|$)",
)
#: The same, where a logger has put its prefix before each line.
LOGGED_EXCEPTION = EventPattern(
    ErrorLogged(),
    "error",
    r"(?-i:^.{0,200}?\bERROR\b.{0,120}? [\w.#]{1,120}(?:Error|Exception): \S)",
)

#: torchrun's report. It lists each rank that failed, and last the one that failed first.
ROOT_CAUSE = EventPattern(None, "root cause (first observed failure)")
FAILED_RANK = EventPattern(None, "rank      : #", r"^ *+rank ++: (?P<rank>#)")
FAILED_STATUS = EventPattern(
    fatal("exit_code"), "exitcode  :", r"^ *+exitcode ++: (?P<status>#) \(pid"
)

_SLURM = r"\*\*\* (?:JOB|STEP) \S{1,40} ON \S{1,80} CANCELLED AT \S{1,40}"
_CANCELLED, _PREEMPTED = JobStopped(reason="cancelled"), JobStopped(reason="preempted")
_TERMINATED = JobStopped(reason="terminated")

_SCHEDULERS = (
    EventPattern(fatal("time_limit"), "due to time limit", _SLURM + " DUE TO TIME LIMIT"),
    EventPattern(fatal("node_failure"), "due to node failure", _SLURM + " DUE TO NODE FAILURE"),
    EventPattern(fatal("exit_code"), "due to task failure", _SLURM + " DUE TO TASK FAILURE"),
    EventPattern(_PREEMPTED, "due to preemption", _SLURM + " DUE TO PREEMPTION"),
    EventPattern(_PREEMPTED, "due to job requeue", _SLURM + " DUE TO JOB REQUEUE"),
    EventPattern(_CANCELLED, "cancelled at", _SLURM.replace("(?:JOB|STEP)", "JOB")),
    EventPattern(JobStopped(reason="torn down"), "cancelled at", _SLURM),
    EventPattern(fatal("node_failure"), "srun: error: node failure on"),
    EventPattern(
        fatal("exit_code"),
        "failed (non-zero exit code",
    ),
    EventPattern(fatal("out_of_memory"), "oom", r"(?:detected # |error: )oom[-_]kill"),
    EventPattern(fatal("out_of_memory"), "out of memory", r"srun: error: .{1,200}: out of memory"),
    EventPattern(fatal("out_of_memory"), "exceeded", r"slurmstepd.{1,80}exceeded (?:job )?memory"),
    EventPattern(
        fatal("exit_code"),
        "srun: error",
        r"srun: error: .{1,200} with exit code (?P<code>#)",
    ),
    EventPattern(
        fatal("killed"), "srun: error", r"srun: error: .{1,200}: (?:killed|segm|abort|bus)"
    ),
    EventPattern(fatal("time_limit"), "pbs: job killed: walltime"),
    EventPattern(fatal("out_of_memory"), "pbs: job killed", r"job killed: [pv]?mem"),
    EventPattern(fatal("time_limit"), "term_runlimit: job killed"),  # LSF
    EventPattern(fatal("out_of_memory"), "term_memlimit: job killed"),
    EventPattern(_CANCELLED, "term_owner: job killed"),
    EventPattern(_PREEMPTED, "term_preempt: job killed"),
    EventPattern(fatal("out_of_memory"), "oomkilled", r"^ *+(?:reason: ++)?OOMKilled$"),
)
_STOPS = (
    EventPattern(
        JobStopped(reason="interrupted"), "keyboardinterrupt", r"^ *+(?:\^C)*+KeyboardInterrupt\b"
    ),
    EventPattern(JobStopped(reason="interrupted"), "detected keyboardinterrupt"),
    EventPattern(fatal("hangup"), "sighup", r"SIGHUP death signal|closing signal SIGHUP"),
    EventPattern(fatal("hangup"), "hangup", r"^ *+Hangup$|: line #: {1,9}# Hangup "),
    EventPattern(
        _TERMINATED, "death signal", r"received (?:(?P<signal>#)|[\w.]{1,30}) death signal"
    ),
    EventPattern(
        _TERMINATED, "signalexception", r"SignalException: Process # got signal(?:: (?P<signal>#))?"
    ),
    EventPattern(_TERMINATED, "main process received sigterm"),  # DeepSpeed's launcher
    EventPattern(_CANCELLED, "was stopped", r"^ *+job '[^']{1,200}' was stopped"),
    EventPattern(_TERMINATED, "the pod is being deleted", "^runvitals: the pod is being deleted$"),
)
_LAUNCHERS = (
    ROOT_CAUSE,
    FAILED_RANK,
    FAILED_STATUS,
    EventPattern(
        ErrorLogged(cause="exit_code"),  # torchrun may start its workers again.
        "failed (exitcode: #)",
        r"failed \(exitcode: (?P<status>#)\) local_rank: (?P<rank>#)",
    ),
    # Its report follows, and the alert waits for that.
    EventPattern(ErrorLogged(cause="exit_code"), "childfailederror", r"ChildFailedError(?::|$)"),
    EventPattern(fatal("exit_code"), "' failed", r"^ *+job '[^']{1,200}' failed"),
    EventPattern(
        fatal("killed"),
        "noticed that process rank",
        r"noticed that process rank (?P<rank>#) .{1,200} exited on signal",
    ),
    EventPattern(fatal("exit_code"), "detected that one or more processes exited with non-zero"),
    EventPattern(fatal("exit_code"), "mpi_abort was invoked on rank"),
    EventPattern(fatal("exit_code"), "bad termination of one of your application processes"),
    EventPattern(ErrorLogged(cause="worker_died"), "a worker died or was killed while executing"),
    EventPattern(ErrorLogged(cause="worker_died"), "the actor died unexpectedly"),
    EventPattern(ErrorLogged(cause="out_of_memory"), "ray.exceptions.outofmemoryerror"),
)
_DEVICES = (
    EventPattern(fatal("nccl_timeout"), "watchdog caught collective operation timeout"),
    EventPattern(
        ErrorLogged(cause="hardware"), "uncorrectable", r"uncorrectable (?:ECC|NVLink) error\b"
    ),
    EventPattern(ErrorLogged(cause="hardware"), "ecc_uncorrectable"),
    EventPattern(ErrorLogged(cause="hardware"), "nvrm: xid"),
    EventPattern(ErrorLogged(cause="hardware"), "fallen off the bus"),
    EventPattern(fatal("gpu_fault"), "memory access fault by gpu"),
    EventPattern(fatal("gpu_fault"), "hw exception by gpu"),
    EventPattern(ErrorLogged(), "watchdog thread terminated with exception"),
    EventPattern(
        ErrorLogged(cause="out_of_memory"),
        "out of memory",
        r"(?:Error: (?:CUDA|HIP|XPU|NPU|MPS backend)(?: error:)?|RESOURCE_EXHAUSTED:)"
        r" out of memory",
    ),
)
_PROCESSES = (
    EventPattern(
        ErrorLogged(cause="out_of_memory"), "memoryerror", r"^ *+[\w.]{0,80}MemoryError(?::|$)"
    ),
    EventPattern(ErrorLogged(cause="killed"), "killed", r"^ *+Killed$|: line #: {1,9}# Killed "),
    EventPattern(ErrorLogged(cause="killed"), "(core dumped)"),
    EventPattern(
        ErrorLogged(cause="segfault"),
        "segmentation fault",
        r"(?:^ *+|# |error: |signal: |\()segmentation fault",
    ),
    EventPattern(ErrorLogged(cause="segfault"), "*** sigsegv"),
    EventPattern(
        ErrorLogged(cause="bus_error"), "bus error", r"(?:^ *+|# |error: |unexpected )bus error"
    ),
    EventPattern(ErrorLogged(cause="native"), "fatal python error: "),
    EventPattern(ErrorLogged(cause="native"), "terminate called after throwing"),
    EventPattern(ErrorLogged(cause="native"), "what():", r"^ *+what\(\): "),
    # A line of glog or absl at the level F.
    EventPattern(ErrorLogged(cause="native"), ":#]", r"(?-i:(?:^| )F \S{1,200}\.\w{1,3}:#\])"),
    EventPattern(ErrorLogged(cause="native"), "check failed: ", r"\.\w{1,3}:#[\]:] check failed: "),
    EventPattern(ErrorLogged(cause="native"), "*** check failure stack trace"),
    EventPattern(
        ErrorLogged(cause="nonfinite"), "stopping training", r"loss is -?(?:nan|inf), stopping"
    ),
)

PATTERNS = (
    TRACEBACK_START,
    HARMLESS_TRACEBACK,
    LOGGING_ERROR,
    *_SCHEDULERS,
    *_STOPS,
    *_LAUNCHERS,
    *_DEVICES,
    *_PROCESSES,
)
