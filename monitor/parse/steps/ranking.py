"""Which stream counts the run's steps, and which key feeds each signal. No state is kept here."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import Literal, NamedTuple

from monitor.core.naming import STDIN, is_source
from monitor.core.snapshot import stateful
from monitor.parse.keys.roles import words
from monitor.parse.keys.schema import (
    BAR,
    COUNTER,
    GROUP,
    LOOSE,
    NONE,
    SIDE_STEP,
    SIDE_VALUE,
    STEPPED,
    KeyMatch,
)
from monitor.parse.steps.key_series import KeySeries
from monitor.parse.steps.stream import Stream

#: A stream or a key that has come more often than this is no stray line.
ESTABLISHED = 3
#: Rows in a row that show a stream to carry on from one that is silent: if it is the same log
#: from another rank or file, if it is another log, and if it begins lower and nothing says why.
_SAME_LOG, _OTHER_LOG, _UNEXPLAINED = 3, 50, 500
#: Code and documents have a few lines that look like steps. With so many, one is a saved log.
_IN_SOURCE = 8
#: A better key holds its signal for at least so many values of another.
_STRAY = 12
#: Of two equal streams, the main one stays until the other has this many times its rows.
_OFTENER = 1.5
#: How much of a training log a stream is, by its kind. 0 has no values.
_GRADES = {
    NONE: 0,
    COUNTER: 0,
    SIDE_VALUE: 1,
    SIDE_STEP: 2,
    LOOSE: 2,
    BAR: 3,
    GROUP: 4,
    STEPPED: 4,
}
_CENTRAL = ("loss", "reward")


@stateful
class Source(NamedTuple):
    """A key of one stream, as a possible source of a signal."""

    stream: Stream
    series: KeySeries


class _Standing(NamedTuple):
    """The key that streams are sorted by."""

    has_values: bool
    is_established: bool
    grade: int


#: What was counted so far were not the training steps; or the stream goes on where the other left
#: off; or it is the log of a new attempt.
Takeover = Literal["replaces", "continues", "restarts"]


def takeover(
    stream: Stream, main: Stream | None, attempts: int, sources: Mapping[str, Source]
) -> Takeover | None:
    """Whether a stream that has just begun a row becomes the main one, and in what way."""
    if stream.rows < _rows_to_count(stream):
        return None
    if main is None:
        return "replaces"
    ours, theirs = _standing(stream), _standing(main)
    same_log = stream.id.name == main.id.name and stream.digest == main.digest
    is_behind = stream.step < main.step and ours.grade >= theirs.grade
    if is_behind and _is_new_attempt(stream, main, same_log, attempts):
        return "restarts"
    if theirs.is_established and main.has_loss and main.kind >= GROUP and not stream.has_loss:
        return None  # An actor's episodes go on while its learner hangs.
    by_file = stream.id.source != main.id.source and theirs.has_values and theirs.is_established
    if not by_file:
        is_rival = ours.grade >= theirs.grade and _has_signal(stream, sources)
        if ours > theirs or (is_rival and ours == theirs and not _has_signal(main, sources)):
            return "replaces"
        if not is_rival:
            return None
    # Among equals, and among files, the main one stays until another is past it by a margin.
    margin = _SAME_LOG if same_log or by_file else _OTHER_LOG
    # A file that is written in bursts repeats many steps, so only its new ones count.
    rows = stream.rows_after(main.step) if by_file else stream.streak
    if stream.step > main.step and rows >= margin and (ours.has_values or not by_file):
        return "continues" if theirs.is_established else "replaces"
    is_beside = not by_file and stream.step >= main.step and stream.id.rank == main.id.rank
    return "replaces" if is_beside and stream.rows > _OFTENER * main.rows + 1 else None


def _rows_to_count(stream: Stream) -> float:
    """A bare count may be any loop's, and one object with no loss or reward holds settings."""
    if stream.rows < _IN_SOURCE and stream.style != "scalar" and is_source(stream.id.source):
        return _IN_SOURCE
    if stream.kind <= COUNTER:
        return ESTABLISHED + is_bar(stream) if stream.kind is COUNTER else math.inf
    return 1 + (stream.style == "data" and stream.kind < LOOSE)


def _has_signal(stream: Stream, sources: Mapping[str, Source]) -> bool:
    """Whether it has the key of the loss or of the reward, if the run has either."""
    keys = [
        (name, source.series.match.key)
        for name in _CENTRAL
        if (source := sources.get(name)) and source.series.count > ESTABLISHED
    ]
    return stream.kind <= SIDE_STEP or not keys or not stream.series.keys().isdisjoint(keys)


def is_bar(stream: Stream) -> bool:
    return stream.id.name == "[progress bar]"


def _standing(stream: Stream) -> _Standing:
    return _Standing(stream.kind > COUNTER, stream.all_rows > ESTABLISHED, _GRADES[stream.kind])


