"""Turns the messages of one file into events."""

from monitor.events import CheckpointSaved, StepsSkipped
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text.parts import EventMatch
from monitor.parse.trainers.common import (
    EXCEPTION,
    HARMLESS_TRACEBACK,
    LOGGING_ERROR,
    TRACEBACK_START,
)
from monitor.snapshot import stateful


@stateful
class EventReader:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._in_traceback = False
        self._harmless = False

    def read(
        self, event_match: EventMatch, numbers: dict[str, float], name: str, line: int, text: str
    ) -> None:
        pattern, sink = event_match.pattern, self._sink
        if pattern is HARMLESS_TRACEBACK or pattern is LOGGING_ERROR:
            self._harmless = True
        if (event := pattern.event) is None:
            return
        if pattern is TRACEBACK_START:
            self._in_traceback, self._harmless = not self._harmless, False
        if pattern is TRACEBACK_START or pattern is EXCEPTION:
            if not self._in_traceback:
                return
            self._in_traceback = pattern is TRACEBACK_START
        if isinstance(event, CheckpointSaved):
            sink.event(CheckpointSaved(name=name.rstrip(".,")), line, text)
        elif not isinstance(event, StepsSkipped):
            sink.event(event, line, text)
        else:
            if "factor" in numbers and "scale" in numbers:  # The new scale is told as a product.
                numbers["scale"] *= numbers.pop("factor")
            sink.skip_message(event, numbers, event_match.trainer, pattern.every_line, line, text)
