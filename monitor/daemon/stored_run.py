"""What is stored of a run. A change to its fields needs an entry in `store.MIGRATIONS`."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

from monitor.daemon.backfill import BackfillFilter
from monitor.snapshot import SnapshotError
from monitor.tail.position import Position


@dataclass
class StoredRun:
    pattern: str  #: The PATH that found the run.
    seen_at: float
    written_at: float = 0.0
    stand_in: bool = False  #: It stands for a PATH that something is wrong with.
    fault: str = ""  #: What that is.
    compressed: bool = False  #: zlib's state cannot be saved, so the run has no snapshot.
    reading: str = ""  #: A digest of the settings under which the log was parsed.
    #: By absolute path: the name under which the file was found, and how far it has been read.
    files: dict[str, tuple[str, Position]] = field(default_factory=dict)
    gate: BackfillFilter = field(default_factory=BackfillFilter)
    rereading: bool = False  #: The log is being read again, and the outbox is yet to be compared.

    def encode(self) -> str:
        files = {path: [name, at._asdict()] for path, (name, at) in self.files.items()}
        return json.dumps(vars(self) | {"files": files, "gate": vars(self.gate)})

    @staticmethod
    def decode(text: str) -> "StoredRun":
        """Raises `ValueError` if it is damaged."""
        try:
            data = json.loads(text)
            files = {path: (name, Position(**at)) for path, (name, at) in data["files"].items()}
            return StoredRun(**data | {"files": files, "gate": BackfillFilter(**data["gate"])})
        except (TypeError, LookupError, AttributeError) as error:
            raise ValueError(f"a run's record cannot be read: {error}") from None


def pack(snapshot: dict[str, Any]) -> bytes:
    text = json.dumps(snapshot, separators=(",", ":"), check_circular=False)
    return zlib.compress(text.encode(), 1)


def unpack(blob: bytes | None) -> Any:
    try:
        return json.loads(zlib.decompress(blob or b""))
    except (zlib.error, ValueError, TypeError):
        raise SnapshotError("it is damaged") from None
