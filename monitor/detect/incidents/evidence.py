"""What an alert shows beside its summary: log lines, a sparkline and the last good checkpoint."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from monitor.core.events import CheckpointSaved
from monitor.core.model import Sample
from monitor.core.naming import is_trainer_state
from monitor.core.redaction import excerpt, redact
from monitor.detect.alert import Finding
from monitor.detect.series import Series

SPARK_POINTS = 40
_SAMPLE_LINES = 3
_Checkpoints = list[tuple[int, CheckpointSaved]]  # Each with its step.


def checkpoint_before(finding: Finding, known: _Checkpoints) -> tuple[int, str] | tuple[None, None]:
    """The last one before the onset. One at the onset needs sound values, and to be whole."""
    if known and finding.advice_tag == "damaged_checkpoint":
        known = _before_damaged(known, finding.lines[0])
    for step, saved in reversed(known if finding.onset_step is not None else []):
        is_at_onset = step == finding.onset_step and finding.signal is None
        if step < (finding.onset_step or 0) or (is_at_onset and is_done(saved)):
            return step, checkpoint_name(step, saved)
        if is_at_onset and step == known[0][0]:  # There is no other.
            doubt = "no step followed it, so check that it is whole"
            return step, f"{checkpoint_name(step, saved)} ({doubt})"
    return None, None


def log_lines(
    finding: Finding, series: Series | None, samples: Sequence[Sample]
) -> tuple[str, ...]:
    labels, key = (series.labels, series.traits.key) if series else ((), "")
    printed = [each for each in samples if each.text]
    showing = [each for each in printed if each.labels == labels and finding.signal in each.values]
    texts = list(dict.fromkeys(each.text for each in showing or printed))
    keep = _SAMPLE_LINES if showing and not finding.lines else 1
    return (*(excerpt(text, key) for text in texts[-keep:]), *map(excerpt, finding.lines))


def recent_values(series: Series, onset: int) -> tuple[float, ...]:
    """From well before the onset until now."""
    since = len(series.steps) - bisect_left(series.steps, onset)
    values = series.values[-max(SPARK_POINTS, 3 * since) :]
    cells = min(SPARK_POINTS, len(values))
    edges = [cell * len(values) // cells for cell in range(cells)] + [len(values)]
    return tuple(fmean(values[start:end]) for start, end in pairwise(edges))


def _before_damaged(known: _Checkpoints, line: str) -> _Checkpoints:
    """The damaged one is that which the line names, or else the last. A name may be used again."""
    named = [
        it for it in known if it[1].name and re.search(rf"{re.escape(it[1].name)}(?!\w)", line)
    ]
    step, bad = (named or known)[-1]
    return [it for it in known if it[0] < step and not (bad.name and it[1].name == bad.name)]


def is_done(saved: CheckpointSaved) -> bool:
    """Whether it is told of as whole. A `trainer_state.json` is written last."""
    return is_trainer_state(saved.source) or "saved" in saved.text.lower()


def checkpoint_name(step: int, saved: CheckpointSaved) -> str:
    name = saved.name
    return f"the one saved at step {step}" if not name or name.isdigit() else redact(name)[:300]
