"""Which stream counts the run's steps, and which key feeds each signal. No state is kept here."""

from bisect import bisect_right
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from monitor.parse.keys.roles import words
from monitor.parse.keys.schema import EntryKind
from monitor.parse.steps.key_series import KeySeries
from monitor.parse.steps.speed import BAR_TIER
from monitor.parse.steps.stream import Stream
from monitor.snapshot import stateful

#: A stream or a key that has come more often than this is no stray line.
ESTABLISHED = 3
#: Rows in a row that show a stream to carry on from one that is silent: if it is the same log
#: from another rank or file, if it is another log, and if it begins lower and nothing says why.
_SAME_LOG, _OTHER_LOG, _UNEXPLAINED = 3, 50, 500
#: Of two equal streams, the main one stays until the other has this many times its rows.
_OFTENER = 1.5
_CLASSES = {
    EntryKind.SIDE_VALUE: 1,
    EntryKind.SIDE_STEP: 2,
    EntryKind.LOOSE: 2,
    EntryKind.BAR: 3,
    EntryKind.GROUP: 4,
    EntryKind.STEPPED: 4,
}
_CENTRAL = ("loss", "reward")
#: These are always measured, so a key of their name that never changes is a setting.
_NEVER_CONSTANT = frozenset({"kl", "approx_kl", "entropy", "grad_norm", "throughput", "step_time"})


@stateful
class Source(NamedTuple):
    """A key of one stream, as a possible source of a signal."""

    stream: Stream
    series: KeySeries


class Takeover(Enum):
    REPLACES = auto()  #: What was counted so far were not the training steps.
    CONTINUES = auto()  #: It goes on where the other left off.
    RESTARTS = auto()  #: It is the log of a new attempt.


def takeover(
    stream: Stream, main: Stream | None, attempts: int, sources: Mapping[str, Source]
) -> Takeover | None:
    """Whether a stream that has just begun a row becomes the main one, and in what way."""
    if stream.kind <= EntryKind.COUNTER and stream.rows <= ESTABLISHED - (not is_bar(stream)):
        return None
    if stream.kind is EntryKind.NONE:
        return None
    if main is None:
        return Takeover.REPLACES
    ours, theirs = _standing(stream), _standing(main)
    other_file = stream.id.source != main.id.source
    same_log = stream.id.name == main.id.name and stream.digest == main.digest
    if stream.step < main.step and _is_new_attempt(stream, main, same_log, attempts):
        return Takeover.RESTARTS
    if other_file and theirs[:2] == (True, True):  # Files go by who is furthest.
        ahead = stream.step > main.step and stream.streak >= _SAME_LOG
        return Takeover.CONTINUES if ahead and stream.kind >= EntryKind.SIDE_STEP else None
    if ours > theirs:
        return Takeover.REPLACES
    if (ours[0], ours[2]) < (theirs[0], theirs[2]):
        return None
    if theirs[1] and not _has_signal(stream, sources):
        return None
    if ours == theirs and not _has_signal(main, sources):
        return Takeover.REPLACES
    if stream.step > main.step and stream.streak >= (_SAME_LOG if same_log else _OTHER_LOG):
        return Takeover.CONTINUES if theirs[1] else Takeover.REPLACES
    oftener = ours == theirs and stream.step >= main.step and stream.rows > _OFTENER * main.rows + 1
    return Takeover.REPLACES if oftener and stream.id.rank == main.id.rank else None


def _has_signal(stream: Stream, sources: Mapping[str, Source]) -> bool:
    """Whether it has the key of the loss or of the reward, if the run has either."""
    keys = [(name, sources[name].series.match.key) for name in _CENTRAL if name in sources]
    return not keys or stream.kind <= EntryKind.SIDE_STEP or any(k in stream.series for k in keys)


def is_bar(stream: Stream) -> bool:
    return stream.id.name == "[progress bar]"


def _standing(stream: Stream) -> tuple[bool, bool, int]:
    has_values = stream.kind > EntryKind.COUNTER
    return has_values, stream.all_rows > ESTABLISHED, _CLASSES.get(stream.kind, 0)


