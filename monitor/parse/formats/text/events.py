"""Turns the messages of one file into events."""

import signal
from dataclasses import replace

from monitor.core.events import (
    STOP_SIGNALS,
    CheckpointSaved,
    ClueLogged,
    ErrorLogged,
    Event,
    JobFinished,
    JobStopped,
    StepsSkipped,
)
from monitor.core.snapshot import stateful
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.numbers import Numbers, unmask
from monitor.parse.formats.text.parts import EventMatch
from monitor.parse.formats.text.tracebacks import Tracebacks


@stateful
class EventReader:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._tracebacks = Tracebacks()

    def read(self, event_match: EventMatch, in_line: Numbers, line: int, text: str) -> None:
        pattern, sink, numbers = event_match.pattern, self._sink, {}
        for name, at in event_match.numbers.items():
            if (number := to_float(in_line[at])) is not None:
                numbers[name] = number
        event: Event | None = pattern.event
        if numbers.get("signal") == signal.SIGHUP:  # Nobody asked for that stop.
            event = ErrorLogged(cause="hangup", fatal=True)
        elif stop := STOP_SIGNALS.get(numbers.get("signal") or numbers.get("code", 0) - 128):
            event = JobStopped(reason=stop)
        elif pattern.part or isinstance(event, ClueLogged):
            status, rank = numbers.get("status", numbers.get("code")), numbers.get("rank")
            event = self._tracebacks.follow(pattern, _whole(status), _whole(rank), line, text)
        if isinstance(event, JobFinished) and not event_match.trainer:  # A fold may say it too.
            event = replace(event, wording=pattern.prefilter)
        if isinstance(event, CheckpointSaved):
            name = unmask(*event_match.name, in_line) if event_match.name else ""
            sink.event(CheckpointSaved(name=name.rstrip(".,")), line, text)
        elif isinstance(event, StepsSkipped):
            if "factor" in numbers and "scale" in numbers:  # The new scale is told as a product.
                numbers["scale"] *= numbers.pop("factor")
            sink.skip_message(event, numbers, event_match.trainer, pattern.every_line, line, text)
        elif event:
            sink.event(event, line, event.text or text)


def _whole(number: float | None) -> int | None:
    return int(number) if number is not None and abs(number) < 1e9 else None
