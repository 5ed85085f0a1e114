"""What the last line of a text log says of a job that has stopped writing."""

import re

from monitor.events import CheckpointSaved, LogEnd, StepsSkipped
from monitor.parse.formats.text.parts import EventMatch, LineTemplate, UntitledBar, ValuesPart

#: A warning, or the announcement of more work, is nothing that a job says on its way out.
_NOT_LAST_WORDS = re.compile(
    rb"(?i:warn)|(?:\.\.\.|\xe2\x80\xa6|:)\s*$|\b(?:[A-Z][a-z]{2,12}ing|Epoch|Start|Begin)\b"
)
_TQDM = re.compile(rb"(?:([\d.]{1,20}[kM]?)/([\d.]{1,20}[kM]?)|(\d{1,20})[a-z]{2,8}) \[\d\d?:\d\d")


def classify(template: LineTemplate, raw: bytes, before: bytes) -> LogEnd:
    """`raw` and `before` are the last lines that are not blank."""
    if raw.endswith(b"\r"):  # It is to be redrawn.
        return "cut_off"
    for part in template.parts:
        if type(part) is EventMatch:
            routine = isinstance(part.pattern.event, CheckpointSaved | StepsSkipped | None)
            return "cut_off" if routine else "last_words"
    last = template.parts[-1] if template.parts else None
    if _sums_up_epoch(template, raw, before):
        return "epoch_summary"
    if type(last) is ValuesPart and last.schema.style == "bar":
        return _after_bar(raw, before)
    at_work = template.active or template.border or _NOT_LAST_WORDS.search(raw)
    return "cut_off" if at_work else "last_words"


def _sums_up_epoch(template: LineTemplate, raw: bytes, before: bytes) -> bool:
    """Keras's bar, or a validation loss under a full bar. The next epoch would show at once."""
    if any(type(part) is UntitledBar for part in template.parts):
        return True
    schemas = [part.schema for part in template.parts if type(part) is ValuesPart]
    if not any("eval_loss" in schema.names for schema in schemas) or _TQDM.search(raw):
        return False
    bar = _TQDM.search(before)
    return bool(bar and bar[1] and bar[1] == bar[2])


def _after_bar(raw: bytes, before: bytes) -> LogEnd:
    """tqdm draws its bar once more as it closes it. An editor or a copy adds only the newline."""
    if not (bar := _TQDM.search(raw)):
        return "closed_bar"
    if not raw.endswith(b"]"):
        return "cut_off"  # The newline is that of a message.
    is_full = bar[1] and bar[1] == bar[2]
    earlier = _TQDM.search(before) if before.rstrip().endswith(b"]") else None
    is_redrawn = earlier and earlier.groups() == bar.groups()
    return "closed_bar" if is_full or is_redrawn else "bar_and_newline"
