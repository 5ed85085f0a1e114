"""Where a loss or a reward turned sharply for the worse.

In a noisy curve a detector may need thousands of values to be sure of that. By then the steps
around the turn would have been thinned, so they are marked at once.
"""

import numpy as np

from monitor.core.series import Curve, MarkedSteps
from monitor.core.snapshot import stateful

_BLOCK, _MOST = 64, 3
#: A curve must keep so many of its latest values whole, for a turn to be found and marked in them.
LOOK_BACK = 5 * _BLOCK
#: Of the values' standard deviation. It is four standard errors of the shift.
_LEAST_SHIFT = 0.5


@stateful
class Turns:
    """A turn is a shift from the mean of two blocks of values to that of the next two."""

    def __init__(self, curve: Curve, better: int) -> None:
        """`better` is 1 if higher values are, and -1 if lower ones are."""
        self.curve, self._better = curve, better
        self._start = 0  # The place of the first block yet to be compared.
        self._found: list[tuple[float, MarkedSteps]] = []

    def marks(self) -> list[MarkedSteps]:
        """The sharpest. Later ones weigh more, as a detector has had less time to see them."""
        curve = self.curve
        blocks = (curve.count - self._start) // _BLOCK
        if blocks >= 4:
            latest = curve.values[self._start - curve.count :]
            values = np.array(latest[: blocks * _BLOCK]).reshape(blocks, _BLOCK)
            with np.errstate(all="ignore"):
                means, spreads = self._better * values.mean(axis=1), values.std(axis=1)
                shifts = np.convolve(means, [-0.5, -0.5, 0.5, 0.5], "valid")
            noise = np.maximum.reduce([spreads[at : at + len(shifts)] for at in range(4)])
            for at in np.flatnonzero(shifts > _LEAST_SHIFT * noise).tolist():
                self._add(self._start + (at + 2) * _BLOCK, float(shifts[at]))
            self._start += len(shifts) * _BLOCK
        return [mark for _, mark in self._found]

    def _add(self, place: int, shift: float) -> None:
        curve, at = self.curve, place - self.curve.count
        attempt = max((each for each, start in curve.attempts if start <= place), default=0)
        first, last = curve.steps[at - _BLOCK // 2], curve.steps[at + _BLOCK // 2]
        found = shift * place, MarkedSteps(attempt, first, last, is_alert=True)
        self._found = sorted([*self._found, found])[-_MOST:]
