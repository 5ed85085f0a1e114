"""The signs of a job's end, and the one table that says what they add up to."""

from dataclasses import dataclass
from typing import NamedTuple

from monitor.core.events import BY_USER, StopReason, TrackerEnded
from monitor.core.model import Severity, Status
from monitor.core.snapshot import stateful


@stateful
class Ending(NamedTuple):
    """A `crashed` job gets a `crash`, and any other a `stall`, if there is a severity."""

    status: Status
    how: str | None  #: The evidence.
    severity: Severity | None


@stateful
@dataclass
class Signs:
    """All but errors that has been said of the end, since the job's last step or launch."""

    closing: str = ""  #: Why its log says that the training is over.
    done: bool = False  #: That is sure, and came before any error.
    went_on: bool = False  #: An evaluation, a checkpoint or a closing line followed its errors.
    exited_well: bool = False
    gone: bool = False  #: It was seen to go.
    tracker: TrackerEnded | None = None
    stop: StopReason | None = None
    stopped_at: float = 0.0

    def ending(
        self, *, failed: bool, fatal: bool, alive: bool, steps_left: bool, trials_left: bool
    ) -> Ending:
        """The first row that applies. `failed` is for any error that no step has followed."""
        # Two of these show that a job got over an error, though it logged no further step.
        failed &= fatal or steps_left or self.done + self.exited_well + self.went_on < 2
        is_over = self.exited_well or (self.closing and not trials_left)
        tracker = self.tracker and self.tracker.status
        rows = (
            # It has failed.
            (failed and (fatal or not self.done), "crashed", "an error", "critical"),
            # It lives.
            (alive, "running", None, "warning" if is_over else "critical"),
            # Its user stopped it, or something else did.
            (self.stop in BY_USER, "stopped", self.stop, None),
            (self.stop, "stopped", self.stop, "warning"),
            # The final save may have failed.
            (failed, "crashed", "an error", "warning"),
            # Its exit status, its tracker or its log says how it ended.
            (self.exited_well, "finished", "exit status 0", None),
            (tracker == "interrupted", "stopped", "interrupted", None),
            (tracker == "failed" and self.done, "crashed", "its tracker's status", "warning"),
            (tracker == "failed", "crashed", "its tracker's status", "critical"),
            (self.closing, "finished", self.closing, None),
            (tracker, "finished", "its tracker's status", None),
            # Steps are left.
            (steps_left and self.gone, "crashed", "the process is gone", "critical"),
            (steps_left, "running", None, "critical"),
            # Nothing says how.
            (self.gone, "ended", "the process is gone", "warning"),
            (True, "running", None, "warning"),
        )
        return next(Ending._make(row[1:]) for row in rows if row[0])
