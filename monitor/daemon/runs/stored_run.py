"""What is stored of a run. A change to its fields needs a step in `migrations.MIGRATIONS`."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from monitor.daemon.runs.backfill import BackfillFilter
from monitor.daemon.runs.finish import FinishNotice
from monitor.jobs.invocation import Invocation
from monitor.jobs.news import JobNews
from monitor.sources.position import Position


class RunRow(NamedTuple):
    name: str
    data: str  #: The `StoredRun`, as JSON that every later release can read.
    snapshot: bytes | None  #: A cache, of use only to the release that wrote it.


@dataclass
class StoredJob:
    writers: dict[str, Any] = field(default_factory=dict)  #: As `RunWriters` saves them.
    slurm_id: str = ""
    invocation: Invocation = field(default_factory=Invocation)
    gpus_seen: int | None = None  #: By NVML, once it has been asked.
    told: JobNews = field(default_factory=JobNews)  #: What the pipeline has last been told,
    step: int | None = None  #: and at which step.


@dataclass
class StoredRun:
    """Once its run has started, only the owner of a field changes it. Times are steady."""

    # Owned by `WatchedRun`:
    pattern: str  #: The PATH that found the run.
    seen_at: float
    is_placeholder: bool = False  #: It stands for a PATH that something is wrong with.
    fault: str = ""  #: Why it cannot be read, where its inputs cannot tell.
    reading: str = ""  #: A digest of the settings under which the log was parsed.
    launch: str = ""  #: It tells the run from others of its name, in its incidents' ids too.
    was_training: bool = False  #: When it could last be read. A deleted log no longer tells that.
    # Owned by `RunInputs`:
    #: By absolute path: the name under which the file was found, and how far it has been read.
    files: dict[str, tuple[str, Position]] = field(default_factory=dict)
    written_at: float = 0.0
    compressed: bool = False  #: zlib's state cannot be saved, so the run has no snapshot.
    # Owned by `RunJob`:
    job: StoredJob = field(default_factory=StoredJob)
    # These own their fields:
    backfill: BackfillFilter = field(default_factory=BackfillFilter)
    finish: FinishNotice = field(default_factory=FinishNotice)

    def encode(self) -> str:
        files = {path: [name, at._asdict()] for path, (name, at) in self.files.items()}
        return json.dumps(vars(self) | {"files": files}, default=vars)

    @staticmethod
    def decode(text: str) -> "StoredRun":
        """Raises `ValueError` if it is damaged."""
        return _ADAPTER.validate_python(json.loads(text))


_ADAPTER = TypeAdapter(StoredRun)
