"""What the forecaster tells the detectors."""

from typing import NamedTuple

from monitor.detect.alert import Finding


class Prediction(NamedTuple):
    """A sign that an incident is on its way or, without a `finding`, that it was not."""

    kind: str
    signal: str
    finding: Finding | None
