"""Most falls pass, so one is worth a page only if it has lasted or a second signal confirms it."""

from bisect import bisect_left
from statistics import median

from monitor.core.formatting import number
from monitor.detect.run_state import RunState
from monitor.detect.series import Series

#: An alert has lasted after so many values, if they are this share of the run or take so long.
_LASTING, _LASTING_SHARE, _LASTING_SECONDS = 20, 0.3, 7200
#: A second signal is one of these, whose last values are this many times off its earlier range.
_WITNESSES, _MOVED = ("kl", "approx_kl", "entropy", "response_length", "grad_norm"), 2
_BEFORE, _AFTER = 32, 3


def has_lasted(run: RunState, series: Series, values: int, longest: int) -> bool:
    """Whether so many values are long for the run's age, and for the `longest` fall that passed."""
    is_long = values >= _LASTING_SHARE * series.count
    return values >= max(_LASTING, longest) and (
        is_long or values * run.record_seconds() >= _LASTING_SECONDS
    )


def second_signal(run: RunState, onset: int) -> str:
    """What else has gone wrong since the onset, as the end of a summary, if anything."""
    if run.record - run.skipped_at <= 1:
        return "; steps are being skipped for overflow"
    for series in filter(None, map(run.get, _WITNESSES)):
        at = bisect_left(series.steps, onset)
        before = sorted(map(abs, series.values[:at][-_BEFORE:]))
        after = sorted(map(abs, series.values[at:][-_AFTER:]))
        if len(before) >= len(after) == _AFTER:
            low, high = before[len(before) // 8], before[-1 - len(before) // 8]
            if after[0] > _MOVED * high > 0 or _MOVED * after[-1] < low:
                return f"; {series.name} went from {number(median(before))} to {number(after[1])}"
    return ""
