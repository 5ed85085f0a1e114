"""What is stored of a run. A change to its fields needs a step in `state.MIGRATIONS`."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from monitor.core.snapshot import SnapshotError
from monitor.daemon.backfill import BackfillFilter
from monitor.sources.position import Position


@dataclass
class StoredRun:
    pattern: str  #: The PATH that found the run.
    seen_at: float
    written_at: float = 0.0
    is_placeholder: bool = False  #: It stands for a PATH that something is wrong with.
    fault: str = ""  #: What that is.
    compressed: bool = False  #: zlib's state cannot be saved, so the run has no snapshot.
    reading: str = ""  #: A digest of the settings under which the log was parsed.
    #: By absolute path: the name under which the file was found, and how far it has been read.
    files: dict[str, tuple[str, Position]] = field(default_factory=dict)
    backfill: BackfillFilter = field(default_factory=BackfillFilter)
    #: By absolute path: the name that a file has alone, where that is not the run's.
    aliases: dict[str, str] = field(default_factory=dict)
    rereading: bool = False  #: The log is being read again, and the outbox is yet to be compared.
    job: dict[str, Any] = field(default_factory=dict)  #: What `RunJob` knows.
    working_since: float | None = None  #: When its job was first seen at work, until it finishes.
    seen_from_start: bool = False  #: It had logged no step by then.
    finish_told: bool = False  #: Of the present attempt, whose number a new reading may change.

    def encode(self) -> str:
        files = {path: [name, at._asdict()] for path, (name, at) in self.files.items()}
        return json.dumps(vars(self) | {"files": files, "backfill": vars(self.backfill)})

    @staticmethod
    def decode(text: str) -> "StoredRun":
        """Raises `ValueError` if it is damaged."""
        return _ADAPTER.validate_python(json.loads(text))


_ADAPTER = TypeAdapter(StoredRun)


def pack(snapshot: dict[str, Any]) -> bytes:
    text = json.dumps(snapshot, separators=(",", ":"), check_circular=False)
    return zlib.compress(text.encode(), 1)


def unpack(blob: bytes | None) -> Any:
    try:
        return json.loads(zlib.decompress(blob or b""))
    except (zlib.error, ValueError, TypeError):
        raise SnapshotError("it is damaged") from None
