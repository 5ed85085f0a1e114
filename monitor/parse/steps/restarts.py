"""Tells a restart from a stray line or an inner loop, by what follows a break in the main count.

When the main stream's step goes back, or leaps ahead, and nothing has said that the job ended, what
comes from its file is held. It is let go once the old count resumes, or the new one has gone on.
"""

import math
from itertools import pairwise

from monitor.core.events import Event, StepsPlanned
from monitor.core.snapshot import stateful
from monitor.parse.keys.schema import BAR
from monitor.parse.steps.progress import RunProgress, is_ending
from monitor.parse.steps.recorder import Recorder
from monitor.parse.steps.skips import SkipMessage
from monitor.parse.steps.stream import PlacedEntry, Stream

#: Rows of a lower count that make it a restart.
_ROWS = 8
#: A step that is this many strides ahead is believed only if the next one follows it.
_LEAP = 100
_MOST_HELD = 2048

Input = PlacedEntry | SkipMessage | Event


@stateful
class RestartFilter:
    def __init__(self, progress: RunProgress, recorder: Recorder) -> None:
        self._progress, self._recorder = progress, recorder
        self._stream: Stream | None = None  # The one whose count broke.
        self._held: list[Input] = []
        self._steps: list[int] = []  # Of its rows since.
        self._nonfinite = 0
        self._inner_loop = 0  # The most rows after which the old count has resumed.
        self._given_up_at = -1  # The step that the latest restart went back from.

    def take(self, source: str, item: Input) -> None:
        if self._stream and is_ending(item):
            self.flush()
        self._progress.source = source
        if self._stream and source == self._stream.id.source:
            self._take_during_break(self._stream, item)
        elif type(item) is not PlacedEntry or not self._breaks(item):
            self._apply(item)
        else:
            self._stream = item.stream
            self._hold(item)
            if self._progress.may_have_ended and item.step < item.stream.step:
                self._release(item.stream, keep_rows=True)

    def flush(self) -> None:
        """No more rows can be waited for."""
        while stream := self._stream:
            leapt = self._steps[0] > stream.step
            self._release(stream, keep_rows=leapt or len(self._steps) > max(self._inner_loop, 1))

    def _breaks(self, placed: PlacedEntry) -> bool:
        stream, stride = placed.stream, self._progress.stride
        jump = placed.step - stream.step
        is_main_row = stream is self._recorder.main and placed.begins_row
        if jump == stride or placed.renumbers or not is_main_row:
            return False
        if 0 < placed.step - self._given_up_at < jump:  # It was a long inner loop after all.
            self._inner_loop, self._given_up_at = max(self._inner_loop, stream.rows), -1
        elif stride and jump > _LEAP * stride and stream.rows > _ROWS:
            return stream.kind > BAR
        return jump < 0

    def _take_during_break(self, stream: Stream, item: Input) -> None:
        if isinstance(item, PlacedEntry) and item.stream is stream and item.begins_row:
            step, old, latest = item.step, stream.step, self._steps[-1]
            # A restart from a late checkpoint reaches the old step, and does not jump to it.
            if old <= step < latest or latest < old < step:
                if latest < old:
                    self._inner_loop = max(self._inner_loop, len(self._steps))
                self._release(stream, keep_rows=False)
                self._apply(item)
                return
        self._hold(item)
        rows = len(self._steps)
        caught_up = rows > 1 and self._steps[-1] >= stream.step
        went_on = rows > self._inner_loop and (rows >= _ROWS or self._nonfinite > 1)
        if caught_up or went_on or len(self._held) >= _MOST_HELD:
            self._release(stream, keep_rows=True)

    def _hold(self, item: Input) -> None:
        self._held.append(item)
        if isinstance(item, PlacedEntry) and item.stream is self._stream and item.begins_row:
            self._steps.append(item.step)
            if len(self._steps) == _ROWS and all(a > b for a, b in pairwise(self._steps)):
                self._progress.skip("newest_first")
            self._nonfinite += not math.isfinite(item.entry.values().get("loss", 0.0))

    def _release(self, stream: Stream, keep_rows: bool) -> None:
        first, *rest = self._held
        self._stream, self._held, self._steps, self._nonfinite = None, [], [], 0
        if keep_rows:
            self._progress.source = stream.id.source
            self._apply(first)
        for item in rest:  # The new count may have breaks of its own.
            if keep_rows or not (isinstance(item, PlacedEntry) and item.stream is stream):
                self.take(stream.id.source, item)

    def _apply(self, item: Input) -> None:
        recorder = self._recorder
        if isinstance(item, PlacedEntry):
            stream = item.stream
            if item.renumbers:
                stream.step = min(stream.step, item.step)
            if item.step < stream.step and stream is recorder.main and item.begins_row:
                recorder.go_back(stream, item.entry.line)
                self._given_up_at = stream.step if recorder.main else self._given_up_at
            recorder.take(item)
        elif isinstance(item, SkipMessage):
            recorder.skips.message(item)
        elif isinstance(item, StepsPlanned):
            self._progress.plan(item)
        else:
            self._progress.emit(item)
