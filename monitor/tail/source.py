"""What the daemon reads from: a followed file or a pipe."""

from typing import NamedTuple, Protocol

#: The most that one read gives. A run with more waits for its next turn.
CHUNK = 128 * 1024
GONE = "the file is gone"


class Chunk(NamedTuple):
    data: bytes
    written_at: float
    restart: bool = False  #: It is the start of new content, not the rest of what came before.
    history: bool = False


class Source(Protocol):
    @property
    def trouble(self) -> str:
        """Why it cannot be read; empty while it can."""

    @property
    def lag(self) -> int:
        """Bytes known to be waiting."""

    def poll(self, patient: bool = True) -> Chunk | None:
        """The next bytes, if any. It may block. Unless `patient`, doubtful bytes are taken too."""

    def close(self) -> None: ...
