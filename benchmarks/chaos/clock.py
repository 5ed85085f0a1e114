"""A wall clock for the daemon's process that the trial can set."""

import struct
from pathlib import Path

_SITE = """\
import mmap, os, struct, time
with open(os.path.join(os.path.dirname(__file__), "lead"), "rb") as _file:
    _lead, _real = mmap.mmap(_file.fileno(), 8, access=mmap.ACCESS_READ), time.time
time.time = lambda: _real() + struct.unpack("d", _lead)[0]
"""


class SteppedClock:
    """It is the clock of each Python that has `folder` in its `PYTHONPATH`."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_SITE)
        self.folder, self._lead = folder, folder / "lead"
        self._lead.write_bytes(bytes(8))

    def set(self, lead: float) -> None:
        with self._lead.open("r+b") as file:
            file.write(struct.pack("d", lead))
