"""fairseq and apex, whose scalers go below 1 and announce each new scale from every rank."""

from monitor.model import EventKind
from monitor.parse.trainers.base import EventPattern, Trainer

FAIRSEQ = Trainer(
    "fairseq",
    marks=("num updates, wps", "num updates, gnorm"),
    messages=(
        EventPattern(
            EventKind.SKIP,
            "overflow detected,",
            r"overflow detected, (?:ignoring gradient, )?setting (?:loss )?scale to(?: to|:)? "
            r"(?P<scale>#)",
        ),
        # The summary of an epoch has the keys of a step, but holds means over the whole epoch.
        EventPattern(None, "train", r"\| train \| |\[train\]\[INFO\] - (?:\{\"epoch|epoch # \|)"),
        EventPattern(EventKind.FATAL, "minimum loss scale reached", detail="loss_scale_floor"),
        EventPattern(EventKind.FATAL, "gradients are nan/inf", detail="nonfinite"),
        EventPattern(EventKind.FINISHED, "done training in"),
    ),
    scale_floor=1e-4,
    counts_skipped_steps=False,
)

APEX = Trainer(
    "apex",
    messages=(
        EventPattern(
            EventKind.SKIP,
            "skipping step,",
            r"(?:gradient overflow\.|overflow within closure!) {1,2}skipping step, "
            r"(?:loss scaler # )?reducing loss scale to (?P<scale>#)",
        ),
        EventPattern(EventKind.SKIP, "gradient overflow, skipping update"),
        EventPattern(EventKind.SKIP, "overflow!", r"^ *+OVERFLOW!$"),
    ),
    library=True,
)
