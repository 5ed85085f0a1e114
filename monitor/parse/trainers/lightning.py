"""PyTorch Lightning's progress bar."""

from monitor.model import EventKind
from monitor.parse.trainer import Message, Trainer

LIGHTNING = Trainer(
    "lightning",
    marks=("v num",),
    messages=(Message(EventKind.FINISHED, "`trainer.fit` stopped"),),
    bar_shows_mean=True,
    library=True,
)
