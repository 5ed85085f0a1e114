"""What an alert shows beside its summary: log lines, a sparkline and the last good checkpoint."""

import re
from bisect import bisect_left
from collections import deque
from statistics import fmean

from monitor.core.events import CheckpointSaved
from monitor.core.model import Sample
from monitor.core.naming import is_trainer_state
from monitor.core.redaction import excerpt, redact
from monitor.core.snapshot import stateful
from monitor.detect.alert import Finding
from monitor.detect.series import Series

SPARK_POINTS = 40
_SAMPLE_LINES = 3
_CHECKPOINTS = 32
_Checkpoints = list[tuple[int, CheckpointSaved]]  # Each with its step.


@stateful
class Evidence:
    def __init__(self) -> None:
        self.samples: deque[Sample] = deque(maxlen=2 * _SAMPLE_LINES)
        self.checkpoints: _Checkpoints = []

    def on_checkpoint(self, event: CheckpointSaved) -> None:
        """Remember a checkpoint. Older ones are thinned, so a distant onset still finds one."""
        step = event.saved_step or event.step or 0
        self.checkpoints = [known for known in self.checkpoints if known[0] < step]
        self.checkpoints.append((step, event))
        if len(self.checkpoints) > _CHECKPOINTS:
            del self.checkpoints[1 : _CHECKPOINTS // 2 : 2]

    @property
    def last_checkpoint(self) -> str | None:
        return _shown(*self.checkpoints[-1]) if self.checkpoints else None

    def checkpoint(self, finding: Finding) -> tuple[int, str] | tuple[None, None]:
        """The last one before the onset. One at the onset needs sound values, and to be whole."""
        known = self.checkpoints if finding.onset_step is not None else []
        if known and finding.advice_tag == "damaged_checkpoint":
            known = _before_damaged(known, finding.lines[0])
        for step, saved in reversed(known):
            is_at_onset = step == finding.onset_step and finding.signal is None
            if step < (finding.onset_step or 0) or (is_at_onset and is_done(saved)):
                return step, _shown(step, saved)
            if is_at_onset and step == known[0][0]:  # There is no other.
                doubt = "no step followed it, so check that it is whole"
                return step, f"{_shown(step, saved)} ({doubt})"
        return None, None

    def lines(self, finding: Finding, series: Series | None) -> tuple[str, ...]:
        texts = [sample.text for sample in self.samples if sample.text]
        own_labels = (s for s in self.samples if s.labels == (series.labels if series else ()))
        showing = [s.text for s in own_labels if s.text and finding.signal in s.values]
        keep = _SAMPLE_LINES if showing and not finding.lines else 1
        key = series.traits.key if series else ""
        own = [excerpt(text, key) for text in list(dict.fromkeys(showing or texts))[-keep:]]
        return (*own, *map(excerpt, finding.lines))

    def recent(self, finding: Finding, series: Series | None) -> tuple[float, ...]:
        """The signal from well before the onset until now."""
        values: tuple[float, ...] = ()
        if series:
            since = len(series.steps) - bisect_left(series.steps, finding.onset_step or 0)
            values = tuple(series.values[-max(SPARK_POINTS, 3 * since) :])
        cells = min(SPARK_POINTS, len(values))
        edges = [cell * len(values) // cells for cell in range(cells)] + [len(values)]
        return tuple(fmean(values[edges[at] : edges[at + 1]]) for at in range(cells))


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


def _shown(step: int, saved: CheckpointSaved) -> str:
    name = saved.name
    return f"the one saved at step {step}" if not name or name.isdigit() else redact(name)[:300]
