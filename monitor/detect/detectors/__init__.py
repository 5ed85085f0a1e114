"""Every built-in detector, by the kind of incident that it raises."""

from monitor.detect.base import Detector
from monitor.detect.detectors.behind_siblings import BehindSiblings
from monitor.detect.detectors.blind import Blind
from monitor.detect.detectors.crash import Crash
from monitor.detect.detectors.entropy import EntropyCollapse, EntropyExplosion
from monitor.detect.detectors.kl_blowup import KlBlowup
from monitor.detect.detectors.length_cap import LengthCap
from monitor.detect.detectors.length_collapse import LengthCollapse
from monitor.detect.detectors.loss_divergence import LossDivergence
from monitor.detect.detectors.no_learning_signal import NoLearningSignal
from monitor.detect.detectors.nonfinite import Nonfinite
from monitor.detect.detectors.not_learning import NotLearning
from monitor.detect.detectors.overfitting import Overfitting
from monitor.detect.detectors.overflow_streak import OverflowStreak
from monitor.detect.detectors.policy_collapse import PolicyCollapse
from monitor.detect.detectors.repeated_error import RepeatedError
from monitor.detect.detectors.reward_collapse import RewardCollapse
from monitor.detect.detectors.spike import Spike
from monitor.detect.detectors.stall import Stall
from monitor.detect.detectors.throughput_drop import ThroughputDrop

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
    "behind_siblings": BehindSiblings,
    "length_collapse": LengthCollapse,
    "length_cap": LengthCap,
    "no_learning_signal": NoLearningSignal,
    "policy_collapse": PolicyCollapse,
    "repeated_error": RepeatedError,
    "entropy_explosion": EntropyExplosion,
    "overfitting": Overfitting,
    "not_learning": NotLearning,
}
#: The kind of every incident that a user's own rule raises.
CUSTOM = "custom"
KINDS = (*DETECTORS, CUSTOM)
