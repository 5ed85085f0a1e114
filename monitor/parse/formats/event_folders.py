"""What the name of a folder of TensorBoard event files says about the values in it."""

import re
from typing import NamedTuple

TRAINING = re.compile(r"train(?:ing)?", re.IGNORECASE)
#: Not `test` or `dev`, which are as often the name of an experiment.
VALIDATION = re.compile(r"val|valid|validation|eval|evaluation", re.IGNORECASE)
_TIME_NAMED = re.compile(r"(?:^|/)\d{10}\.\d+$")


class CurveFolder(NamedTuple):
    name: str
    depth: int  #: How far below its run's folder it lies.


def curve(folder: str, tag: str) -> CurveFolder | None:
    """`add_scalars("loss", {"val": ...})` writes to `loss_val`, or in tensorboardX `loss/val`."""
    parent, _, name = folder.rpartition("/")
    if name.startswith(prefix := tag.replace("/", "_") + "_"):
        return CurveFolder(name.removeprefix(prefix), 1)
    if tag and f"/{parent}".endswith(f"/{tag}"):
        return CurveFolder(name, tag.count("/") + 2)
    return None


def holds_hparams(folder: str, data: bytes) -> bool:
    """`add_hparams` writes a run's final figures to a folder that is named by the time."""
    return b"_hparams_/" in data and bool(_TIME_NAMED.search(folder))
