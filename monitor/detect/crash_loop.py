"""Launches that die, one after another, and get no further."""

from monitor.core.snapshot import stateful

_DEATHS = 3


@stateful
class CrashLoop:
    """It is true while there is one."""

    def __init__(self) -> None:
        self.deaths = 0  #: In a row. Clear it for an end that is no death.
        self._furthest = self._step = 0
        self._first_steps: list[int] = []  # Of this attempt.

    def __bool__(self) -> bool:
        return self.deaths >= _DEATHS

    def on_step(self, step: int) -> None:
        self._step = step
        if len(self._first_steps) < 2:
            self._first_steps.append(step)
        if step > self._furthest:
            self.deaths = 0

    def on_end(self, died: bool, steps_left: bool) -> bool:
        """Gives whether it has just become a loop.

        Folds and trials begin anew, and may be cut short. So a launch that is not known to have
        `died` counts if it had resumed from a checkpoint, or stops short at the very same step.
        """
        steps, self._first_steps = self._first_steps, []
        resumed = len(steps) == 2 and steps[0] > 1.5 * (steps[1] - steps[0]) + 1
        is_same = steps_left and self._step == self._furthest
        if self.deaths and (died or resumed or is_same):
            self.deaths += 1
        else:
            self.deaths, self._furthest = 1, self._step
        return self.deaths == _DEATHS
