"""Works out the current speed from what logs give instead: clocks and means since the start."""

import math
from dataclasses import dataclass, field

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


@dataclass
class _Meter:
    """Measures the steps per second since the last time that enough had passed."""

    key: str
    place: float = 1.0  #: The last decimal place that its values have used so far.
    passed: float = 0.0  #: The latest reading of its clock, where that is worked out.
    start: tuple[int, float] | None = None  #: Of the stretch: a step, and its time.

    def restart(self) -> None:
        """A new epoch or attempt may set a clock back."""
        self.passed, self.start = 0.0, None

    def note_digits(self, value: float) -> None:
        while self.place > 1e-9 and abs(math.remainder(value / self.place, 1)) > 1e-4:
            self.place /= 10

    def measure(self, step: int, seconds: float, error: float, title: str, tier: int) -> Speed:
        if self.start is None or step < self.start[0] or seconds < self.start[1] - error:
            self.start = step, seconds
        steps, passed = step - self.start[0], seconds - self.start[1]
        if not steps or passed < _RESOLUTIONS * error:
            return None
        self.start = step, seconds
        return KeyMatch("throughput", f"{title} {self.key}", tier, derived=True), steps / passed


@stateful
@dataclass
class _TimeKey(_Meter):
    """A key like `time` or `elapsed`: a step's duration in one log, and a clock in the next."""

    is_clock: bool | None = None
    seen: Behaviour = field(default_factory=Behaviour)

    def restart(self) -> None:
        self.seen.last = self.start = None

    def read(self, step: int, value: float) -> Speed:
        if not 0 <= value < 1e15:
            return None
        value = value / 1000 if value > 1000 * _UNIX_TIME else value
        self.is_clock = value > _UNIX_TIME or self._classify(value)
        if self.is_clock is False:
            return KeyMatch("step_time", self.key, _TIME_TIER), value
        self.note_digits(value % 1000)
        speed = self.measure(step, value, max(self.place, 1e-3), "steps over", _TIME_TIER)
        return speed if self.is_clock else None

    def _classify(self, value: float) -> bool | None:
        """A clock may be set back, as after a warm-up, but only a duration falls often."""
        seen, had_climbed = self.seen, self.seen.rises >= _RISES_OF_A_CLOCK
        falls = value < (seen.last or 0.0)
        seen.add(value)
        if falls:
            return bool(self.is_clock) and had_climbed
        if self.is_clock is not None:
            return self.is_clock or seen.climbs(2 * _RISES_OF_A_CLOCK, _CLOCK_GROWTH)
        return False if seen.stays(_RISES_OF_A_CLOCK) else seen.climbs(_RISES_OF_A_CLOCK, 1) or None


@stateful
@dataclass
class _MeanKey(_Meter):
    """A speed since the start. Steps over it is the time that has passed, and that is a clock."""

    is_current: bool = False
    step: int | None = None
    slack: int = 0

    def read(self, step: int, value: float, exact: bool) -> Speed:
        """Unless `exact`, the speed was printed somewhere between `step` and the next one."""
        if not 1e-9 < value < 1e15:
            return None
        self.note_digits(value)
        if not exact and self.step is not None:
            self.slack = max(self.slack, step - self.step)
        passed = step / value
        error = passed * max(self.place / value, 1e-6) + self.slack / value
        # Time never runs backwards, so a speed that says it does is no mean since the start.
        self.is_current |= passed < self.passed - 2 * error
        self.step, self.passed = step, passed
        if self.is_current:
            return KeyMatch("throughput", self.key, _TIME_TIER), value
        return self.measure(step, passed, error or math.inf, "change in", _MEAN_TIER)


@stateful
class _Stamps(_Meter):
    """The times of day at the start of lines."""

    def read(self, step: int, time_of_day: float) -> Speed:
        if not 0 <= time_of_day <= _DAY:
            return None
        # It is taken to be on the day that brings it nearest to the one before.
        self.passed = time_of_day + _DAY * round((self.passed - time_of_day) / _DAY)
        self.note_digits(time_of_day % 1)
        # Lines are stamped when they are printed, which is a little off when steps end.
        return self.measure(step, self.passed, max(self.place, 0.05), "steps over", _STAMP_TIER)


@stateful
class Speedometer:
    def __init__(self) -> None:
        self._time: _TimeKey | None = None
        self._mean: _MeanKey | None = None
        self._stamps = _Stamps("time stamps")
        self._entries = 0  # Those that had the key of `_time`.

    def restart(self) -> None:
        for meter in filter(None, (self._time, self._mean, self._stamps)):
            meter.restart()

    def read(
        self, step: int, names: dict[str, str], values: dict[str, float], exact: bool
    ) -> Speed:
        """The best speed that this entry gives. Of each kind, one key is followed."""
        is_timed = self._entries >= _REGULAR
        if "time" in values:
            # A duration that was told once, as of loading the model, is not worth following.
            if not self._time or (exact and not is_timed and self._time.key != names["time"]):
                self._time, self._entries = _TimeKey(names["time"]), 0
            if self._time.key == names["time"]:
                self._entries += 1
                return self._time.read(step, values["time"])
        if "mean_speed" in values and not is_timed:
            self._mean = self._mean or _MeanKey(names["mean_speed"], place=1000.0)
            if self._mean.key == names["mean_speed"]:
                return self._mean.read(step, values["mean_speed"], exact)
        by_stamps = "stamp" in values and not (is_timed or self._mean)
        return self._stamps.read(step, values["stamp"]) if by_stamps else None
