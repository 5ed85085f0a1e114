"""What a job says as it starts and as it ends well.

Only `PATTERNS` are messages. The rest are remarks: the line's values are read all the same.
"""

import re

from monitor.core.events import JobFinished, JobStarting, TrackerEnded
from monitor.parse.trainers.base import EventPattern

_OVER = r"(?:finished|completed?|done|ended)"
_OVER_WORDS = ("finished", "complete", "done", "ended")
_START = r"(?:^|[^\w ]|\bINFO) *+"  # Of a message, after any prefix.
_UNITS = r"(?:steps?|epochs?|iter\w*+|updates?|timesteps?|episodes)"
_SCORE = r"(?:acc|loss|err|score|metric|result|perf|top|f#|auc|m?ap\b|m?iou|dice|psnr|ppl|bleu|wer)"

PATTERNS = (
    EventPattern(JobFinished(), "succeeded", r"^ *+job '[^']{1,200}' succeeded"),
    EventPattern(
        JobFinished(wording="training finished"),
        _OVER_WORDS,
        rf"(?:^|[^\w ]) {{0,80}}(?:(?:\w{{1,12}} )?training (?:is |has )?{_OVER}|{_OVER} training)"
        r"(?: successfully)?(?: ?[^\w ]|$| in #| after #)",
    ),
)

#: A line with one of these words sets up, foretells or complains, and tells of no good ending.
NO_ENDING = re.compile(
    r"\b(?:if|when|will|would|should|unless|until|enabled?|disabled?|true|false|none|nan|warning"
    r"|failed|exception|interrupt\w*+|preempt\w*+|sig(?:term|int|usr#)|diverg\w*+"
    r"|remaining|left|estimated?|expected|so far|continu\w++)\b",
    re.IGNORECASE,
)


def _ending(
    reason: str, *patterns: tuple[str | tuple[str, ...], str], weak: bool = False
) -> list[EventPattern]:
    event = JobFinished(reason=reason, certain=False, weak=weak)
    return [EventPattern(event, prefilter, pattern) for prefilter, pattern in patterns]


