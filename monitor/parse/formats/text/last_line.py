"""What the last line of a text log says of a job that has stopped writing."""

import re

from monitor.events import CheckpointSaved, LogEnd, StepsSkipped
from monitor.parse.formats.text.parts import EventMatch, LineTemplate, ValuesPart

#: A warning, or the announcement of more work, is nothing that a job says on its way out.
_NOT_LAST_WORDS = re.compile(
    rb"(?i:warn)|(?:\.\.\.|\xe2\x80\xa6|:)\s*$|\b(?:[A-Z][a-z]{2,12}ing|Epoch|Start|Begin)\b"
)


def classify(template: LineTemplate, raw: bytes) -> LogEnd:
    """`raw` is a line that is not blank. One that ends in a carriage return is to be redrawn."""
    if raw.endswith(b"\r"):
        return "cut_off"
    for part in template.parts:
        if type(part) is EventMatch:
            routine = isinstance(part.pattern.event, CheckpointSaved | StepsSkipped | None)
            return "cut_off" if routine else "last_words"
    last = template.parts[-1] if template.parts else None
    if type(last) is ValuesPart and last.schema.style == "bar":
        return "closed_bar"
    at_work = template.active or template.border or _NOT_LAST_WORDS.search(raw)
    return "cut_off" if at_work else "last_words"
