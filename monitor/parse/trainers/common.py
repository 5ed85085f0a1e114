"""What Python, torch, launchers and schedulers say when a job saves, ends or dies."""

import re

from monitor.events import CheckpointSaved, ErrorLogged, JobFinished, JobStopped, StepsSkipped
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
_DURATION = r"\(?#(?::#| ?(?:ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?)\b|[hm]#)[\w:#]*+\)?"

#: A line with one of these words advises, denies or sets up, and tells of nothing that happened.
_AS_A_FACT = (
    r"^(?=.{0,400}$)(?!.*\b(?:if|when|whenever|whether|unless|would|should|may|might"
    r"|can|could|to skip|never|without|true|false|enabled|disabled|we|you"
    r"|(?:no|not) (?:\w++ )?(?:overflow|nan|inf|skip)\w*)\b)"
)
_NAN = r"(?:nans?|infs?|infinite|infinity|non-? ?finite|not finite|invalid)"
_OF_TRAINING = r"(?:grad|loss|scale|norm|updat|optimi[sz])"
_TROUBLE = (
    rf"(?=.*\boverflow)(?=.*(?:{_OF_TRAINING}|step|iter|batch))|(?=.*\b{_NAN}\b)(?=.*{_OF_TRAINING})"
    rf"|(?=.*\b{_NAN} (?:\w++ )?(?:found|detected|encountered)|.*(?:found|detected) {_NAN}\b)"
    r"(?=.*(?:step|iter|batch))"
)
_SCALES = (
    r"(?:(?=.*?(?:scale is|scale from|current scale):? (?P<old>#)))?"
    r"(?:(?=.*?(?:scal\w*+(?: \w{1,12}){0,2}(?: from #)?(?: # ->| to| now)|new (?:loss[ _])?scale"
    r"|(?:reduc|decreas|lower)\w*+ to)(?: ?[:=])? ?(?P<scale>#)(?: ?\* ?(?P<factor>#))?))?"
)
#: The word `skip` as a verb, and not in the name of a count or a setting.
_SKIP = (
    r"(?<![-\w/])(?:(?<!# )|(?<=(?:step|iter|atch|tion) # ))(?<!of )"
    r"(?P<message>skip(?:ping|ped)?)\b"
    r"(?!(?: \w{1,12})?['\"]? ?[:=] *+#|[-/]| #(?! ?[:(]| due| bec)"
    r"| (?:\w++ )?(?:sav|eval|valid|log|check|plot|sampl|hist))"
)
_LOWERED = r"(?:reduc|decreas|lower|halv|downscal)(?:e|ed|ing)"
_SCALE = r"(?:loss|grad|gradient|amp)[ _]?scal(?:e|er|ing)"
_SCALE_FELL = (
    rf"(?P<message>{_LOWERED} (?:\w{{1,10}} ){{0,2}}{_SCALE}\b"
    rf"|{_SCALE} (?:\w{{1,10}} ){{0,2}}{_LOWERED}\b"
    rf"|(?:overflow|{_NAN})\b.{{0,80}}?"
    rf"(?:\bscale\b.{{0,40}}?\b{_LOWERED}|{_LOWERED} (?:the )?scale)\b)"
    r"(?=.{0,40}#)(?! (?:by|every|after) |['\"]? ?=)"
)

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
    EventPattern(StepsSkipped(), "skip", rf"{_AS_A_FACT}(?:{_TROUBLE}){_SCALES}.*?{_SKIP}"),
    EventPattern(
        StepsSkipped(), "scal", rf"^(?=.*?{_LOWERED}){_AS_A_FACT}{_SCALES}.*?\b{_SCALE_FELL}"
    ),
    EventPattern(
        CheckpointSaved(),
        "sav",
        r"\b(?:sav(?:ing|ed?)\b(?: \w{1,12}){0,3} (?:checkpoint|ckpt|model)s?"
        r"|(?:checkpoint|ckpt|model)(?: \w{1,12})? saved)\b"
        rf"(?: (?:in|after|took) {_DURATION})?+"
        rf"(?:(?: to| at| in| as| for|:){{0,2}} ++(?!{_DURATION})"
        r"(?P<name>(?:step|iter\w*|epoch) #|\S{0,300}[/#]\S*+))?",
    ),
    EXCEPTION,
)

#: Lines that quote source code or shell commands say nothing of their own.
QUOTED_CODE = re.compile(r'^ *+(?:File "|raise |print\(|logg\w{1,8}\.\w{1,9}\(|\+{1,3} \w)')
