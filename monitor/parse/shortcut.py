"""A quick way for the lines that make up most of a log: the next step, and the values of a step.

A shortcut is made after the tracker has placed a line, if more lines of its shape could only go the
same way. It does what the tracker and the recorder would do, without their questions, and turns
down any line that is unusual. The contract tests hold the two ways against each other.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from monitor.model import Sample
from monitor.parse.layout import Weight
from monitor.parse.limits import KEPT_TEXT
from monitor.parse.numbers import Numbers
from monitor.parse.plan import Values
from monitor.parse.tracker import Tracker

#: Numbers that must be as they were in the line from which the shortcut was made.
_FIXED = ("rank", "epoch", "epochs", "total", "skips")
_PACE = ("time", "mean_speed", "stamp")
#: A value that is not above this, or not finite, may be a placeholder or tell of a skipped step.
_ORDINARY_ABOVE = {"loss": -1.0, "loss_scale": 0.0}
_new = tuple.__new__


class Shortcut:
    """Good until the ledger counts another turn."""

    def __init__(
        self, tracker: Tracker, source: str, part: Values, numbers: Numbers, spelled: Sequence[int]
    ) -> None:
        layout, recorder = part.layout, tracker.recorder
        places = {role: (at, scale) for role, at, scale in part.plain}
        self._turns = tracker.ledger.turns
        self._tracker, self._source, self._layout = tracker, source, layout
        fixed = [*spelled, *(places[role][0] for role in _FIXED if role in places)]
        self._fixed = [(at, numbers.token(at)) for at in fixed]
        values = numbers.values(part, False)
        self._epoch = values if "epoch" in values else None
        self._total = values.get("total") if layout.counter else None
        self._step = places["step"][0] if layout.counter else None
        floors = _ORDINARY_ABOVE | ({"loss": -inf} if layout.reinforcement else {})
        self._signals = [
            (claim.signal, *places[claim.signal], floors.get(claim.signal, -inf))
            for claim in layout.claims
        ]
        self._owners = [recorder.bindings.owners[claim.signal] for claim in layout.claims]
        stamped = recorder.wants_clock and layout.counter and part.clock is not None
        self._pace: Values | None = None
        if (layout.paced or stamped) and "step_time" not in places:
            self._pace = part._replace(plain=tuple(p for p in part.plain if p[0] in _PACE))

    def take(self, data: bytes, edges: Sequence[int], first: int, line: int, raw: bytes) -> bool:
        """Read a line, whose numbers begin at `edges[first]`. False if it must go the long way."""
        tracker = self._tracker
        ledger = tracker.ledger
        if ledger.turns != self._turns:
            return False
        for at, token in self._fixed:
            if data[edges[first + at] : edges[first + at + 1]] != token:
                return False
        kept = {}
        try:
            for signal, at, scale, floor in self._signals:
                at += first
                kept[signal] = value = float(data[edges[at] : edges[at + 1]]) * scale
                if not floor < value < inf:
                    return False
            if (place := self._step) is not None:
                step = int(data[edges[first + place] : edges[first + place + 1]])
        except ValueError:
            return False
        text = raw[:KEPT_TEXT].decode("utf-8", "replace")
        if self._epoch:
            tracker.note_epoch(self._epoch)
        if place is None:
            if not ledger.filled.isdisjoint(kept):
                return False
        elif not tracker.step_on(step):
            return False
        for owner in self._owners:
            owner.count += 1
            owner.streak = 0
        if self._pace:
            recorder, opens = tracker.recorder, place is not None
            values = Numbers(data, edges, first).values(self._pace, recorder.wants_clock)
            recorder.add_speed(self._source, True, self._layout, values, kept, opens, None)
        ledger.filled.update(kept)
        ledger.out.append(_new(Sample, (ledger.step, ledger.records, line, kept, text)))
        if self._total is not None and tracker.lead and tracker.lead.counter:
            tracker.check_total(tracker.lead.counter, self._total, line, text)
        return True


def find_shortcut(
    tracker: Tracker, source: str, part: Values, numbers: Numbers, spelled: Sequence[int]
) -> Shortcut | None:
    """For lines like one that the tracker has just placed."""
    lead, layout, recorder = tracker.lead, part.layout, tracker.recorder
    if not (lead and lead.counter and lead.source == source):
        return None
    if layout.counter:
        leads = layout.counter == lead.counter.name and layout.weight == lead.weight
        if not leads or layout.repeats or ("step", 1.0) not in [p[::2] for p in part.plain]:
            return None
    elif layout.weight >= lead.weight or layout.weight is Weight.GROUP:
        return None
    if layout.closing or not recorder.is_routine(source, layout):
        return None
    values = numbers.values(part, False)
    if any(role not in _PACE for role, _, _ in part.other) or values.get("skips"):
        return None
    if layout.counter and values.get("rank") != lead.rank:
        return None
    return Shortcut(tracker, source, part, numbers, spelled)
