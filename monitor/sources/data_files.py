"""Finds the logs among thousands of files, such as the captions of a data set, at little cost."""

import os
import re
from collections.abc import Collection

from monitor.parse.decode.encodings import GZIP_MAGIC
from monitor.sources.links import open_checked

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


class DataFiles:
    """Of the files that it has not seen, a call takes the newest `most`, or else all."""

    def __init__(self, most: int | None) -> None:
        self._most = most
        self._sizes: dict[str, int] = {}  # At which each was seen to be no log.

    def among(self, files: Collection[str]) -> dict[str, str]:
        """Those that are not to be read for now, each with the reason."""
        known, self._sizes = self._sizes, {}
        if len(files) <= MANY_FILES:
            return {}
        unseen = []
        for file in files:
            try:
                status = os.stat(file)
            except OSError:
                continue
            if known.get(file) == status.st_size:
                self._sizes[file] = status.st_size
            else:
                unseen.append((-status.st_mtime, file, status.st_size))
        unseen.sort()
        most = len(unseen) if self._most is None else self._most
        for _, file, size in unseen[:most]:
            if not _may_be_log(file, size):
                self._sizes[file] = size
        later = {file: NOT_YET for _, file, _ in unseen[most:]}
        return later | dict.fromkeys(self._sizes, NO_VALUES)


def _may_be_log(file: str, size: int) -> bool:
    if _LOG_NAME.search(file.rpartition("/")[2].lower()):
        return True
    try:
        fd = open_checked(file, os.O_RDONLY | os.O_NONBLOCK)
        try:
            text = os.pread(fd, _ENDS, 0)
            if size > _ENDS:
                text += os.pread(fd, _ENDS, max(size - _ENDS, _ENDS))
        finally:
            os.close(fd)
    except OSError:
        return True  # Whoever reads it will say why it cannot be read.
    return text.startswith(GZIP_MAGIC) or bool(_LOG_TEXT.search(text.replace(b"\0", b"").lower()))
