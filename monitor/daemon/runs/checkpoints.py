"""The checkpoint to restart from: the last that is whole, from before the trouble, and still there.

Only those that the run itself has told of count. Another in the same folder may be another job's.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from monitor.core.events import CheckpointSaved
from monitor.core.naming import is_trainer_state
from monitor.daemon.threads import in_thread
from monitor.detect.incidents.evidence import is_done

#: A file system that hangs for so long is taken to have them all.
_LOOK_SECONDS = 2


class Checkpoint(NamedTuple):
    step: int
    path: str


def whole_checkpoints(
    told: Sequence[tuple[int, CheckpointSaved]], last_step: int, folder: str
) -> list[Checkpoint]:
    """One is whole if a step followed it, or it is told of as done. `folder` is the job's."""
    whole: dict[str, int] = {}
    for step, saved in told:
        path = saved.name if "://" in saved.name else os.path.join(folder, saved.name)
        if is_trainer_state(saved.source):
            path = os.path.dirname(os.path.abspath(saved.source))
        whole.pop(path, None)  # It has been overwritten.
        if saved.name and (step < last_step or is_done(saved)):
            whole[path] = step
    return [Checkpoint(step, path) for path, step in whole.items()]


def last_before(checkpoints: Sequence[Checkpoint], step: float) -> Checkpoint | None:
    earlier, missing = [each for each in checkpoints if each.step < step], set[Checkpoint]()
    gone = (each for each in earlier if "://" not in each.path and not os.path.exists(each.path))
    in_thread(missing.update, gone).join(_LOOK_SECONDS)
    return max((each for each in earlier if each not in missing), default=None)
