"""What the measurements share."""

import contextlib
import math
import re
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


def catch_up(daemon: Watch, records: dict[str, int], seconds: float = 900) -> None:
    """Wait until each run has at least so many records, and every file is read."""

    def caught_up() -> bool:
        began = time.monotonic()
        text = daemon.get("/metrics").text
        counts = re.findall(r'_records_total{run="([^"]+)"} (\d+)', text)
        lags = set(re.findall(r"_lag_bytes{.*} (\d+)", text))
        read = {name for name, count in counts if int(count) >= records.get(name, math.inf)}
        if lags == {"0"} and read == records.keys():
            return True
        time.sleep(min(2 + 5 * (time.monotonic() - began), 20))  # A scrape holds reading up.
        return False

    daemon.wait(caught_up, seconds)


class CoreShare:
    """The share of one core that a daemon has used since this was made."""

    def __init__(self, daemon: Watch) -> None:
        self._daemon, self._cpu, self._wall = daemon, daemon.cpu_seconds(), time.monotonic()

    def over(self, seconds: float) -> float:
        time.sleep(seconds)
        return self.read()

    def read(self) -> float:
        return (self._daemon.cpu_seconds() - self._cpu) / (time.monotonic() - self._wall)
