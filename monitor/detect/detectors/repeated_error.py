"""The job swallows an error, which has begun to come on most of its steps."""

import re
from dataclasses import dataclass

from pydantic import Field

from monitor.core.events import ErrorLogged, ErrorSwallowed, Event
from monitor.core.redaction import excerpt
from monitor.core.scipy_special import special
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate
from monitor.detect.run_state import RunState

_MOST_ERRORS = 32
#: However far apart they are, so many bunches are looked at.
_FEWEST_BUNCHES = 3
#: Of a traceback's lines, this one says what went wrong.
_EXCEPTION = re.compile(r"\b[A-Z]\w{0,80}(?:Error|Exception|Expired)\b|\bException\b(?=:)")


@stateful
@dataclass
class _Bunch:
    """The lines of one error between two records."""

    record: int
    step: int
    source: str  #: The file of the first. Other ranks' files only say the same.
    steps: int = 1  #: On how many it came.


@stateful
class RepeatedError(Detector):
    """A binomial test of how often an error comes now, against how often it came before.

    Steps from another file than the error's may come in batches. Each line then stands for one
    step of the batch that follows it, unless the steps' own file has told of the error too.
    """

    class Config(DetectorConfig):
        window: int = Field(ge=4, le=1000)
        false_alarm_rate: FalseAlarmRate

    told, span = "", 0  # Its wording, and over how many records it was judged.

    def __init__(self) -> None:
        #: By wording, the latest last: on how many steps it came earlier, and its latest bunches.
        self.seen: dict[str, tuple[int, list[_Bunch]]] = {}

    def on_event(self, config: Config, run: RunState, alert: AlertState, event: Event) -> Verdict:
        if not (wording := _wording(event)):
            return None
        earlier, recent = self.seen.get(wording, (0, []))
        if recent:
            last, is_apart = recent[-1], event.source != run.source
            since = run.records - last.record
            is_copy = (
                is_apart and last.source == run.source and since < min(run.batch, config.window)
            )
            if is_copy or not since:
                last.steps += is_apart and event.source == last.source
                return None
            last.steps = int(min(last.steps, since, run.batch))
        recent.append(_Bunch(run.records, (run.step or 0) + run.stride, event.source))
        while len(recent) > _FEWEST_BUNCHES and recent[0].record <= run.records - config.window:
            earlier += recent.pop(0).steps
        self.seen.pop(wording, None)
        self.seen[wording] = earlier, recent
        if len(self.seen) > _MOST_ERRORS:
            del self.seen[next(iter(self.seen))]
        span = max(config.window, run.records - recent[0].record + 1)
        times = round(sum(each.steps for each in recent) * config.window / span)
        if alert.finding or 2 * times <= config.window or len(recent) < _FEWEST_BUNCHES:
            return None
        habit = (earlier + 1) / (max(recent[0].record, earlier) + 2)
        if special.bdtrc(times - 1, config.window, habit) > config.false_alarm_rate:
            return None
        self.told, self.span, onset = wording, span, recent[0].step
        summary = f"An error has come on most steps since step {onset}: {excerpt(event.text)}"
        return Finding("warning", summary, onset)

    def on_step(self, config: Config, run: RunState, alert: AlertState) -> Verdict:
        _, recent = self.seen.get(self.told, (0, []))
        is_over = not recent or run.records - recent[-1].record > 2 * self.span
        return HEALTHY if is_over else None


def _wording(event: Event) -> str:
    """What tells the error of an event from others, if it is of one."""
    if isinstance(event, ErrorSwallowed):
        return event.wording
    found = isinstance(event, ErrorLogged) and _EXCEPTION.search(event.text)
    return found[0] if found else ""
