"""The whole of a curve in a few levels, so that it can be judged at the scale of its age."""

from array import array
from statistics import fmean

from monitor.core.snapshot import stateful
from monitor.detect.series import KEPT_VALUES, Series

#: With so many stretches, neighbours are joined.
_MOST = 48
#: A level that was *kept up* is a median over a seventh of the curve. A young curve is noisier at
#: that scale, so there it is over 24 values, or as many as fit into it three times.
_SHARE, _YOUNG_VALUES, _YOUNG_SHARE = 7, 24, 3


@stateful
class Synopsis:
    """The levels of equal stretches of `width` values, and the steps at which they begin."""

    width = 1
    span = 3  #: Stretches to a level that was kept up.
    due = 0  #: The count at which the next level is to be added.

    def __init__(self) -> None:
        self.levels, self.steps = array("d"), array("q")
        self.parts, self.part_steps = array("d"), array("q")  #: Of the stretch that has begun.
        self.kept = array("d")  #: The median of each `span` stretches in a row.

    def add(self, level: float, series: Series) -> None:
        """Take the level of the series' last `fresh` values."""
        self.parts.append(level)
        self.part_steps.append(series.step_back(self.fresh))
        if len(self.parts) * self.fresh == self.width:
            self.levels.append(fmean(self.parts))
            self.steps.append(self.part_steps[0])
            del self.parts[:], self.part_steps[:]
            self._review()
        self.due = series.count + self.fresh

    @property
    def fresh(self) -> int:
        """A stretch that is longer than what a series keeps comes in parts."""
        return min(self.width, KEPT_VALUES)

    def _review(self) -> None:
        levels = self.levels
        if is_full := len(levels) == _MOST:
            pairs = zip(levels[::2], levels[1::2], strict=True)
            self.levels = levels = array("d", map(fmean, pairs))
            self.steps, self.width = self.steps[::2], 2 * self.width
        young = min(len(levels) // _YOUNG_SHARE, _YOUNG_VALUES // self.width)
        span = max(len(levels) // _SHARE, young, 3) | 1
        if is_full or span != self.span:
            self.span, self.kept = span, array("d")
        starts = range(len(self.kept), len(levels) - span + 1)
        self.kept.extend([sorted(levels[at : at + span])[span // 2] for at in starts])
