"""Reads the beginning of a file for its curve, when the rule asks, and again as it grows."""

import contextlib
import functools
import itertools
import math
import os
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from monitor.core.model import Sample
from monitor.core.naming import reading_order
from monitor.parse import ParserConfig, Reader, Rows
from monitor.parse.decode.encodings import GzipCutter
from monitor.sources.handle import FileHandle
from monitor.sources.joining.curves import TELLING, LoggedValues
from monitor.sources.joining.parts import Part
from monitor.sources.trackers.sources import extent_of, row_source

_PIECE, _MOST_BYTES = 1 << 13, 1 << 19
_MOST_VALUES, _MOST_FILES = 64, 8
_default_config = functools.cache(ParserConfig.load)


class _Head(NamedTuple):
    curve: LoggedValues
    size: int  #: Of its files, when they were read.

    def is_current(self, size: int) -> bool:
        """Files that have shrunk were begun anew."""
        is_full = len(self.curve.values) >= _MOST_VALUES or self.size >= _MOST_BYTES
        growth = math.inf if is_full else 2 if len(self.curve.steps) > 4 else 1.1
        return self.size <= size <= self.size * growth


_UNREAD = _Head(LoggedValues(), 0)


class Heads:
    """Unless it `waits` for files, `curve` answers with what `read` has found so far."""

    def __init__(self, waits: bool = False) -> None:
        self._waits = waits
        self._heads: dict[str, _Head] = {}  # These are by the part's name.
        self._asked: dict[str, tuple[Part, Sequence[str]]] = {}

    def curve(self, part: Part, files: Sequence[str]) -> LoggedValues:
        self._asked[part.name] = part, files
        if self._waits and part.name not in self._heads:
            self._heads[part.name] = _read(files, _UNREAD)
        return self._heads.get(part.name, _UNREAD).curve

    @property
    def has_unread(self) -> bool:
        return not self._asked.keys() <= self._heads.keys()

    def read(self, root: str | None = None) -> bool:
        """Read what is newly asked for, and what has grown under `root`. Returns if any is news."""
        news = False
        # Consoles come last, so that each has all that a log below it has.
        asked = sorted(self._asked.items(), key=lambda each: -each[1][0].path.count("/"))
        for name, (part, files) in asked:
            if name not in self._heads or root == part.root:
                old = self._heads.get(name, _UNREAD)
                self._heads[name] = new = _read(files, old)
                news |= new.curve != old.curve
        return news

    def keep(self, names: Container[str]) -> None:
        """Forget all other parts."""
        self._asked = {name: each for name, each in self._asked.items() if name in names}
        self._heads = {name: each for name, each in list(self._heads.items()) if name in names}


def _read(files: Sequence[str], old: _Head) -> _Head:
    paths = [os.path.abspath(file) for file in sorted(files, key=reading_order)[:_MOST_FILES]]
    with contextlib.suppress(OSError):
        sizes, times = zip(*map(extent_of, paths), strict=True)
        if not old.is_current(sum(sizes)):
            return _Head(first_values(paths, max(times) / 1e9), sum(sizes))
    return old


def first_values(paths: Sequence[str], written_at: float = 0) -> LoggedValues:
    reader, values, steps = Reader(_default_config()), dict[tuple[str, int], float](), []
    for sample in itertools.takewhile(
        lambda _: len(values) < _MOST_VALUES, _samples(reader, paths)
    ):
        steps.append(sample.step)
        for signal in TELLING:
            if math.isfinite(value := sample.values.get(signal, math.nan)):
                values.setdefault((signal, sample.step), value)
    counted_by = reader.main_stream.id.name if reader.main_stream else ""
    first_steps = list(dict.fromkeys(steps))[:8]
    is_exact = not counted_by.startswith("[")
    return LoggedValues(values, first_steps, written_at, is_exact, reader.is_sweep)


def _samples(reader: Reader, paths: Sequence[str]) -> Iterator[Sample]:
    for path, piece in ((each, data) for each in paths for data in _pieces(each)):
        try:
            items = reader.feed(path, piece)
        except Exception:  # A fault of ours on this file, which its own run will report.
            return
        yield from (item for item in items if isinstance(item, Sample) and not item.labels)


def _pieces(path: str) -> Iterator[bytes | Rows]:
    if rows := row_source(path):
        yield rows.read("").rows
        return
    file = FileHandle(path)
    blocks = (file.read(at, _PIECE) for at in range(0, min(file.size, _MOST_BYTES), _PIECE))
    pieces = itertools.chain.from_iterable(map(GzipCutter().cut, blocks))
    yield from itertools.islice(pieces, _MOST_BYTES // _PIECE)
