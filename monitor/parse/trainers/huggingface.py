"""The Hugging Face Trainer, 4 and 5, and TRL's trainers, which log through it."""

from monitor.core.events import JobFinished, StepsSkipped
from monitor.parse.trainers.base import EventPattern, Trainer

TRANSFORMERS = Trainer(
    "transformers",
    signature_keys=(
        "loss, learning rate, epoch",
        "loss, grad norm, epoch",
        "current steps, total steps",
    ),
    keys={"throughput": None},  # LLaMA-Factory's mean since the start, or 0.
    event_patterns=(
        EventPattern(JobFinished(), "training completed. do not forget"),
        EventPattern(JobFinished(), "***** train metrics *****"),
    ),
    closing="train loss, train runtime",
    in_dicts=True,
    library=True,
)

TRL = Trainer(
    "trl",
    signature_keys=(
        "reward, reward std, epoch",
        "objective kl, objective scores",
        "rewards chosen, rewards rejected, epoch",
    ),
    keys={"episode": None},  # PPO counts samples in it.
    event_patterns=(
        EventPattern(None, "kl divergence is starting to become negative"),
        EventPattern(StepsSkipped(), "skipping batch", r"exceeds threshold #\. skipping batch"),
    ),
)
