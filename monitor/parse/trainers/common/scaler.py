"""What a loss scaler says when it skips a step."""

from monitor.core.events import StepsSkipped
from monitor.parse.trainers.base import EventPattern

#: A line with one of these words advises, denies or sets up, and tells of nothing that happened.
_AS_A_FACT = (
    r"^(?=.{0,400}$)(?!.*\b(?:if|when|whenever|whether|unless|would|should|may|might"
    r"|can|could|to skip|never|without|true|false|enabled|disabled|we|you"
    r"|he|she|they|i(?= [a-z])|my|our|your|his|her|their"
    r"|(?:no|not) (?:\w++ )?(?:overflow|nan|inf|skip)\w*)\b)"
    # A message is a few short clauses, and a sentence runs on.
    r"(?!.*\b(?:[a-z]++ ){16})(?!(?>.*?\b[a-z]{2,}+ ){32})"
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
    # It ends its clause, or says what was skipped or why.
    r"(?= ?(?:[^\w ]|$)| (?:(?:the|this|that|a|an|one|current|\w{1,12}ing|weights?|param\w*|model"
    r"|bad|both|global|nan|inf|invalid|loss|to|next|rest|of|actor|critic|policy) ){0,3}"
    r"(?:step|updat|batch|iter|optim|grad|back|micro|mini|nan|non|due|bec|since"
    r"|(?:it|at|by|for|after)\b|and (?:reduc|lower|decreas|zero|halv)))"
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

PATTERNS = (
    EventPattern(StepsSkipped(), "skip", rf"{_AS_A_FACT}(?:{_TROUBLE}){_SCALES}.*?{_SKIP}"),
    EventPattern(
        StepsSkipped(), "scal", rf"^(?=.*?{_LOWERED}){_AS_A_FACT}{_SCALES}.*?\b{_SCALE_FELL}"
    ),
)
