"""A piece of a followed file or of a pipe."""

from typing import NamedTuple

from monitor.parse import Rows
from monitor.sources.position import Position

#: The most that one read gives. A run with more waits for its next poll.
CHUNK = 128 * 1024
GONE = "the file is gone"


class Chunk(NamedTuple):
    data: bytes | Rows
    written_at: float
    restart: bool = False  #: It is the start of new content, not the rest of what came before.
    history: bool = False
    position: Position | None = None  #: After it, in a file.
    rotated: bool = False  #: It is the first of a file that has taken over from another.
    rerun: bool = False  #: It is the first of a file that was cut back, and is another job's.


def trouble_of(error: OSError) -> str:
    is_gone = isinstance(error, FileNotFoundError | NotADirectoryError)
    return GONE if is_gone else error.strerror or "it cannot be read"
