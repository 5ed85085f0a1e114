"""Every built-in detector, by the kind of incident that it raises."""

from monitor.detect.blind import Blind
from monitor.detect.contract import Detector
from monitor.detect.crash import Crash
from monitor.detect.entropy_collapse import EntropyCollapse
from monitor.detect.kl_blowup import KlBlowup
from monitor.detect.loss_divergence import LossDivergence
from monitor.detect.nonfinite import Nonfinite
from monitor.detect.overflow_streak import OverflowStreak
from monitor.detect.reward_collapse import RewardCollapse
from monitor.detect.spike import Spike
from monitor.detect.stall import Stall
from monitor.detect.throughput_drop import ThroughputDrop

DETECTORS: dict[str, type[Detector]] = {
    "overflow_streak": OverflowStreak,
    "kl_blowup": KlBlowup,
    "reward_collapse": RewardCollapse,
    "throughput_drop": ThroughputDrop,
    "nonfinite": Nonfinite,
    "loss_divergence": LossDivergence,
    "crash": Crash,
    "stall": Stall,
    "blind": Blind,
    "spike": Spike,
    "entropy_collapse": EntropyCollapse,
}
