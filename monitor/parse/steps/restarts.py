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
        self._held: list[Input] = []
        self._rows: list[PlacedEntry] = []  # Those of them that begin a row of the broken count.
        self._inner_loop = 0  # The most rows after which the old count has resumed.
        self._given_up_at = -1  # The step that the latest restart went back from.

    def take(self, source: str, item: Input) -> None:
        if self._rows and is_ending(item):
            self.flush()
        self._progress.source = source
        if self._rows and source == self._rows[0].stream.id.source:
            self._take_during_break(self._rows[0].stream, item)
        elif type(item) is not PlacedEntry:
            self._apply(item)
        elif not (item.stream is self._recorder.main and self._breaks(item)):
            self._recorder.take(item)
        else:
            self._held, self._rows = [item], [item]
            if self._progress.may_have_ended and item.step < item.stream.step:
                self._release(keep_rows=True)

    def flush(self) -> None:
        """No more rows can be waited for."""
        while rows := self._rows:
            leapt = rows[0].step > rows[0].stream.step
            self._release(keep_rows=leapt or len(rows) > max(self._inner_loop, 1))

    def _breaks(self, placed: PlacedEntry) -> bool:
        stream, stride = placed.stream, self._progress.stride
        if placed.renumbers:
            stream.step = min(stream.step, placed.step)
        jump = placed.step - stream.step
        if jump == stride or placed.renumbers or not placed.begins_row:
            return False
        if 0 < placed.step - self._given_up_at < jump:  # It was a long inner loop after all.
            self._inner_loop, self._given_up_at = max(self._inner_loop, stream.rows), -1
        elif stride and jump > _LEAP * stride and stream.rows > _ROWS:
            return stream.kind > BAR
        return jump < 0

    def _take_during_break(self, stream: Stream, item: Input) -> None:
        rows, old = self._rows, stream.step
        if isinstance(item, PlacedEntry) and item.stream is stream and item.begins_row:
            # A restart from a late checkpoint reaches the old step, and does not jump to it.
            if old <= item.step < rows[-1].step or rows[-1].step < old < item.step:
                if rows[-1].step < old:
                    self._inner_loop = max(self._inner_loop, len(rows))
                self._release(keep_rows=False)
                self._apply(item)
                return
            rows.append(item)
            if len(rows) == _ROWS and all(a.step > b.step for a, b in pairwise(rows)):
                self._progress.skip("newest_first")
        self._held.append(item)
        caught_up = len(rows) > 1 and rows[-1].step >= old
        losses = (row.entry.values().get("loss", 0.0) for row in rows)
        went_on = len(rows) > self._inner_loop and (
            len(rows) >= _ROWS or sum(not math.isfinite(loss) for loss in losses) > 1
        )
        if caught_up or went_on or len(self._held) >= _MOST_HELD:
            self._release(keep_rows=True)

    def _release(self, keep_rows: bool) -> None:
        stream, (first, *rest) = self._rows[0].stream, self._held
        self._held, self._rows = [], []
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
