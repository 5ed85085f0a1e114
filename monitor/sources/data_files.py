"""Finds the logs among thousands of files, such as the captions of a data set, at little cost."""

import re

from monitor.core.fallback import fallback
from monitor.parse.decode.encodings import GZIP_MAGIC
from monitor.sources.handle import FileHandle

NO_VALUES = "one of thousands of files, and neither its name nor its text is that of a log"
NOT_YET = "one of thousands of files, of which the newest are looked into first"
#: Among no more files than this, any text may be a log that has yet to show its first step.
MANY_FILES = 1000

_ENDS = 4096
_LOG_NAME = re.compile(
    r"(?<![a-z])(?:logs?|(?:std)?(?:out|err)|output|console|metrics|history|progress)(?![a-z])"
    r"|\.[oe]\d+$|tfevents|^trainer_state|^meta\.yaml$|\.(?:wandb|db|sqlite3?)$"
)
_LOG_TEXT = re.compile(rb"(?s)(?:loss|reward|step|epoch|iter).{0,400}?\d|traceback \(most")


@fallback(True)  # Whoever reads it will say why it cannot be read.
def may_be_log(file: str) -> bool:
    """By its name, or by the text at its start and its end."""
    if _LOG_NAME.search(file.rpartition("/")[2].lower()):
        return True
    opened = FileHandle(file)
    text = opened.read(0, _ENDS) + opened.read(max(opened.size - _ENDS, _ENDS), _ENDS)
    return text.startswith(GZIP_MAGIC) or bool(_LOG_TEXT.search(text.replace(b"\0", b"").lower()))
