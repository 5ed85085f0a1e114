"""What a look at a live job's processes and GPUs has shown."""

from dataclasses import dataclass

from monitor.core.formatting import some
from monitor.core.snapshot import stateful

#: So many groups are named in a summary, and listed in a message with so many frames.
_IN_SUMMARY, _IN_MESSAGE, _FRAMES = 2, 4, 6


@stateful
@dataclass(frozen=True, slots=True, kw_only=True)
class StackGroup:
    """Processes that have the same stack."""

    ranks: tuple[int, ...]  #: Of workers, their parents'. Empty where the job numbers none.
    frames: tuple[str, ...]  #: As `load_batch (ddp.py:11)`; innermost first.
    who: str  #: As in "ranks 0 and 2".
    doing: str  #: As in "wait in backward".
    state: str  #: `computing`, `sleeping`, `stuck in I/O` or `paused`.
    processes: tuple[str, ...]  #: As `HOST:PID`.

    @property
    def heading(self) -> str:
        return _sentence(f"{self.who}, {self.state} ({some(self.processes, 2)})")


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    stacks: tuple[StackGroup, ...] = ()  #: The one that holds up the others is first.
    gpus: tuple[str, ...] = ()
    gpu_count: int = 0  #: Of those that the job has a process on.
    problems: tuple[str, ...] = ()  #: Which stacks could not be taken, and why.

    @property
    def place(self) -> str:
        """Where the job hangs, in one sentence."""
        return _sentence("; ".join(f"{it.who} {it.doing}" for it in self.stacks[:_IN_SUMMARY]))

    @property
    def lines(self) -> tuple[str, ...]:
        """For a message."""
        shown = self.stacks[:_IN_MESSAGE]
        stacks = (f"{group.heading}: {' ← '.join(group.frames[:_FRAMES])}" for group in shown)
        return (*stacks, *self.problems, *self.gpus)


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
