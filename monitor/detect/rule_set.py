"""The detectors at work on one run, and which of them hears what."""

from monitor.detect import custom
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.detectors import DETECTORS
from monitor.snapshot import stateful


@stateful
class RuleInstance:
    """One detector, judging for one rule."""

    __slots__ = ("detector", "firing", "name", "rule", "signals", "steps")

    def __init__(self, rule: str, signals: tuple[str, ...], detector: Detector, how: str) -> None:
        self.rule = rule
        self.signals = signals
        self.detector = detector
        self.name = f"{rule} {how} {signals}"  #: A reload keeps the seats whose names stay.
        self.firing = False
        self.steps = self.hears("on_step")

    def hears(self, hook: str) -> bool:
        return getattr(type(self.detector), hook) is not getattr(Detector, hook)


def seats_for(settings: dict[str, DetectorConfig]) -> list[RuleInstance]:
    """Fresh detectors for the rules that are on."""
    seats = []
    for rule, keys in settings.items():
        if not keys.enabled:
            continue
        if isinstance(keys, custom.CustomConfig):
            seats.append(
                RuleInstance(rule, (keys.source,), custom.build(keys), keys.detector or "")
            )
        elif (detector := DETECTORS[rule]).per_signal:
            seats += [RuleInstance(rule, (signal,), detector(), "") for signal in detector.signals]
        else:
            seats.append(RuleInstance(rule, detector.signals, detector(), ""))
    return seats


@stateful
class RuleSet:
    """Seats every rule afresh, but for those of `kept` that still apply."""

    def __init__(self, settings: dict[str, DetectorConfig], kept: list[RuleInstance]) -> None:
        known = {seat.name: seat for seat in kept}
        self.seats = [known.get(seat.name, seat) for seat in seats_for(settings)]
        self.on_step = [seat for seat in self.seats if seat.steps]
        self.on_event = [seat for seat in self.seats if seat.hears("on_event")]
        self.on_signal: dict[str, list[RuleInstance]] = {}
        for seat in self.seats:
            for signal in seat.signals:
                self.on_signal.setdefault(signal, []).append(seat)

    def firing(self, rule: str) -> bool:
        return any(seat.firing and seat.rule == rule for seat in self.seats)
