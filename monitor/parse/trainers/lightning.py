"""PyTorch Lightning's progress bar."""

from monitor.events import JobFinished
from monitor.parse.trainers.base import EventPattern, Trainer

LIGHTNING = Trainer(
    "lightning",
    marks=("v num",),
    messages=(EventPattern(JobFinished(), "`trainer.fit` stopped"),),
    bar_shows_mean=True,
    library=True,
)
