"""Launches that die, one after another, and get no further."""

from monitor.core.snapshot import stateful
from monitor.detect.causes import unnumbered

_DEATHS = 3


@stateful
class CrashLoop:
    """It is true after three such launches, whatever they died of."""

    def __init__(self) -> None:
        self.deaths = 0  #: In a row. Clear it for an end that is no death.
        self.step = self._furthest = 0
        self._first_steps: list[int] = []  # Of this attempt.
        self._cause, self._died_at, self._alike = "", 0, 0  # Of the launch before this one.

    def __bool__(self) -> bool:
        return self.deaths >= _DEATHS

    def on_step(self, step: int) -> None:
        self.step = step
        if len(self._first_steps) < 2:
            self._first_steps.append(step)
        if step > self._furthest:
            self.deaths = 0

    def alike(self, cause: str) -> int:
        """How many launches in a row have died of this with no progress, with the present one."""
        is_same = unnumbered(cause) == self._cause and self.step <= self._died_at
        return self._alike + 1 if is_same else 1

    def remember(self, cause: str) -> None:
        """Another launch follows this one, which died of `cause`, if that is not empty."""
        self._cause, self._died_at, self._alike = unnumbered(cause), self.step, self.alike(cause)

    def on_end(self, died: bool, steps_left: bool) -> bool:
        """Gives whether it has just become a loop.

        Folds and trials begin anew, and may be cut short. So a launch that is not known to have
        `died` counts if it had resumed from a checkpoint, or stops short at the very same step.
        """
        steps, self._first_steps = self._first_steps, []
        resumed = len(steps) == 2 and steps[0] > 1.5 * (steps[1] - steps[0]) + 1
        is_same = steps_left and self.step == self._furthest
        if self.deaths and (died or resumed or is_same):
            self.deaths += 1
        else:
            self.deaths, self._furthest = 1, self.step
        return self.deaths == _DEATHS
