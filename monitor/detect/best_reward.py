"""Whether a run's reward is at its best, which tells a solved task from a policy that is stuck."""

import math
from statistics import fmean

from monitor.core.formatting import number
from monitor.core.signals import COMPONENT, family
from monitor.detect.run_state import RunState
from monitor.detect.series import Series
from monitor.detect.stats import successive_noise

#: A level is the mean of so many values, and its noise is taken from so many.
_LEVEL, _NOISE = 5, 32
#: The highest of thousands of values lies about this many standard deviations above their level.
_LUCK = 4


def shortfall(run: RunState, strict: bool = False) -> str:
    """In words, how the reward or one of its functions is below its best, if it is.

    Unless it is `strict`, a best that noise could explain does not count.
    """
    if not (total := run.get("reward")) or not total.count:
        return ""
    for series in run.all_series():
        is_function = family(series.signal) == COMPONENT and series.count
        if not (is_function or series is total):
            continue
        level, best = fmean(series.values[-_LEVEL:]), series.highest
        if is_function and series.steps[-1] < total.step_back(_LEVEL):
            return f"{series.name} gives no value"
        # Functions are traded against each other, so one of them must have lost half.
        is_low = level < best / 2 > 0 if is_function else not math.isclose(level, best)
        if is_low and (strict or best - level > _margin(series)):
            return f"{series.name} is {number(level)}, below its best of {number(best)}"
    return ""


def has_learned(run: RunState) -> bool:
    """Whether the reward has risen since the start, and is at its best."""
    if not (total := run.get("reward")) or not total.count:
        return False
    first = total.first if total.logged else total.values[0]
    return fmean(total.values[-_LEVEL:]) - first > _margin(total) and not shortfall(run)


def _margin(series: Series) -> float:
    """A single fall adds little to it."""
    return _LUCK * successive_noise(series.values[-_NOISE:])
