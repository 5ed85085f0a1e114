"""The history on disk: one file for each run, which only the daemon that watches it writes.

A file is replaced whole, so nothing is locked, and a home folder on NFS is as good as any. Its
first line is the run as JSON, and its second the charts. Its time is that of the run's last news.
"""

import json
import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from monitor.core.contact import state_home
from monitor.core.series import Curve
from monitor.errors import UserError
from monitor.notify.archive import KEPT_SECONDS
from monitor.reports.report import VERSION, RunReport, read_run, run_json

_CHART_POINTS = 96
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunRecord:
    """A run as it was last seen."""

    run: RunReport
    at: float  #: When it ended, or else when it was last seen.
    files: list[str]  #: Absolute.
    is_own_job: bool  #: It ran under `run`.
    # Of the daemon:
    state_dir: str | None
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)


def history_folders(state_dir: Path | None) -> list[Path]:
    """The user's own; and for a service, which has no home to write to, one beside its state."""
    return [state_home() / "runvitals-history", *([state_dir / "history"] if state_dir else [])]


def write_record(folder: Path, record: RunRecord) -> None:
    """Raises `OSError`, and then leaves the run's earlier record as it was."""
    run = record.run
    signals = {
        name: replace(it, forecast=None, points=(it.curve or Curve()).outline(_CHART_POINTS))
        for name, it in run.signals.items()
    }
    data = run_json(replace(run, signals=signals, armed=[], unmatched_rules={}, seconds_left=None))
    charts = {name: signal.pop("points", []) for name, signal in data["signals"].items()}
    head = {name: getattr(record, name) for name in RunRecord.__slots__}
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    new = folder / f"{run.id}.new"
    with open(new, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        print(json.dumps(head | {"version": VERSION, "run": data}), file=file)
        print(json.dumps(charts), file=file)
    os.utime(new, (record.at, record.at))
    new.replace(new.with_suffix(".json"))


def last_report(folders: list[Path], run_id: str | None) -> RunReport | None:
    for folder in folders:
        with suppress(*_UNREADABLE):
            return _read(f"{folder}/{run_id}.json", False).run
    return None


def read_records(folders: list[Path], since: float) -> list[RunRecord]:
    return _without_copies(_read_all(folders, since, [], False))


def read_history(
    state_dir: Path | None, since: float, problems: list[str], charts: bool = False
) -> list[RunRecord]:
    """All of the user's, or else those that were watched with that state."""
    only = state_dir and os.path.realpath(state_dir)
    return _without_copies(
        each
        for each in _read_all(history_folders(state_dir), since, problems, charts)
        if not only or (each.state_dir and os.path.realpath(each.state_dir) == only)
    )


def _read_all(
    folders: list[Path], since: float, problems: list[str], charts: bool
) -> Iterator[RunRecord]:
    """Those with news since then. A file that cannot be read adds to `problems`."""
    for entry in _entries(folders):
        try:
            if entry.name.endswith(".json") and entry.stat().st_mtime >= since:
                yield _read(entry.path, charts)
        except FileNotFoundError:
            continue  # It has just expired.
        except _UNREADABLE as error:
            problems.append(f"{entry.path}: {getattr(error, 'strerror', 'it is damaged')}")


def with_curves(run: RunReport) -> RunReport:
    """To draw one that was read with its `charts`."""
    signals = {
        name: replace(it, curve=Curve.from_outline(it.points or [], it.count, run.attempts))
        for name, it in run.signals.items()
    }
    return replace(run, signals=signals)


def prune(folders: list[Path]) -> None:
    for entry in _entries(folders):
        with suppress(OSError):
            is_ours = entry.name.endswith((".json", ".new"))
            if is_ours and time.time() - entry.stat().st_mtime > KEPT_SECONDS:
                os.unlink(entry)


def _entries(folders: list[Path]) -> Iterator[os.DirEntry[str]]:
    for folder in folders:
        try:
            yield from os.scandir(folder)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise UserError(f"cannot read the history in {folder}: {error.strerror}") from None


def _read(path: str, charts: bool) -> RunRecord:
    with open(path, "rb") as file:
        head = json.loads(file.readline())
        for name, points in json.loads(file.readline()).items() if charts else ():
            head["run"]["signals"][name]["points"] = points
    head["run"] = read_run(head["run"])
    return RunRecord(**{name: head[name] for name in RunRecord.__slots__})


def _without_copies(records: Iterable[RunRecord]) -> list[RunRecord]:
    """Two daemons may have watched one file at one time, and a run may have joined another.

    The record of `run` knows most, then the one with most files, and then the latest.
    What is left is in order, latest first.
    """
    spans: dict[tuple[str, str], list[tuple[float, float]]] = {}
    kept = []
    for record in sorted(
        records, key=lambda each: (not each.is_own_job, -len(each.files), -each.at)
    ):
        first, last = min(record.run.started_at or record.at, record.at), record.at
        of_files = [spans.setdefault((record.host, path), []) for path in record.files]
        overlaps = any(a <= last and first <= b for known in of_files for a, b in known)
        if record.is_own_job or not overlaps:
            kept.append(record)
        for known in of_files:
            known.append((first, last))
    return sorted(kept, key=lambda each: -each.at)
