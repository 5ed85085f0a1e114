"""We cannot see the run: its input is missing or unreadable, or nothing in it is recognised."""

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.run_state import RecentValues, RunState
from monitor.formatting import duration
from monitor.model import Event, EventKind
from monitor.snapshot import stateful


class BlindConfig(DetectorConfig):
    min_seconds: float = Field(ge=0)
    min_lines: int = Field(ge=1)
    startup_factor: float = Field(ge=1)


@stateful
class Blind(Detector):
    Config = BlindConfig

    def __init__(self) -> None:
        self.unreadable_at: float | None = None
        self.first_line_at: float | None = None
        self.told = ""  # What was reported: "unreadable" or "unrecognised".

    def on_step(self, keys: BlindConfig, run: RunState) -> Verdict:
        if self.told != "unrecognised":
            return None
        self.told = ""
        return "recovered"

    def on_event(self, keys: BlindConfig, run: RunState, event: Event) -> Verdict:
        if not run.unreadable:
            self.unreadable_at = None
            if self.told == "unreadable":
                self.told = ""
                return "recovered"
        # The log of a job that is over may be moved or deleted.
        if self.told or run.now is None or run.said != "running" or run.failing:
            return None
        if run.unreadable:
            return self._unreadable(keys, run, run.now)
        if event.kind is EventKind.TICK and event.count and not run.record:
            return self._unrecognised(keys, run, run.now, event.count)
        return None

    def armed(self, keys: BlindConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return run.now is not None

    def _unreadable(self, keys: BlindConfig, run: RunState, now: float) -> Verdict:
        if self.unreadable_at is None:
            self.unreadable_at = now
        if now - self.unreadable_at < keys.min_seconds:
            return None
        self.told = "unreadable"
        summary = f"Nothing could be read for {duration(now - self.unreadable_at)}"
        return Finding("warning", f"{summary}: {run.unreadable}", run.step, topic=self.told)

    def _unrecognised(self, keys: BlindConfig, run: RunState, now: float, lines: int) -> Verdict:
        if self.first_line_at is None:
            self.first_line_at = now
        waited = now - self.first_line_at
        # A trainer that has shown its banner may load and compile for a long time.
        patience = keys.min_seconds * (keys.startup_factor if run.recognised else 1)
        if lines < keys.min_lines or waited < patience:
            return None
        self.told = "unrecognised"
        summary = f"No training step was recognised in {lines:,} lines, after {duration(waited)}"
        return Finding("warning", summary, None, topic=self.told)
