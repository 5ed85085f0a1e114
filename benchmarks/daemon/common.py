"""What the measurements share."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.support.daemon import COMMAND, Watch

Row = tuple[str, str, str, bool]


@contextlib.contextmanager
def watching(*arguments: str) -> Iterator[Watch]:
    """A daemon with default settings on the empty folder `logs`, not yet started."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "logs").mkdir()
        with Watch(COMMAND, folder, "logs", *arguments, interval=None) as daemon:
            yield daemon


class CoreShare:
    """The share of one core that a daemon has used since this was made."""

    def __init__(self, daemon: Watch) -> None:
        self._daemon, self._cpu, self._wall = daemon, daemon.cpu_seconds(), time.monotonic()

    def read(self) -> float:
        return (self._daemon.cpu_seconds() - self._cpu) / (time.monotonic() - self._wall)
