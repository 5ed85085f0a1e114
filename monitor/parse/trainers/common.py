"""What Python, torch, launchers and schedulers say when a job saves, ends or dies."""

import re

from monitor.model import EventKind
from monitor.parse.trainers.base import EventPattern

FATAL, STOPPED, TRACEBACK = EventKind.FATAL, EventKind.STOPPED, EventKind.TRACEBACK

TRACEBACK_START = EventPattern(TRACEBACK, "traceback (most recent call last)", detail="exception")
#: Python prints this before a traceback that it has already survived.
HARMLESS_TRACEBACK = EventPattern(
    None, "exception ignored", r"^ *+exception ignored (?:in|on|while)"
)
LOGGING_ERROR = EventPattern(None, "--- logging error ---")
#: The last line of a traceback. Anywhere else it may be just talk.
EXCEPTION = EventPattern(
    TRACEBACK, "", r"^ *+[\w.#]{0,120}(?:Error|Exception)(?:\([\w.]{1,80}\))?(?::|$)", "exception"
)

_SLURM = r"\*\*\* (?:JOB|STEP) \S{1,40} ON \S{1,80} CANCELLED AT \S{1,40}"
_OVER = r"(?:finished|completed?|done|ended)"

#: In order: the first that matches a line has it.
EVENT_PATTERNS = (
    TRACEBACK_START,
    HARMLESS_TRACEBACK,
    LOGGING_ERROR,
    EventPattern(FATAL, "due to time limit", _SLURM + " DUE TO TIME LIMIT", "time_limit"),
    EventPattern(FATAL, "due to node failure", _SLURM + " DUE TO NODE FAILURE", "node_failure"),
    EventPattern(STOPPED, "due to preemption", _SLURM + " DUE TO PREEMPTION", "preempted"),
    EventPattern(STOPPED, "due to job requeue", _SLURM + " DUE TO JOB REQUEUE", "preempted"),
    EventPattern(STOPPED, "cancelled at", _SLURM, "cancelled"),
    EventPattern(STOPPED, "keyboardinterrupt", r"^ *+(?:\^C)*+KeyboardInterrupt\b", "interrupted"),
    EventPattern(STOPPED, "detected keyboardinterrupt", detail="interrupted"),
    EventPattern(STOPPED, "death signal", r"received \S{1,30} death signal", "cancelled"),
    EventPattern(STOPPED, "signalexception", r"SignalException: Process # got signal", "cancelled"),
    EventPattern(STOPPED, "was stopped", r"^ *+job '[^']{1,200}' was stopped", "cancelled"),
    EventPattern(FATAL, "oom", r"(?:detected # |error: )oom[-_]kill", "out_of_memory"),
    EventPattern(FATAL, "out of memory", r"srun: error: .{1,200}: out of memory", "out_of_memory"),
    EventPattern(FATAL, "watchdog caught collective operation timeout", detail="nccl_timeout"),
    EventPattern(FATAL, "childfailederror", r"ChildFailedError(?::|$)", "exit_code"),
    EventPattern(
        FATAL, "srun: error", r"srun: error: .{1,200}: exited with exit code", "exit_code"
    ),
    EventPattern(
        FATAL, "srun: error", r"srun: error: .{1,200}: (?:killed|segm|abort|bus)", "killed"
    ),
    EventPattern(FATAL, "' failed", r"^ *+job '[^']{1,200}' failed", "exit_code"),
    EventPattern(TRACEBACK, "ray.exceptions.outofmemoryerror", detail="out_of_memory"),
    EventPattern(
        TRACEBACK,
        "out of memory",
        r"(?:Error: (?:CUDA|HIP|XPU|NPU|MPS backend)(?: error:)?|RESOURCE_EXHAUSTED:)"
        r" out of memory",
        "out_of_memory",
    ),
    EventPattern(TRACEBACK, "memoryerror", r"^ *+[\w.]{0,80}MemoryError(?::|$)", "out_of_memory"),
    EventPattern(TRACEBACK, "killed", r"^ *+Killed$|: line #: {1,9}# Killed ", "killed"),
    EventPattern(TRACEBACK, "(core dumped)", detail="killed"),
    EventPattern(
        TRACEBACK, "segmentation fault", r"(?:^ *+|# |error: )segmentation fault", "killed"
    ),
    EventPattern(TRACEBACK, "terminate called after throwing", detail="exception"),
    EventPattern(EventKind.FINISHED, "succeeded", r"^ *+job '[^']{1,200}' succeeded"),
    EventPattern(
        EventKind.FINISHED,
        "training",
        rf"(?:^|[^\w ]) {{0,80}}(?:(?:\w{{1,12}} )?training (?:is |has )?{_OVER}|{_OVER} training)"
        r"(?: successfully)?(?: ?[^\w ]|$| in #| after #)",
    ),
    EventPattern(
        None, "rank_#", r"\bsav\w{1,3} .{1,300}rank_#"
    ),  # One rank's share of a checkpoint.
    EventPattern(None, "preparing to save"),
    EventPattern(
        EventKind.CHECKPOINT,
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
