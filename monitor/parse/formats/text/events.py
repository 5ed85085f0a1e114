"""Turns the messages of one file into events."""

from monitor.events import CheckpointSaved, StepsSkipped
from monitor.parse.formats.text.template import EventMatch
from monitor.parse.steps.assigner import StepAssigner
from monitor.parse.steps.progress import RunProgress
from monitor.parse.trainers.common import (
    EXCEPTION,
    HARMLESS_TRACEBACK,
    LOGGING_ERROR,
    TRACEBACK_START,
)
from monitor.snapshot import stateful


@stateful
class Events:
    def __init__(self, source: str, ledger: RunProgress, tracker: StepAssigner) -> None:
        self._source, self._ledger, self._tracker = source, ledger, tracker
        self._in_traceback = False
        self._harmless = False

    def tell(
        self, said: EventMatch, numbers: dict[str, float], name: str, line: int, text: str
    ) -> None:
        message, trainer, ledger = said.message, said.trainer, self._ledger
        if message is HARMLESS_TRACEBACK or message is LOGGING_ERROR:
            self._harmless = True
        if (event := message.event) is None:
            return
        if message is TRACEBACK_START:
            self._in_traceback, self._harmless = not self._harmless, False
        if message is TRACEBACK_START or message is EXCEPTION:
            if not self._in_traceback:
                return
            self._in_traceback = message is TRACEBACK_START
        recorder = self._tracker.recorder
        if isinstance(event, CheckpointSaved):
            ledger.emit(CheckpointSaved(name=name.rstrip(".,")), line, text)
        elif not isinstance(event, StepsSkipped):
            ledger.emit(event, line, text)
        elif trainer:
            recorder.note_trainer(trainer, by_keys=False)
            one_ahead = trainer.counts_skipped_steps and ledger.stride == 1
            recorder.skips.message(
                self._source, numbers, message.every_line, one_ahead, line, text, event
            )
