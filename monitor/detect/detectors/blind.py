"""We cannot see the run: its input is missing or unreadable, or nothing in it is recognised."""

from pydantic import Field

from monitor.core.events import ClockTicked, Event
from monitor.core.formatting import duration
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RunState
from monitor.detect.series import Series


class BlindConfig(DetectorConfig):
    min_seconds: float = Field(ge=0)
    min_lines: int = Field(ge=1)
    startup_factor: float = Field(ge=1)


def _reported(alert: AlertState, tag: str) -> bool:
    return alert.finding is not None and alert.finding.advice_tag == tag


@stateful
class Blind(Detector):
    Config = BlindConfig

    unreadable_at: float | None = None
    first_line_at: float | None = None

    def on_step(self, config: BlindConfig, run: RunState, alert: AlertState) -> Verdict:
        return HEALTHY if _reported(alert, "unrecognised") else None

    def on_event(
        self, config: BlindConfig, run: RunState, alert: AlertState, event: Event
    ) -> Verdict:
        if not run.unreadable:
            self.unreadable_at = None
            if _reported(alert, "unreadable"):
                return HEALTHY
        # The log of a job that is over may be moved or deleted.
        if alert.finding or run.now is None or run.job.ending.status != "running":
            return None
        if run.unreadable:
            return self._unreadable(config, run, run.now)
        if isinstance(event, ClockTicked) and event.lines and not run.record:
            return self._unrecognised(config, run, run.now, event.lines)
        return None

    def armed(self, config: BlindConfig, run: RunState, series: Series | None) -> bool:
        return run.now is not None

    def _unreadable(self, config: BlindConfig, run: RunState, now: float) -> Verdict:
        self.unreadable_at = now if self.unreadable_at is None else self.unreadable_at
        if now - self.unreadable_at < config.min_seconds:
            return None
        summary = f"Nothing could be read for {duration(now - self.unreadable_at)}"
        return Finding("warning", f"{summary}: {run.unreadable}", run.step, advice_tag="unreadable")

    def _unrecognised(self, config: BlindConfig, run: RunState, now: float, lines: int) -> Verdict:
        self.first_line_at = now if self.first_line_at is None else self.first_line_at
        waited = now - self.first_line_at
        # A trainer that has shown its banner may load and compile for a long time.
        allowed_seconds = config.min_seconds * (config.startup_factor if run.trainer else 1)
        if lines < config.min_lines or waited < allowed_seconds:
            return None
        summary = f"No training step was recognised in {lines:,} lines, after {duration(waited)}"
        return Finding("warning", summary, None, advice_tag="unrecognised")
