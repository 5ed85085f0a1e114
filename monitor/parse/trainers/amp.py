"""fairseq and apex, whose scalers go below 1 and announce each new scale from every rank."""

from monitor.core.events import JobFinished, StepsSkipped
from monitor.parse.trainers.base import EventPattern, Trainer, fatal

FAIRSEQ = Trainer(
    "fairseq",
    signature_keys=("num updates, wps", "num updates, gnorm"),
    event_patterns=(
        EventPattern(
            StepsSkipped(),
            "overflow detected,",
            r"overflow detected, (?:ignoring gradient, )?setting (?:loss )?scale to(?: to|:)? "
            r"(?P<scale>#)",
        ),
        # The summary of an epoch has the keys of a step, but holds means over the whole epoch.
        EventPattern(None, "train", r"\| train \| |\[train\]\[INFO\] - (?:\{\"epoch|epoch # \|)"),
        EventPattern(fatal("loss_scale_floor"), "minimum loss scale reached"),
        EventPattern(fatal("nonfinite"), "gradients are nan/inf"),
        EventPattern(JobFinished(), "done training in"),
    ),
    scale_floor=1e-4,
    counts_skipped_steps=False,
)

APEX = Trainer(
    "apex",
    event_patterns=(
        EventPattern(
            StepsSkipped(),
            "skipping step,",
            r"(?:gradient overflow\.|overflow within closure!) {1,2}skipping step, "
            r"(?:loss scaler # )?reducing loss scale to (?P<scale>#)",
        ),
        EventPattern(StepsSkipped(), "gradient overflow, skipping update"),
        EventPattern(StepsSkipped(), "overflow!", r"^ *+OVERFLOW!$"),
    ),
    library=True,
)
