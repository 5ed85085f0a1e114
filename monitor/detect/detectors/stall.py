"""No new step for far longer than the run's own pace, whatever else the log says."""

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.run_state import RecentValues, RunState
from monitor.formatting import duration
from monitor.model import Event, EventKind
from monitor.snapshot import stateful

#: Waits that must have been timed before they say more about the pace than the log itself does.
_ENOUGH_WAITS = 3


class StallConfig(DetectorConfig):
    min_seconds: float = Field(gt=0)
    factor: float = Field(ge=1)


@stateful
class Stall(Detector):
    Config = StallConfig

    def __init__(self) -> None:
        self.step_at: float | None = None
        self.longest = 0.0  # Wait for a step: an evaluation, a checkpoint, a buffer filling.
        self.waits = 0
        self.lines: int | None = None  # Read by the first tick after the last step.
        self.stalled = False

    def on_step(self, keys: StallConfig, run: RunState) -> Verdict:
        if run.now != self.step_at:
            if run.now is not None and self.step_at is not None:
                # A hang must not become the pace, so a wait counts only as far as it was allowed.
                wait = min(run.now - self.step_at, self._limit(keys, run))
                self.longest = max(self.longest, wait)
                self.waits += 1
            self.step_at, self.lines = run.now, None
        if not self.stalled:
            return None
        self.stalled = False
        return "recovered"

    def on_event(self, keys: StallConfig, run: RunState, event: Event) -> Verdict:
        if event.kind is EventKind.TICK:
            return self._tick(keys, run, event.count)
        if self.stalled and run.said != "running":
            self.stalled = False
            return "recovered" if run.said == "finished" else "expired"
        return None

    def armed(self, keys: StallConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return self.step_at is not None and run.said == "running"

    def _tick(self, keys: StallConfig, run: RunState, lines: int) -> Verdict:
        if self.lines is None:
            self.lines = lines
        if self.step_at is None or run.now is None or self.stalled:
            return None
        if run.said != "running" or run.failing or run.unreadable:
            return None
        silence = run.now - self.step_at
        if silence < keys.min_seconds or silence < self._limit(keys, run):
            return None
        self.stalled = True
        summary = f"No new step for {duration(silence)}, since step {run.step}"
        if pace := self._pace(run):
            summary += f"; the longest wait before was {duration(max(pace, 1))}"
        if lines > self.lines:
            summary += ". The log is still growing"
        topic = "chatter" if lines > self.lines else ""
        return Finding("critical", summary, run.step, topic=topic)

    def _pace(self, run: RunState) -> float:
        """The longest wait for a step, by our clock or, until that has run, by the log's."""
        if self.waits >= _ENOUGH_WAITS:
            return self.longest
        timed, rate = run.curves.get("step_time"), run.curves.get("throughput")
        if timed and timed.count:
            return max(self.longest, max(timed.values) * run.stride)
        if rate and rate.count and rate.traits.derived and min(rate.values) > 0:
            return max(self.longest, run.stride / min(rate.values))
        return self.longest

    def _limit(self, keys: StallConfig, run: RunState) -> float:
        # Until something is known of the pace, the shortest silence that counts stands in for it.
        return max(keys.min_seconds, keys.factor * (self._pace(run) or keys.min_seconds))
