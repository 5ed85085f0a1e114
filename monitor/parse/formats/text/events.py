"""Turns the messages of one file into events."""

import signal
from dataclasses import replace

from monitor.core.events import (
    STOP_SIGNALS,
    CheckpointSaved,
    ErrorLogged,
    JobFinished,
    JobStopped,
    StepsSkipped,
)
from monitor.core.snapshot import stateful
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.numbers import Numbers, unmask
from monitor.parse.formats.text.parts import EventMatch
from monitor.parse.keys.trainers import Message


@stateful
class EventReader:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._in_traceback = False
        self._harmless = False
        self._in_root_cause = False
        self._rank: int | None = None

    def read(self, event_match: EventMatch, in_line: Numbers, line: int, text: str) -> None:
        pattern, sink, numbers = event_match.pattern, self._sink, {}
        for name, at in event_match.numbers.items():
            if (number := to_float(in_line[at])) is not None:
                numbers[name] = number
        if not self._counts(pattern, numbers, text) or (event := pattern.event) is None:
            return
        if numbers.get("signal") == signal.SIGHUP:  # Nobody asked for that stop.
            event = ErrorLogged(cause="hangup", fatal=True)
        elif stop := STOP_SIGNALS.get(numbers.get("signal") or numbers.get("code", 0) - 128):
            event = JobStopped(reason=stop)
        if isinstance(event, ErrorLogged) and numbers:
            rank = self._rank if pattern.part == "failed status" else _whole(numbers.get("rank"))
            event = replace(event, exit_status=_whole(numbers.get("status")), rank=rank)
        if isinstance(event, JobFinished) and not event_match.trainer:  # A fold may say it too.
            event = replace(event, wording=pattern.prefilter)
        if isinstance(event, CheckpointSaved):
            name = unmask(*event_match.name, in_line) if event_match.name else ""
            sink.event(CheckpointSaved(name=name.rstrip(".,")), line, text)
        elif not isinstance(event, StepsSkipped):
            sink.event(event, line, text)
        else:
            if "factor" in numbers and "scale" in numbers:  # The new scale is told as a product.
                numbers["scale"] *= numbers.pop("factor")
            sink.skip_message(event, numbers, event_match.trainer, pattern.every_line, line, text)

    def _counts(self, pattern: Message, numbers: dict[str, float], text: str) -> bool:
        """Follows tracebacks and torchrun's report, some of whose lines mean nothing elsewhere."""
        if pattern.part == "survived":
            self._harmless = True
        elif pattern.part == "traceback":
            self._in_traceback, self._harmless = not self._harmless, False
            return self._in_traceback
        elif pattern.part == "exception":
            counts = self._in_traceback
            # Ray goes on with the worker's own traceback, and gives that no heading.
            self._in_traceback = counts and "RayTaskError" in text
            return counts
        elif pattern.part == "root cause":
            self._in_root_cause, self._rank = True, None
        elif pattern.part == "failed rank":
            self._rank = _whole(numbers.get("rank"))
        elif pattern.part == "failed status":
            counts, self._in_root_cause = self._in_root_cause, False
            return counts
        return True


def _whole(number: float | None) -> int | None:
    return int(number) if number is not None and abs(number) < 1e9 else None
