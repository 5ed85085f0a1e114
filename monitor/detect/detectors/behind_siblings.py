"""A run does clearly worse than the others of its sweep, and is not forecast to catch up."""

from pydantic import Field

from monitor.core import signals
from monitor.core.events import Event, SiblingsCompared
from monitor.core.formatting import number
from monitor.core.run_summary import COMPARED
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RunState
from monitor.detect.series import Series


@stateful
class BehindSiblings(Detector):
    class Config(DetectorConfig):
        notes = True

        factor: float = Field(ge=1)
        min_gap: float = Field(ge=0)

    compared = False

    def on_event(self, config: Config, run: RunState, alert: AlertState, event: Event) -> Verdict:
        if not isinstance(event, SiblingsCompared):
            return None
        self.compared, direction = True, COMPARED[event.signal]
        gap = direction * (event.usual - event.level)
        # Most of a loss's fall comes at once, and is no measure of what is left to gain.
        scale = abs(event.gain) if direction > 0 else min(abs(event.gain), abs(event.usual))
        least = config.min_gap * scale
        limit = max(config.factor * event.spread, config.factor * event.noise, least)
        # Siblings that move apart, or a noisier curve, do not mean that the run has caught up.
        if gap <= min(limit, alert.finding.threshold if alert.finding else limit) / 2:
            return HEALTHY
        if gap <= limit or event.forecast_gap <= max(limit, gap / 2):
            return None
        summary = (
            f"{signals.title(event.signal)} is {number(event.level)} by step {event.at_step:,}, "
            f"where its {event.others:,} sibling runs are around {number(event.usual)}. "
            f"It has been behind since step {event.since_step:,} and is not catching up"
        )
        return Finding(
            "info",
            summary,
            event.since_step,
            event.signal,
            before=event.usual,
            after=event.level,
            threshold=limit,
        )

    def armed(self, config: Config, run: RunState, series: Series | None) -> bool:
        return self.compared
