"""The job swallows an error, which has begun to come on most of its steps."""

import re

from pydantic import Field

from monitor.core.events import ErrorLogged, ErrorSwallowed, Event
from monitor.core.redaction import excerpt
from monitor.core.scipy_special import special
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate
from monitor.detect.run_state import RunState

_MOST_ERRORS = 32
#: Of a traceback's lines, this one says what went wrong.
_EXCEPTION = re.compile(r"\b[A-Z]\w{0,80}(?:Error|Exception|Expired)\b|\bException\b(?=:)")


class RepeatedErrorConfig(DetectorConfig):
    window: int = Field(ge=4, le=1000)
    false_alarm_rate: FalseAlarmRate


@stateful
class RepeatedError(Detector):
    """A binomial test of how often an error comes now, against how often it came before."""

    Config = RepeatedErrorConfig

    told = ""

    def __init__(self) -> None:
        #: By wording, the latest last: on how many steps it came, and the latest records and steps.
        self.seen: dict[str, tuple[int, list[tuple[int, int]]]] = {}

    def on_event(
        self, config: RepeatedErrorConfig, run: RunState, alert: AlertState, event: Event
    ) -> Verdict:
        if not (wording := _wording(event)):
            return None
        count, recent = self.seen.pop(wording, (0, []))
        recent = [each for each in recent if each[0] > run.records - config.window]
        if not recent or recent[-1][0] != run.records:
            count += 1
            recent.append((run.records, (run.step or 0) + run.stride))
        self.seen[wording] = count, recent
        if len(self.seen) > _MOST_ERRORS:
            del self.seen[next(iter(self.seen))]
        times, (clean, onset) = len(recent), recent[0]
        if alert.finding or 2 * times <= config.window:
            return None
        habit = (count - times + 1) / (max(clean, count - times) + 2)
        if special.bdtrc(times - 1, config.window, habit) > config.false_alarm_rate:
            return None
        self.told = wording
        summary = f"An error has come on most steps since step {onset}: {excerpt(event.text)}"
        return Finding("warning", summary, onset)

    def on_step(self, config: RepeatedErrorConfig, run: RunState, alert: AlertState) -> Verdict:
        _, recent = self.seen.get(self.told, (0, []))
        is_over = not recent or run.records - recent[-1][0] > 2 * config.window
        return HEALTHY if is_over else None


def _wording(event: Event) -> str:
    """What tells the error of an event from others, if it is of one."""
    if isinstance(event, ErrorSwallowed):
        return event.wording
    found = isinstance(event, ErrorLogged) and _EXCEPTION.search(event.text)
    return found[0] if found else ""
