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
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.numbers import Numbers, unmask
from monitor.parse.formats.text.parts import MessageMatch
from monitor.parse.formats.text.tracebacks import Tracebacks


def read_event(
    match: MessageMatch, in_line: Numbers, line: int, text: str, tracebacks: Tracebacks, sink: Sink
) -> None:
    message, trainer, groups = match
    numbers = {
        name: number
        for name, (masked, at) in groups.items()
        if masked == "#" and (number := to_float(in_line[at])) is not None
    }
    event: Event | None = message.event
    if numbers.get("signal") == signal.SIGHUP:  # Nobody asked for that stop.
        event = ErrorLogged(cause="hangup", fatal=True)
    elif stop := STOP_SIGNALS.get(numbers.get("signal") or numbers.get("code", 0) - 128):
        event = JobStopped(reason=stop)
    elif message.part or isinstance(event, ClueLogged):
        status, rank = numbers.get("status", numbers.get("code")), numbers.get("rank")
        event = tracebacks.follow(message, _whole(status), _whole(rank), line, text)
    elif isinstance(event, JobFinished) and not trainer:  # A fold may say it too.
        event = replace(event, wording=message.prefilter)
    elif isinstance(event, CheckpointSaved) and "name" in groups:
        event = CheckpointSaved(name=unmask(*groups["name"], in_line).rstrip(".,"))
    if isinstance(event, StepsSkipped):
        if "factor" in numbers and "scale" in numbers:  # The new scale is told as a product.
            numbers["scale"] *= numbers.pop("factor")
        sink.skip_message(event, numbers, trainer, message.every_line, line, text)
    elif event:
        sink.event(event, line, event.text or text)


def _whole(number: float | None) -> int | None:
    return int(number) if number is not None and abs(number) < 1e9 else None
