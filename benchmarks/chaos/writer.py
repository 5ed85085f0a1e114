"""A job that writes a log, and the logrotate that rotates it."""

import subprocess
from pathlib import Path

#: The ways to rotate, and whether the job may write to the old file once more afterwards.
STYLES = {
    "create": True,
    "copytruncate": False,
    "create\ncompress": False,
    "copytruncate\ncompress": False,
    "nocreate": True,
    "create\ncompress\ndelaycompress": True,
}


class Writer:
    """It waits while logrotate works: what copytruncate drops, no reader can have."""

    def __init__(self, path: Path, text: bytes, style: str, logrotate: str) -> None:
        self.path, self.text, self.written = path, text, 0
        self._file = path.open("ab", buffering=0)
        self._style, self._reopen = style, False
        config = path.with_name(f".{path.name}.conf")
        config.write_text(f"{path} {{\nrotate 999\nmissingok\n{style}\n}}\n")
        config.chmod(0o644)
        self._rotate = [logrotate, "-f", "-s", config.with_suffix(".status"), config]

    def write(self, share: float) -> None:
        """Write on up to this share of the text, which is seldom the end of a line."""
        end = max(round(share * len(self.text)), self.written)
        self._file.write(self.text[self.written : end])
        self.written = end
        self._settle()

    def rotate(self) -> None:
        self._settle()
        subprocess.run(self._rotate, check=True)
        self._reopen = True
        if not STYLES[self._style]:
            self._settle()

    def close(self) -> None:
        self._file.close()

    def _settle(self) -> None:
        if self._reopen:
            self._file.close()
            self._file, self._reopen = self.path.open("ab", buffering=0), False
