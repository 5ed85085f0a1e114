"""Counts skipped optimizer steps, however many lines, ranks and scalers tell of each."""

import math
from dataclasses import replace
from typing import NamedTuple

from monitor.core.events import StepsSkipped
from monitor.core.snapshot import stateful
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
        self._event_patterns: list[tuple[float | None, float | None]] = []
        self._counted = 0
        self._speaker: tuple[str, float | None] | None = None
        self._told = False
        self._so_far: float | None = None

    def _catch_up(self) -> None:
        if self._record != self._progress.records:
            self._record, self._event_patterns, self._counted = self._progress.records, [], 0
            self._speaker = None

    def message(self, message: SkipMessage) -> None:
        source, event, numbers, every_line, counts_skipped_steps = message
        # If every step is logged, all messages until the next are about it.
        one_step_ahead = counts_skipped_steps and self._progress.stride == 1
        self._catch_up()
        self._told = True
        old, scale = numbers.get("old"), numbers.get("scale")
        speaker = source, numbers.get("rank") if every_line else None
        self._speaker = self._speaker or speaker
        # The same change of scale cannot happen twice in a row, unless the scale is stuck.
        stuck = every_line and old == scale
        if speaker != self._speaker or ((old, scale) in self._event_patterns and not stuck):
            return
        self._event_patterns = [*self._event_patterns[-_REMEMBERED:], (old, scale)]
        if (new := old if scale is None else scale) is not None:
            self._progress.announced_scale = new
        # A second message in a step is another model's. After that, steps are going unlogged.
        if not (one_step_ahead and len(self._event_patterns) == 2):
            self._counted += 1
            self._progress.emit(replace(event, scale=scale), event.line, event.text)

    def read(self, places: dict[str, float], opens: bool, line: int | None, text: str) -> None:
        """An entry has a count of skipped steps."""
        if opens and "skips" in places:
            self._count(places["skips"], line, text)
        if "skips_so_far" in places:
            self._total(places["skips_so_far"], line, text)

    def _count(self, count: float, line: int | None, text: str) -> None:
        """An entry says how many steps were skipped since the one before it."""
        self._catch_up()
        self._told = True
        if self._counted < count < _MOST_AT_ONCE and int(count) > self._counted:
            self._progress.emit(StepsSkipped(count=int(count) - self._counted), line, text)

    def _total(self, so_far: float, line: int | None, text: str) -> None:
        """An entry says how many were skipped in all, perhaps before this job resumed."""
        before, self._so_far = self._so_far, max(so_far, self._so_far or 0.0)
        if not self._told and before is not None and 1 <= so_far - before < _MOST_AT_ONCE:
            self._progress.emit(StepsSkipped(count=int(so_far - before)), line, text)

    def gradient(self, loss: float, line: int | None, text: str) -> None:
        """A gradient norm is not finite. With a sound loss, that is torch's scaler skipping."""
        if not self._told and loss and math.isfinite(loss):
            self._progress.emit(StepsSkipped(from_grad_norm=True), line, text)
