"""What a job says when it saves."""

from monitor.core.events import CheckpointSaved
from monitor.parse.trainers.base import EventPattern

_DURATION = r"\(?#(?::#| ?(?:ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?)\b|[hm]#)[\w:#]*+\)?"

LOOKALIKES = (
    EventPattern(None, "rank_#", r"\bsav\w{1,3} .{1,300}rank_#"),  # One rank's share.
    EventPattern(None, "preparing to save"),
)
SAVED = EventPattern(
    CheckpointSaved(),
    "sav",
    r"\b(?:sav(?:ing|ed?)\b(?: \w{1,12}){0,3} (?:checkpoint|ckpt|model)s?"
    r"|(?:checkpoint|ckpt|model)(?: \w{1,12})? saved)\b"
    rf"(?: (?:in|after|took) {_DURATION})?+"
    rf"(?:(?: to| at| in| as| for|:){{0,2}} ++(?!{_DURATION})"
    r"(?P<name>(?:step|iter\w*|epoch) #|\S{0,300}[/#]\S*+))?",
)
