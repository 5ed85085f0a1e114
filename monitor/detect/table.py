"""Every built-in detector, by the kind of incident that it raises."""

from monitor.detect.blind import Blind
from monitor.detect.contract import Detector
from monitor.detect.crash import Crash
from monitor.detect.stall import Stall

DETECTORS: dict[str, type[Detector]] = {
    "crash": Crash,
    "stall": Stall,
    "blind": Blind,
}
