"""A detector of a curve that has fallen from the best level that it kept up: its *drawdown*."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from statistics import median
from typing import Any, ClassVar

from monitor.core.formatting import number
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Finding, Verdict
from monitor.detect.base import Detector, change_of, next_multiple
from monitor.detect.decline.escalation import has_lasted, second_signal
from monitor.detect.decline.synopsis import Synopsis
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, KEPT_VALUES, Series
from monitor.detect.stats import decline_length, streak, streak_chance, successive_noise, t_quantile

#: Noisy values are also judged so many at a time.
_WINDOWS = (12, 40)
#: Noise is read from so many values, between those that lie up to `_LAG` apart.
NOISE_SPAN, _LAG = 64, 4
#: A slow fall shows in so many stretches of the synopsis, and needs this many values in all.
LATEST, _SLOW_FROM = 3, 48
#: It is this many times the *wander*, which is the noise of those stretches.
_WANDER = 3
#: The synopsis is read seldom, so a streak in it is rare at this chance.
_RARE = 1e-3
#: A fall of which this share has been made good is on its way back.
_REVERSING = 0.25


class Drawdown(Detector, ABC):
    """Levels are compared as *scores*, of which higher is better: by default, the logarithm.

    A fall counts if it is `_least` or more, and either sudden and far beyond the noise, or slow
    and far beyond the wander. It is a warning until it has earned more.
    """

    may_recur = True
    skip: ClassVar[int] = 0  #: Values at the start that say nothing.
    sign = -1  #: 1 where higher values are better.
    noise_multiple = 3.5  #: A sudden fall is so many times the noise of one value.

    best = 0.0
    start = origin = HUGE  #: The worst level before the best, and the worst that that ever was.
    noise = 0.0  #: It is read only when a value is far from the best level.
    opened_at = well_at = 0  #: Counts: at the warning, and then whenever it was back.
    longest = 0  #: Values in the longest fall that it has come back from.

    def __init__(self) -> None:
        self.synopsis = Synopsis()

    def on_value(self, config: Any, run: RunState, alert: AlertState, series: Series) -> Verdict:
        count, synopsis = series.count, self.synopsis
        if is_read := count >= synopsis.due and count > self.skip:
            synopsis.add(self._level(series.values[-synopsis.fresh :]), series)
        if alert.finding and alert.finding.severity != "info":
            every = 4 if count - self.opened_at < KEPT_VALUES else _WINDOWS[0]
            self.sleep(min(synopsis.due, next_multiple(count, every)))
            return None if count % every else self._follow(run, series, alert.finding)
        if not (kept := synopsis.kept):
            return None
        if is_read:
            self.best, self.noise = max(kept), 0.0
            self.start = min(kept[: kept.index(self.best) + 1])
            self.origin = min(self.origin, self.start)
        least, drop = self._least(config, series), self.best - self._score(series.values[-1])
        if drop > least and not self.noise:
            bad = streak(series.values[-_WINDOWS[0] :], *self._band(least / 2))
            self.noise = self._noise(series, bad or 1)
        edge = max(least, self.noise_multiple * self.noise)
        self.sleep(synopsis.due, *self._band(edge))
        level = self._sudden(config, run, series, least, edge) if drop > edge else None
        if level is None and is_read:
            level = self._slow(config, run, series)
        if level is None or not self.armed(config, run, series):
            return None
        return self._opened(config, run, series, level)

    def armed(self, config: Any, run: RunState, series: Series | None) -> bool:
        return bool(self.synopsis.kept)

    @abstractmethod
    def _least(self, config: Any, series: Series, slow: bool = False) -> float:
        """The smallest fall that is an alert."""

    @abstractmethod
    def _waits(self, config: Any, run: RunState, series: Series) -> tuple[int, int]:
        """The values that show a sudden fall: the fewest, and those for one of the least size."""

    def _is_total(self, series: Series, level: float) -> bool:
        """Whether nothing is left of what the run had learned."""
        return False

    def _score(self, value: float) -> float:
        """Zero and less have no logarithm, and say nothing."""
        return self.sign * math.log(value) if value > 0 else self.best

    def _value(self, score: float) -> float:
        return math.exp(min(self.sign * score, 700))

    def _level(self, values: Sequence[float]) -> float:
        return self._score(median(values))

    def _scores(self, series: Series, count: int = 2 * KEPT_VALUES) -> list[float]:
        return list(map(self._score, series.values[-min(count, series.count - self.skip) :]))

    def _noise(self, series: Series, without: int) -> float:
        """The standard deviation of one score, from the differences between near ones."""
        scores = self._scores(series)[:-without]
        return successive_noise(scores, min(_LAG * len(scores) // NOISE_SPAN, _LAG) or 1)

    def _band(self, drop: float) -> tuple[float, float]:
        """The values that fall short of the best level by no more than `drop`."""
        edge = self._value(self.best - drop)
        return (edge, HUGE) if self.sign > 0 else (-HUGE, edge)

    def _quarters(self, series: Series, window: int) -> list[float]:
        """The levels of the quarters of the last values, or of each if they are few."""
        values, size = series.values[-window:], window // 4 or 1
        return [self._level(values[at : at + size]) for at in range(0, len(values), size)]

    def _errors(self, config: Any, series: Series, window: int) -> float:
        """Welch's test: how many times the noise so many values fall at the `false_alarm_rate`."""
        error = math.sqrt(1 / window + 1 / (self.synopsis.span * self.synopsis.width))
        return error * t_quantile(config.false_alarm_rate, 2 * min(series.count, NOISE_SPAN))

    def _sudden(
        self, config: Any, run: RunState, series: Series, least: float, edge: float
    ) -> float | None:
        """The level of the last values, if they are bad throughout and not on their way back.

        A larger fall needs fewer of them, but so few must also be rare by the run's own record.
        """
        if (bad := streak(series.values, *self._band(edge / 2))) < 2:
            return None
        fewest, usual = self._waits(config, run, series)
        for window in (min(bad, usual), *(each for each in _WINDOWS if each > usual)):
            if not fewest <= window <= series.count - self.skip - 2:
                continue
            levels = self._quarters(series, window)
            drop, top = self.best - median(levels), max(levels)
            needed = least if window >= usual else 1.5 * least * (usual / window) ** 2
            is_large = drop > needed and self.best - top > drop / 2
            if not is_large or levels[-1] - levels[0] > _REVERSING * drop:
                continue
            noise = self._noise(series, min(window, usual))
            if drop > noise * max(self.noise_multiple, self._errors(config, series, window)) and (
                window > usual
                or streak_chance(self._scores(series), top + drop / 4) < config.false_alarm_rate
            ):
                return self.best - drop
        return None

    def _slow(self, config: Any, run: RunState, series: Series) -> float | None:
        """The latest level of the synopsis, if the run had clearly gained, and has lost that."""
        levels, window = self.synopsis.levels, LATEST * self.synopsis.width
        level, least = max(levels[-LATEST:]), self._least(config, series, slow=True)
        if self.best - level <= least or series.count < _SLOW_FROM:
            return None
        level = max(level, self._level(series.values[-window:]))
        noise = self._noise(series, 1)
        wander = _WANDER * successive_noise(levels)
        least = max(least, wander, noise * self._errors(config, series, window))
        is_rare = streak_chance(levels, (level + self.best) / 2) < _RARE
        has_gained = self.best - self.start > wander
        return level if is_rare and has_gained and self.best - level > least else None

    def _opened(self, config: Any, run: RunState, series: Series, level: float) -> Finding:
        """The onset is looked for in the latest values, and in the synopsis if it lies far back."""
        scores, synopsis = self._scores(series), self.synopsis
        length = decline_length(scores, self.best, level)
        onset = series.step_back(length)
        is_older = 2 * length > len(scores) or 2 * median(scores[: _WINDOWS[1]]) < self.best + level
        if is_older and series.count > len(series.values):
            stretches = decline_length([*synopsis.levels, *synopsis.parts, level], self.best, level)
            onset = min(onset, [*synopsis.steps, *synopsis.part_steps, onset][-stretches])
        self.opened_at = self.well_at = series.count
        finding = change_of(series, "warning", self._value(self.best), self._value(level), onset)
        finding = finding._replace(threshold=min(self._least(config, series), self.best - level))
        return self._earned(run, series, finding, level) or finding

    def _follow(self, run: RunState, series: Series, finding: Finding) -> Verdict:
        """It is back when it is over halfway up, and in no quarter of a window down again."""
        values = series.count - self.opened_at
        window = 4 * min(max(self.synopsis.width, 4), _WINDOWS[0])
        drops = [self.best - level for level in self._quarters(series, window)]
        if values >= window and max(2 * median(drops), *drops) < finding.threshold:
            self.longest, self.well_at = (
                max(self.longest, series.count - self.well_at),
                series.count,
            )
            return HEALTHY
        level = self._level(series.values[-min(values + 2, window // 2) :])
        if finding.severity == "critical" or self.best - level < finding.threshold:
            return RELAPSE
        summary = f"{finding.summary}, and is now {number(self._value(level))}"
        return self._earned(run, series, finding._replace(summary=summary), level) or RELAPSE

    def _earned(
        self, run: RunState, series: Series, finding: Finding, level: float
    ) -> Finding | None:
        """The finding as a critical one, if it is confirmed, is total or has lasted."""
        witness, values = second_signal(run, finding.onset_step or 0), series.count - self.well_at
        if (
            witness
            or self._is_total(series, level)
            or has_lasted(run, series, values, self.longest)
        ):
            return finding._replace(severity="critical", summary=finding.summary + witness)
        return None
