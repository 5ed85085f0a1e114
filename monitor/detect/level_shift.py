"""Tells when a series has lastingly moved from the best level that it has kept up."""

import math
from statistics import median

from monitor.core.snapshot import stateful
from monitor.detect.alert import RELAPSE, Healthy, Verdict
from monitor.detect.run_state import RecentValues

#: A run has a reference level after this many values.
_YOUNG = 3
#: The most evidence in one value, so that a single outlier is no shift.
_MOST_EVIDENCE = 2.0
#: Evidence that is needed for each unit of (noise / gap)². By Wald's bound for a CUSUM, noise
#: alone gets there about once in a million values.
_NOISE_EVIDENCE = math.log(1e6) / 2
#: Of the evidence for a shift that is passing, no more than this is kept.
_MOST_KEPT = 16.0
#: The usual level and the noise are means over about this many values.
_MEMORY = 32
#: A value within this share of the gap from the usual level has not begun to move.
_UNMOVED = 0.03


@stateful
class LevelShift:
    """A one-sided CUSUM against the lowest median of `block` values.

    It works on *levels*: values on a scale of the caller's choice, on which higher is worse.
    The *gap* runs from the reference level to the limit. A level at the limit is one unit of
    evidence and a worse one is more; a level short of it takes evidence away.
    """

    def __init__(self, block: int = 8) -> None:
        self.reference = math.inf  #: It never follows the series up.
        self.renewed = False  #: The latest level set the reference.
        self.evidence = 0.0
        self.held = 0  #: Values since there was no evidence.
        self.onset: int | None = None  #: The first step after the last usual value.
        self._block, self._levels = block, list[float]()
        self._sound = 0  # Values that were less than halfway to the limit, up to `_MEMORY`.
        self._usual = self._previous = self._noise = self._score = 0.0
        self._young = True

    @property
    def ready(self) -> bool:
        return self.reference < math.inf

    def update(self, step: int, level: float, limit: float, for_steps: int) -> bool:
        """Whether the series has shifted: it takes `for_steps` levels at the limit, or more in
        a noisy series. `limit` may be anything until the reference is `ready`.
        """
        gap = limit - self.reference if self.ready else math.inf
        self._score = score = (level - self.reference) / gap if 0 < gap < math.inf else 0.0
        if score >= 1:
            self.evidence += min(score, _MOST_EVIDENCE)
        elif self.evidence:
            self.evidence = max(min(self.evidence, _MOST_KEPT) + max(score, 0.0) - 2, 0.0)
        self.held = self.held + 1 if self.evidence else 0
        if not self.evidence and level <= self._usual + _UNMOVED * gap:
            self.onset = None
        elif self.onset is None:
            self.onset = step
        self._learn(level, score)
        if score < 1:
            return False
        noise = min(self._noise / gap, 1.0)
        return self.evidence >= for_steps + _NOISE_EVIDENCE * noise * noise

    def recovery(self, needed: int = 8) -> Verdict:
        """For an open alert: it ends when so many levels in a row are over halfway back."""
        return Healthy(needed) if self._score < 0.5 else RELAPSE

    def recent(self, series: RecentValues) -> float:
        """The series' value since it shifted."""
        return median(series.values[-min(max(self.held, 1), self._block) :])

    def _learn(self, level: float, score: float) -> None:
        if score < 0.5:
            # Noise comes back and a shift does not, so a change counts only if it ends sound.
            if self._sound:
                self._noise += (abs(level - self._previous) - self._noise) / self._sound
            if self._sound < _MEMORY:
                self._sound += 1
            self._usual += (level - self._usual) / self._sound
        self._previous, self.renewed = level, False
        levels = self._levels
        levels.append(level)
        if len(levels) == self._block:
            # The first full block is a better reference than three values, unless it is bad.
            middle, provisional = median(levels), self._young and score < 0.5
            if middle < self.reference or provisional:
                self.reference, self.renewed = middle, True
            self._young = False
            levels.clear()
        elif len(levels) == _YOUNG and not self.ready:
            self.reference, self.renewed = median(levels), True


def log_level(value: float) -> float:
    """The scale of a series that moves by factors. Zero and less are as low as it goes."""
    return math.log(max(value, 1e-12))
