"""What Python, torch, launchers and schedulers say when a job saves, ends or dies."""

import re

from monitor.events import CheckpointSaved, ErrorLogged, JobFinished, JobStopped
from monitor.parse.trainers.base import EventPattern, fatal

TRACEBACK_START = EventPattern(ErrorLogged(), "traceback (most recent call last)")
#: Python prints this before a traceback that it has already survived.
HARMLESS_TRACEBACK = EventPattern(
    None, "exception ignored", r"^ *+exception ignored (?:in|on|while)"
)
LOGGING_ERROR = EventPattern(None, "--- logging error ---")
#: The last line of a traceback. Anywhere else it may be just talk.
EXCEPTION = EventPattern(
    ErrorLogged(), "", r"^ *+[\w.#]{0,120}(?:Error|Exception)(?:\([\w.]{1,80}\))?(?::|$)"
)

_SLURM = r"\*\*\* (?:JOB|STEP) \S{1,40} ON \S{1,80} CANCELLED AT \S{1,40}"
_OVER = r"(?:finished|completed?|done|ended)"

#: In order: the first that matches a line has it.
EVENT_PATTERNS = (
    TRACEBACK_START,
    HARMLESS_TRACEBACK,
    LOGGING_ERROR,
    EventPattern(fatal("time_limit"), "due to time limit", _SLURM + " DUE TO TIME LIMIT"),
    EventPattern(fatal("node_failure"), "due to node failure", _SLURM + " DUE TO NODE FAILURE"),
    EventPattern(
        JobStopped(reason="preempted"), "due to preemption", _SLURM + " DUE TO PREEMPTION"
    ),
    EventPattern(
        JobStopped(reason="preempted"), "due to job requeue", _SLURM + " DUE TO JOB REQUEUE"
    ),
    EventPattern(JobStopped(reason="cancelled"), "cancelled at", _SLURM),
    EventPattern(
        JobStopped(reason="interrupted"), "keyboardinterrupt", r"^ *+(?:\^C)*+KeyboardInterrupt\b"
    ),
    EventPattern(JobStopped(reason="interrupted"), "detected keyboardinterrupt"),
    EventPattern(JobStopped(reason="cancelled"), "death signal", r"received \S{1,30} death signal"),
    EventPattern(
        JobStopped(reason="cancelled"), "signalexception", r"SignalException: Process # got signal"
    ),
    EventPattern(
        JobStopped(reason="cancelled"), "was stopped", r"^ *+job '[^']{1,200}' was stopped"
    ),
    EventPattern(fatal("out_of_memory"), "oom", r"(?:detected # |error: )oom[-_]kill"),
    EventPattern(fatal("out_of_memory"), "out of memory", r"srun: error: .{1,200}: out of memory"),
    EventPattern(fatal("nccl_timeout"), "watchdog caught collective operation timeout"),
    EventPattern(fatal("exit_code"), "childfailederror", r"ChildFailedError(?::|$)"),
    EventPattern(
        fatal("exit_code"), "srun: error", r"srun: error: .{1,200}: exited with exit code"
    ),
    EventPattern(
        fatal("killed"), "srun: error", r"srun: error: .{1,200}: (?:killed|segm|abort|bus)"
    ),
    EventPattern(fatal("exit_code"), "' failed", r"^ *+job '[^']{1,200}' failed"),
    EventPattern(ErrorLogged(cause="out_of_memory"), "ray.exceptions.outofmemoryerror"),
    EventPattern(
        ErrorLogged(cause="out_of_memory"),
        "out of memory",
        r"(?:Error: (?:CUDA|HIP|XPU|NPU|MPS backend)(?: error:)?|RESOURCE_EXHAUSTED:)"
        r" out of memory",
    ),
    EventPattern(
        ErrorLogged(cause="out_of_memory"), "memoryerror", r"^ *+[\w.]{0,80}MemoryError(?::|$)"
    ),
    EventPattern(ErrorLogged(cause="killed"), "killed", r"^ *+Killed$|: line #: {1,9}# Killed "),
    EventPattern(ErrorLogged(cause="killed"), "(core dumped)"),
    EventPattern(
        ErrorLogged(cause="killed"), "segmentation fault", r"(?:^ *+|# |error: )segmentation fault"
    ),
    EventPattern(ErrorLogged(), "terminate called after throwing"),
    EventPattern(JobFinished(), "succeeded", r"^ *+job '[^']{1,200}' succeeded"),
    EventPattern(
        JobFinished(),
        "training",
        rf"(?:^|[^\w ]) {{0,80}}(?:(?:\w{{1,12}} )?training (?:is |has )?{_OVER}|{_OVER} training)"
        r"(?: successfully)?(?: ?[^\w ]|$| in #| after #)",
    ),
    EventPattern(
        None, "rank_#", r"\bsav\w{1,3} .{1,300}rank_#"
    ),  # One rank's share of a checkpoint.
    EventPattern(None, "preparing to save"),
    EventPattern(
        CheckpointSaved(),
        "sav",
        r"\b(?:sav(?:ing|ed?)\b(?: \w{1,12}){0,3} (?:checkpoint|ckpt|model)s?"
        r"|(?:checkpoint|ckpt|model)(?: \w{1,12})? saved)\b"
        r"(?:(?: to| at| in| as| for|:){0,2} ++"
        r"(?P<name>(?:step|iter\w*|epoch) #|\S{0,300}[/#]\S*+))?",
    ),
    EXCEPTION,
)

#: Lines that quote source code or shell commands say nothing of their own.
QUOTED_CODE = re.compile(r'^ *+(?:File "|raise |print\(|logg\w{1,8}\.\w{1,9}\(|\+{1,3} \w)')