#: In order: the first that matches a line has it.
ENDING_REMARKS = (
    *_ending(
        "early stopping",
        (
            "early",
            # PPO stops an update early for its KL, and a counter is printed at each evaluation.
            r"^(?!.*(?:(?<![a-z])kl(?![a-z])|count|callback|check(?!p)|reset|\busing\b))"
            r"(?!.*\b(?:no|not) (?:\w++ )?(?:early|trigger|met\b|reached|stop))"
            r".*?(?<![/\w])(?P<words>early[ _-]?stop(?:ping|ped)?"
            r"|stop(?:ping|ped)?[ _](?:\w++ )?early)"
            r"\b(?!['\"]? ?=|['\"]?:? *+[(\[]?#|['\"]?:$| in #| (?:with|metric|monitor|on|is)\b"
            r"|:? (?:patience|steps?|wait|best\w*+)[ :=]*+#?(?:/#| (?:out )?of #)?$"
            r"|.{0,40}(?<!step:)(?<!step )(?<!epoch )(?<!epoch: )#(?:/| out of )#)",
        ),
        ("patience", r"patience (?:of )?(?:\(?#\)? )?(?:\w++ )?(?:exhausted|reached|exceeded)"),
        ("out of patience", ""),
        ("improve", r"\b(?:no improvement|not improved?)\b.{0,60}[,.;:-] (?:stopping|stopped)\b"),
        ("signaling trainer to stop", ""),
        ("restoring model weights from the end of the best epoch", ""),
        ("stopped by overfitting detector", ""),
        ("best iteration", r"best iteration(?: is)?:"),
        ("stop", rf"{_START}(?:stop(?:ping)? (?:the )?training\b(?! ?[:=] ?#)|stopping since )"),
    ),
    *_ending(
        "its limit of steps",
        (
            "reached",
            rf"\bmax(?:imum)?(?: number of)?[ _]?(?:train(?:ing)?[ _])?{_UNITS}"
            rf"\W{{0,3}}(?:#\W{{1,2}})?"
            rf"(?:has been |is |was )?reached|reached (?:the )?max[\w ]{{0,24}}?{_UNITS}\b",
        ),
    ),
    *_ending(
        "a closing line",
        ("optimization ", rf"{_START}optimization {_OVER}\b"),
        ("epochs ", rf"(?:# epochs {_OVER} in #|all (?:# )?epochs {_OVER})"),
        (
            (*_OVER_WORDS, "end of", "end t", "finish t", "training ends"),
            rf"^(?!.*\b(?:epoch|step|iter\w*+|batch)\W{{1,3}}#.*train).*?{_START}"
            rf"(?P<words>(?:end of|end|finish|{_OVER})(?: the)? training\b(?! (?:\w++ )?{_UNITS})"
            rf"(?! (?:data|set|loop for))|train(?:ing)?(?: \w{{1,10}})? (?:is |has )?{_OVER}"
            r"(?= ?[^\w ]|$| (?:at|since|with|successfully)\b)|training ends\b)",
        ),
        ("total train", r"total train(?:ing)?[ _](?:time|duration)(?: is| was)?[ :=]++#"),
        ("final", r"\bsav(?:ing|ed?) (?:the )?final[ _](?:\w++ )?(?:model|checkpoint|weights)"),
        ("final", r"\bfinal (?:model|checkpoint|weights) (?:\w++ )?saved"),
        ("trainer info: engine run ", ""),  # Ignite
        ("runner profile tree view", ""),  # Sample Factory
    ),
    EventPattern(
        TrackerEnded(status="closed"),
        "wandb: ",
        r"wandb: (?:synced #|find logs at|run summary:|you can sync this run)",
    ),
    # Redirected, Lightning's rich bar is printed once, at the exit.
    *_ending("Lightning's last bar", ("━", r"^ *+Epoch #/(?:#|--) ++━++ ++#/# ++#:#:# •")),
    *_ending(
        "a closing line",
        (("training t", "training d"), rf"{_START}training (?:time|took|duration)[ :=]++#"),
        (
            "total ",
            rf"{_START}total (?:run ?time|running time|time(?: \w{{1,8}})?)[ :=]++#[^|,]*+$",
        ),
        (
            _OVER_WORDS,
            rf"^[ =*-]*+(?:all done|(?:(?:job|run|experiment) )?{_OVER}(?: successfully)?)"
            r"[ .!=*-]*+$",
        ),
        weak=True,
    ),
    *_ending(
        "a final evaluation",
        ("final", rf"{_START}final[ _](?:test|eval|val|best|train|{_SCORE})"),
        (
            "test",
            rf"{_START}(?:test(?:ing)?[ _](?:set:? )?(?:average )?{_SCORE}|testing dataloader)",
        ),
        ("best", rf"{_START}best[ _](?:(?:val|test|dev|eval)\w*+ )?(?:{_SCORE}|epoch)(?=.*#)"),
        ("best", r"\bload(?:ing|ed)? (?:the )?best (?:model|checkpoint|weights)"),
        weak=True,
    ),
)

#: The time that is left, on a line of training values.
ETA = re.compile(
    r"^(?=.*loss)(?!.*(?:\b(?:test|val|valid\w*+|eval\w*+)\b.*\beta\b|\[[=>.]{3}|━))"
    r".*?\beta[:= ] *+(?P<time>#:#:#|#:#|# ?s\b)",
    re.IGNORECASE,
)

#: A setting that says how long the training is to be.
LENGTH = re.compile(
    r"(?:^ *+|[,({'\"|] ?|--|\b(?:trainer|train|training|solver)\.)(?:"
    r"(?P<epochs>(?:(?:num|n|nb|max|total|number of|train|training|end)[ _-]?){0,2}epochs"
    r"|(?:num|n|max|total|end)[ _-]epoch)"
    r"|(?:(?:num|max|total|train|training|optimization)[ _-]){1,3}"
    r"(?:steps?|iters?|iterations|updates?|timesteps)"
    r")['\"]?(?: ?[:=]| \.{3,}+| ) *+(?P<length>#)(?![/\w])",
    re.IGNORECASE,
)

_STARTING = JobStarting()
#: What a job does before its first step, and never while it is torn down.
STARTING_REMARKS = (
    EventPattern(
        _STARTING,
        ("resuming", "loading", "initiali", "starting", "launching", "building"),
        rf"{_START}(?:resum|load|initiali[sz]|start|launch|build)ing\b"
        r"(?!.*(?:shut|clean|sav|exit|sync|upload|terminat|tear))",
    ),
    EventPattern(_STARTING, "namespace("),
    EventPattern(_STARTING, "setting omp_num_threads"),
    EventPattern(_STARTING, "wandb: tracking run"),
    EventPattern(_STARTING, "nccl version"),
)
