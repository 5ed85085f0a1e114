"""PyTorch Lightning's progress bar."""

from monitor.core.events import JobFinished
from monitor.parse.trainers.base import EventPattern, Trainer

LIGHTNING = Trainer(
    "lightning",
    signature_keys=("v num",),
    event_patterns=(EventPattern(JobFinished(), "`trainer.fit` stopped"),),
    bar_shows_mean=True,
    library=True,
)
