"""A bare number before a line, as in `3:`, `[3]` or `(3/4)`, is a rank or else the step."""

from monitor.snapshot import stateful

#: Ranks print in no order, or begin again, before a number has risen so often.
_RISES = 8
#: Ranks are not this far apart, at an even spacing.
_WIDE = 5


@stateful
class Labels:
    """Tells which, for lines that have no step of their own. A rank comes again; a step rises."""

    def __init__(self) -> None:
        self._role: str | None = None
        self._last: float | None = None
        self._gap = 0.0
        self._rises = 0

    def role(self, label: float) -> str | None:
        """`rank` or `step`, or None while it could be either."""
        last, self._last = self._last, label
        if self._role is None and last is not None:
            gap = label - last
            self._rises += 1
            if gap <= 0:
                self._role = "rank"
            elif self._rises > _RISES or gap == self._gap >= _WIDE:
                self._role = "step"
            self._gap = gap
        return self._role
