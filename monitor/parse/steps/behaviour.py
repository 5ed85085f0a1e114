"""What a column's values have done, which says more of it than its name.

A clock climbs, a duration falls again, and a setting only repeats.
"""

from monitor.core.snapshot import stateful


@stateful
class Behaviour:
    __slots__ = ("base", "has_fallen", "last", "repeats", "rises")

    def __init__(self) -> None:
        self.last: float | None = None  #: Set it to None where the next value may begin anew.
        self.base = 0.0  #: The value before its latest rises.
        self.rises = 0  #: Since it last fell.
        self.repeats = 0  #: Of values other than zero, which is what no measurement reads.
        self.has_fallen = False

    def add(self, value: float) -> None:
        last, self.last = self.last, value
        if last is not None:
            self.rises += value > last
            self.repeats += value == last != 0
            if not value >= last:
                self.rises, self.has_fallen = 0, True
        if not self.rises:
            self.base = value

    def climbs(self, rises: int, growth: float) -> bool:
        """Whether it has risen so often with no fall between, to so many times its `base`."""
        return self.rises >= rises and (self.last or 0.0) >= growth * self.base

    def stays(self, repeats: int) -> bool:
        """Whether it has had only one value, and has repeated that so often."""
        return self.repeats >= repeats and not (self.rises or self.has_fallen)
