"""Works out the current speed from what logs give instead: clocks and means since the start."""

import math

from monitor.core.snapshot import stateful
from monitor.parse.keys.schema import KeyMatch
from monitor.parse.steps.behaviour import Behaviour

#: All rank below every key that gives the speed itself, and in this order.
BAR_TIER, _TIME_TIER, _MEAN_TIER, _STAMP_TIER = 100, 101, 102, 103
#: A speed is taken over so long a stretch that rounding in the log changes it by 5% at most.
_RESOLUTIONS = 20
#: Durations rise this often in a row once in 720 times; a clock always does.
_RISES_OF_A_CLOCK = 5
#: What was taken for a duration is a clock if it rises twice as often, and this many times.
_CLOCK_GROWTH = 5
_REGULAR = 3
_UNIX_TIME = 1e9
_DAY = 86400.0

Speed = tuple[KeyMatch, float] | None


def _resolution(value: float, finest: float) -> float:
    """The last decimal place that values have used so far."""
    while finest > 1e-9 and abs(value / finest - round(value / finest)) > 1e-4:
        finest /= 10
    return finest


@stateful
class _Stretch:
    """Steps per second since the last time that enough had passed."""

    def __init__(self) -> None:
        self.start: tuple[int, float] | None = None

    def rate(self, step: int, seconds: float, resolution: float) -> float | None:
        if self.start is None or step < self.start[0] or seconds < self.start[1] - resolution:
            self.start = step, seconds
            return None
        steps, passed = step - self.start[0], seconds - self.start[1]
        if not steps or passed < _RESOLUTIONS * resolution:
            return None
        self.start = step, seconds
        return steps / passed


@stateful
class TimeKey:
    """A key like `time` or `elapsed`: a step's duration in one log, and a clock in the next."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.is_clock: bool | None = None
        self._behaviour = Behaviour()
        self._resolution = 1.0
        self._stretch = _Stretch()

    def restart(self) -> None:
        """A new epoch or attempt may set a clock back."""
        self._behaviour.last = self._stretch.start = None

    def read(self, step: int, value: float) -> Speed:
        if not 0 <= value < 1e15:
            return None
        if value > 1000 * _UNIX_TIME:
            value /= 1000
        self.is_clock = value > _UNIX_TIME or self._classify(value)
        if self.is_clock is False:
            return KeyMatch("step_time", self.key, _TIME_TIER), value
        self._resolution = _resolution(value % 1000, self._resolution)
        rate = self._stretch.rate(step, value, max(self._resolution, 1e-3))
        if rate is None or not self.is_clock:
            return None
        return KeyMatch("throughput", f"steps over {self.key}", _TIME_TIER, derived=True), rate

    def _classify(self, value: float) -> bool | None:
        """A clock may be set back, as after a warm-up, but only a duration falls often."""
        seen, had_climbed = self._behaviour, self._behaviour.rises >= _RISES_OF_A_CLOCK
        falls = value < (seen.last or 0.0)
        seen.add(value)
        if falls:
            return bool(self.is_clock) and had_climbed
        if self.is_clock is not None:
            return self.is_clock or seen.climbs(2 * _RISES_OF_A_CLOCK, _CLOCK_GROWTH)
        return False if seen.stays(_RISES_OF_A_CLOCK) else seen.climbs(_RISES_OF_A_CLOCK, 1) or None


@stateful
class MeanKey:
    """A speed since the start. Steps over it is the time that has passed, and that is a clock."""

    def __init__(self, key: str) -> None:
        self.key = key
        self._is_current = False
        self._passed = 0.0
        self._step: int | None = None
        self._slack = 0
        self._resolution = 1000.0
        self._stretch = _Stretch()

    def restart(self) -> None:
        self._passed, self._stretch.start = 0.0, None

    def read(self, step: int, value: float, exact: bool) -> Speed:
        """Unless `exact`, the speed was printed somewhere between `step` and the next one."""
        if not 1e-9 < value < 1e15:
            return None
        self._resolution = _resolution(value, self._resolution)
        passed = step / value
        if not exact and self._step is not None:
            self._slack = max(self._slack, step - self._step)
        self._step = step
        error = passed * max(self._resolution / value, 1e-6) + self._slack / value
        # Time never runs backwards, so a speed that says it does is no mean since the start.
        self._is_current |= passed < self._passed - 2 * error
        self._passed = passed
        if self._is_current:
            return KeyMatch("throughput", self.key, _TIME_TIER), value
        rate = self._stretch.rate(step, passed, error or math.inf)
        if rate is None:
            return None
        return KeyMatch("throughput", f"change in {self.key}", _MEAN_TIER, derived=True), rate


@stateful
class Stamps:
    """The times of day at the start of lines."""

    _CLAIM = KeyMatch("throughput", "steps over time stamps", _STAMP_TIER, derived=True)

    def __init__(self) -> None:
        self.now: float | None = None
        self._time_of_day: float | None = None
        self._resolution = 1.0
        self._stretch = _Stretch()

    def restart(self) -> None:
        self._stretch.start = None

    def read(self, step: int, time_of_day: float) -> Speed:
        if not 0 <= time_of_day <= _DAY:
            return None
        last, self._time_of_day = self._time_of_day, time_of_day
        passed = 0.0 if last is None else (time_of_day - last) % _DAY
        if passed > _DAY / 2:  # More likely, the clock was set back.
            passed, self._stretch.start = 0.0, None
        self.now = (self.now or 0.0) + passed
        self._resolution = _resolution(time_of_day % 1, self._resolution)
        # Lines are stamped when they are printed, which is a little off when steps end.
        rate = self._stretch.rate(step, self.now, max(self._resolution, 0.05))
        return None if rate is None else (self._CLAIM, rate)


@stateful
class Speedometer:
    def __init__(self) -> None:
        self.time: TimeKey | None = None
        self.mean: MeanKey | None = None
        self.stamps = Stamps()
        self._entries = 0  # Those that had the key which is followed.

    def restart(self) -> None:
        for meter in (self.time, self.mean, self.stamps):
            if meter:
                meter.restart()

    def read(
        self, step: int, names: dict[str, str], values: dict[str, float], exact: bool
    ) -> Speed:
        """The best speed that this entry gives. Of each kind, one key is followed."""
        if "time" in values:
            # A duration that was told once, as of loading the model, is not worth following.
            stray = exact and self._entries < _REGULAR
            if not self.time or (stray and self.time.key != names["time"]):
                self.time, self._entries = TimeKey(names["time"]), 0
            if self.time.key == names["time"]:
                self._entries += 1
                return self.time.read(step, values["time"])
        timed = self._entries >= _REGULAR
        if "mean_speed" in values and not timed:
            self.mean = self.mean or MeanKey(names["mean_speed"])
            if self.mean.key == names["mean_speed"]:
                return self.mean.read(step, values["mean_speed"], exact)
        if "stamp" in values and not (timed or self.mean):
            return self.stamps.read(step, values["stamp"])
        return None
