"""What the forecaster tells the detectors."""

from typing import NamedTuple

from monitor.model import Severity


class Omen(NamedTuple):
    """A sign that an incident is on its way or, when it no longer `holds`, that it was not."""

    kind: str
    signal: str
    holds: bool
    severity: Severity
    onset_step: int
    before: float
    after: float
    summary: str
    #: Where the signal is heading. The omen counts only if that is past the detector's limit.
    #: None for a precursor, which is about another signal than the detector's.
    level: float | None = None
