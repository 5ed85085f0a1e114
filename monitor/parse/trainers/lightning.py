"""PyTorch Lightning's progress bar."""

from monitor.model import EventKind
from monitor.parse.trainers.base import EventPattern, Trainer

LIGHTNING = Trainer(
    "lightning",
    marks=("v num",),
    messages=(EventPattern(EventKind.FINISHED, "`trainer.fit` stopped"),),
    bar_shows_mean=True,
    library=True,
)
