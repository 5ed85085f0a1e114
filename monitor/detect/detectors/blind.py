"""We cannot see the run: its input is missing or unreadable, or nothing in it is recognised."""

from pydantic import Field

from monitor.core.events import ClockTicked, Event
from monitor.core.formatting import duration
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RunState
from monitor.detect.series import Series


def _reported(alert: AlertState, tag: str) -> bool:
    return alert.finding is not None and alert.finding.advice_tag == tag


@stateful
class Blind(Detector):
    class Config(DetectorConfig):
        min_seconds: float = Field(ge=0)
        min_lines: int = Field(ge=1)
        startup_factor: float = Field(ge=1)

    def __init__(self) -> None:
        self.since: dict[str, float] = {}  #: When each trouble was first seen, by its tag.

    def on_step(self, config: Config, run: RunState, alert: AlertState) -> Verdict:
        return HEALTHY if _reported(alert, "unrecognised") else None

    def on_event(self, config: Config, run: RunState, alert: AlertState, event: Event) -> Verdict:
        if not run.unreadable:
            self.since.pop("unreadable", None)
            if _reported(alert, "unreadable"):
                return HEALTHY
        lines = event.lines if isinstance(event, ClockTicked) and not run.record else 0
        # The log of a job that is over may be moved or deleted.
        is_watched = run.job.ending.status == "running"
        if alert.finding or run.now is None or not (is_watched and (run.unreadable or lines)):
            return None
        tag = "unreadable" if run.unreadable else "unrecognised"
        waited = run.now - self.since.setdefault(tag, run.now)
        if run.unreadable and waited >= config.min_seconds:
            summary = f"Nothing could be read for {duration(waited)}: {run.unreadable}"
            return Finding("warning", summary, run.step, advice_tag=tag)
        # A trainer that has shown its banner may load and compile for a long time.
        allowed_seconds = config.min_seconds * (config.startup_factor if run.trainer else 1)
        if lines < config.min_lines or waited < allowed_seconds:
            return None
        summary = f"No training step was recognised in {lines:,} lines, after {duration(waited)}"
        return Finding("warning", summary, None, advice_tag=tag)

    def armed(self, config: Config, run: RunState, series: Series | None) -> bool:
        return run.now is not None
