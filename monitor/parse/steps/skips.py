"""Counts skipped optimizer steps, however many lines, ranks and scalers tell of each."""

import math
from dataclasses import replace
from typing import NamedTuple

from monitor.core.events import StepsSkipped
from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry
from monitor.parse.steps.progress import RunProgress

_REMEMBERED = 256
_MOST_AT_ONCE = 1e9


@stateful
class SkipMessage(NamedTuple):
    source: str
    event: StepsSkipped
    numbers: dict[str, float]  #: Any of `rank`, the `old` scale and the new `scale`.
    every_line: bool  #: There is one line a step, so a repeated line is another step.
    counts_skipped_steps: bool  #: The trainer's step advances on a skipped one.


@stateful
class Skips:
    def __init__(self, progress: RunProgress) -> None:
        self._progress = progress
        self._record = -1  # The messages below came after this record.
        self._changes: list[tuple[float | None, float | None]] = []  # Each old and new scale.
        self._counted = 0
        self._speaker: tuple[str, float | None] | None = None
        self._told = False
        self._so_far: float | None = None

    def message(self, message: SkipMessage) -> None:
        source, event, numbers, every_line, counts_skipped_steps = message
        progress, old, scale = self._progress, numbers.get("old"), numbers.get("scale")
        speaker = source, numbers.get("rank") if every_line else None
        if self._record != progress.records:
            self._record, self._changes, self._counted = progress.records, [], 0
            self._speaker = speaker
        self._told = True
        # The same change of scale cannot happen twice in a row, unless the scale is stuck.
        stuck = every_line and old == scale
        if speaker != self._speaker or ((old, scale) in self._changes and not stuck):
            return
        self._changes = [*self._changes[-_REMEMBERED:], (old, scale)]
        if (new := old if scale is None else scale) is not None:
            progress.announced_scale = new
        # If every step is logged, a second message in one is another model's. After that, steps
        # are going unlogged.
        if not (counts_skipped_steps and progress.stride == 1 and len(self._changes) == 2):
            self._counted += 1
            progress.emit(replace(event, scale=scale))

    def read(self, places: dict[str, float], opens: bool, entry: Entry) -> None:
        """An entry says how many steps were skipped since the one before it, or in all."""
        if opens and "skips" in places:
            self._told = True
            counted = self._counted if self._record == self._progress.records else 0
            self._emit(places["skips"] - counted, entry)
        if (so_far := places.get("skips_so_far")) is not None:
            # Those of the first total may have been skipped before this job resumed.
            if not self._told and self._so_far is not None:
                self._emit(so_far - self._so_far, entry)
            self._so_far = max(so_far, self._so_far or 0.0)

    def _emit(self, count: float, entry: Entry) -> None:
        if 1 <= count < _MOST_AT_ONCE:
            self._progress.emit(StepsSkipped(count=int(count), line=entry.line, text=entry.text))

    def gradient(self, loss: float, entry: Entry) -> None:
        """A gradient norm is not finite. With a sound loss, that is torch's scaler skipping."""
        if not self._told and loss and math.isfinite(loss):
            self._progress.emit(StepsSkipped(from_grad_norm=True, line=entry.line, text=entry.text))