def _is_new_attempt(stream: Stream, main: Stream, same_log: bool, attempts: int) -> bool:
    """A count that is lower than the main one needs evidence: files and ranks lag."""
    if main.rows <= 1 or stream.id.rank != main.id.rank:
        return False
    if stream.id.source == main.id.source:
        return stream.streak >= (_OTHER_LOG if stream.began_after_ending else _UNEXPLAINED)
    if stream.follows or main.id.source == STDIN:  # A job's own output shows its restarts itself.
        return False
    if stream.restarts >= attempts:  # It has seen a restart that the main stream has not.
        return stream.streak >= _OTHER_LOG // 4 and stream.rows == stream.streak
    resumed = stream.first_step > main.first_step and stream.streak >= _SAME_LOG
    lags = stream.style == "data" and main.style != "data"  # As a table does behind its console.
    return (
        not lags
        and same_log
        and stream.rows == stream.streak
        and (stream.began_after_ending or resumed)
    )


def outranks(
    stream: Stream,
    series: KeySeries,
    old: Source,
    main: Stream | None,
    attempt: int | None,
    has_critic: bool,
) -> bool:
    """Whether a stream's key is the better source. Given an `attempt`, keys not in it rank last."""
    old_stream, old_series = old.stream, old.series
    if attempt is not None and (series.attempt == attempt) != (old_series.attempt == attempt):
        return series.attempt == attempt
    ours = _rank(stream, series, main, old_series.match, has_critic)
    theirs = _rank(old_stream, old_series, main, series.match, has_critic)
    if stream is main and old_stream is not main and _same_key(series, old_series):
        return ours >= theirs
    if series.steps[-1] < old_series.steps[-1] and stream.id.source != old_stream.id.source:
        return False  # It is behind, so its values are no news.
    if ours > theirs:
        return series.count > ESTABLISHED or old_series.count <= ESTABLISHED
    is_sound = ours[:2] >= theirs[:2] or old_series.count <= ESTABLISHED
    return is_sound and _has_stopped(old_series, series, at_once=ours == theirs)


def _has_stopped(old: KeySeries, new: KeySeries, at_once: bool = False) -> bool:
    """Whether `new` has gone on without `old` for more values than that has had, up to a margin.

    Unless it is replaced `at_once`, it must also have missed its turn three times, since two keys
    may count their steps in different units. A key that has come back before only pauses, as an
    actor does for its learner, and is waited for eight times as long each time.
    """
    before = new.counted_when(old.count)
    later = len(set(new.steps[bisect_right(new.steps, old.steps[-1]) :]))
    if later < min(max(old.count + 1, ESTABLISHED if at_once else _STRAY), _OTHER_LOG):
        return False
    patience = _STRAY * pow(8, old.lapses)
    return at_once or new.count - before > max(ESTABLISHED * before / old.count, patience)


def is_doubtful(stream: Stream, match: KeyMatch, main: Stream | None) -> bool:
    """Free text is full of the losses and rewards of single samples, and a bar rounds them."""
    return match.signal in _CENTRAL and (match.loose or (stream is not main and is_bar(stream)))


def _rank(
    stream: Stream, series: KeySeries, main: Stream | None, rival: KeyMatch, has_critic: bool
) -> tuple[bool, bool, int]:
    """A total beats the policy loss that is part of it, unless it holds a critic's loss too."""
    match = series.match
    tier = match.tier
    if match.total and rival.policy and rival.tier > 0 and not (rival.total or has_critic):
        tier = min(tier, rival.tier - 1)
    return not is_doubtful(stream, match, main), not series.is_constant, -tier


def is_same_series(new: Source, old: Source) -> bool:
    """Whether `new` has the values of `old`, as another rank, file or attempt logs them."""
    ours, theirs = new.stream.id, old.stream.id
    is_other_count = ours.source == theirs.source and ours.name != theirs.name
    is_copy = old.series.count > ESTABLISHED and new.stream is not old.stream and not is_other_count
    return (is_copy or is_numbered_now(new, old)) and _same_key(new.series, old.series)


def is_numbered_now(new: Source, old: Source) -> bool:
    """Whether the number before each line has proved to be its step."""
    ours, theirs = new.stream.id, old.stream.id
    return (theirs.name, ours.name) == ("[lines]", "progress") and ours.source == theirs.source


def _same_key(new: KeySeries, old: KeySeries) -> bool:
    keys = [set(words(each.match.key)) - {"train", "training"} for each in (new, old)]
    return keys[0] == keys[1]


def speaks_for_run(stream: Stream, main: Stream | None, stride: int) -> bool:
    """Whether a stream's total is the run's: it counts the same steps as the main one."""
    if stream is main or main is None:
        return stream is main
    other_file = stream.id.source != main.id.source
    if other_file and stream.kind is BAR:
        return True
    if is_bar(stream) and main.id.name.startswith("["):
        return stream.counter.has_entries
    if other_file and stream.rows > ESTABLISHED:
        return stream.kind >= BAR or is_bar(stream)
    return is_bar(stream) and stride > 0 and abs(stream.step - main.step) <= 2 * stride