def _is_new_attempt(stream: Stream, main: Stream, same_log: bool, attempts: int) -> bool:
    """A count that is lower than the main one needs evidence: files and ranks lag."""
    if _standing(stream)[::2] < _standing(main)[::2] or main.rows <= 1:
        return False
    if stream.id.rank != main.id.rank:
        return False
    if stream.id.source == main.id.source:
        return stream.streak >= (_OTHER_LOG if stream.began_after_ending else _UNEXPLAINED)
    if stream.follows:
        return False
    if stream.restarts >= attempts:  # It has seen a restart that the main stream has not.
        return stream.streak >= _OTHER_LOG // 4 and stream.rows == stream.streak
    resumed = stream.first_step > main.first_step and stream.streak >= _SAME_LOG
    return same_log and stream.rows == stream.streak and (stream.began_after_ending or resumed)


def is_measured(series: KeySeries) -> bool:
    """Whether it behaves as its signal does."""
    signal = series.match.signal
    if signal in _NEVER_CONSTANT and series.match.tier < BAR_TIER and series.is_constant:
        return False
    return not (signal == "step_time" and series.accumulates)


def outranks(
    new: Source, old: Source, main: Stream | None, attempt: int | None, has_critic: bool
) -> bool:
    """Whether `new` is the better source. Keys not seen in `attempt` rank last, if it is given."""
    ours = (*_rank(new, main, attempt), -_tier(new, old, has_critic))
    theirs = (*_rank(old, main, attempt), -_tier(old, new, has_critic))
    if ours[0] != theirs[0]:
        return ours > theirs
    steps, latest = new.series.steps, old.series.steps[-1]
    if new.stream is main and old.stream is not main and _same_key(new, old):
        return ours >= theirs
    if new.stream.id.source != old.stream.id.source and steps[-1] < latest:
        return False  # It is behind, so its values are no news.
    if ours > theirs:
        return new.series.count > ESTABLISHED or old.series.count <= ESTABLISHED
    # The key in use stays until it falls silent. A better one must also have been a stray.
    if ours < theirs and old.series.count > ESTABLISHED:
        return False
    needed = max(old.series.count + 1, ESTABLISHED) if ours == theirs else _OTHER_LOG
    return len(set(steps[bisect_right(steps, latest) :])) >= min(needed, _OTHER_LOG)


def is_doubtful(source: Source, main: Stream | None) -> bool:
    """Free text is full of the losses and rewards of single samples, and a bar rounds them."""
    match = source.series.match
    if match.signal not in _CENTRAL:
        return False
    return match.loose or (is_bar(source.stream) and source.stream is not main)


def _rank(source: Source, main: Stream | None, attempt: int | None) -> tuple[int, ...]:
    series = source.series
    return (
        attempt is None or series.attempt == attempt,
        not is_doubtful(source, main),
        not series.is_constant,
    )


def _tier(source: Source, rival: Source, has_critic: bool) -> int:
    """A total beats the policy loss that is part of it, unless it holds a critic's loss too."""
    ours, theirs = source.series.match, rival.series.match
    if ours.total and theirs.policy and theirs.tier > 0 and not (theirs.total or has_critic):
        return min(ours.tier, theirs.tier - 1)
    return ours.tier


def is_same_series(new: Source, old: Source) -> bool:
    """Whether `new` has the values of `old`, as another rank, file or attempt logs them."""
    ours, theirs = new.stream.id, old.stream.id
    if is_numbered_now(new, old):
        return _same_key(new, old)
    if old.series.count <= ESTABLISHED or new.stream is old.stream:
        return False
    if ours.source == theirs.source and ours.name != theirs.name:
        return False
    return _same_key(new, old)


def is_numbered_now(new: Source, old: Source) -> bool:
    """Whether the number before each line has proved to be its step."""
    ours, theirs = new.stream.id, old.stream.id
    return (theirs.name, ours.name) == ("[lines]", "progress") and ours.source == theirs.source


def _same_key(new: Source, old: Source) -> bool:
    keys = [set(words(each.series.match.key)) - {"train", "training"} for each in (new, old)]
    return keys[0] == keys[1]
