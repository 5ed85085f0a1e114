"""What a file's path says about its place in a job. Nothing here touches a file."""

import os
import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from monitor.core.naming import is_trainer_state, without_suffix

#: Words that say what a file or folder holds, and not whose it is.
_PLAIN_WORDS = """
    all artifacts board checkpoint checkpoints ckpt ckpts console csv curve curves data dir dirs e
    epoch epochs err error errors eval evaluation event events history info job json jsonl learning
    lightning log logdir logger logging logs loss losses main metric metrics mlflow mlruns model
    models monitor nohup o out output outputs progress rank ranks result results run runs save saved
    scalars screenlog slurm state stats stderr stdout step steps summaries summary tb tblogs
    tensorboard test tf tfevents train trainer training txt val valid validation version vis wandb
    work workdir workerlog
"""
_PLAIN = frozenset(_PLAIN_WORDS.split())
_WORD = re.compile(r"[a-z]+")
_DIGITS = re.compile(r"\d+")
_TABLE = re.compile(r"\.(?:csv|tsv|json|jsonl|ndjson)(?:\.gz)?$", re.IGNORECASE)
_LOG = re.compile(r"(?<![a-z])(?:logs?|(?:std)?(?:out|err)|output|console)(?![a-z])|\.[oe]\d+$")
_LOG_FOLDER = re.compile(r"(?:(?:slurm|sbatch|job|console)[-_]?)?(?:logs?|out)|slurm|sbatch")
_STREAM = re.compile(r"(?<![a-z])(?:std)?(?:out(?:put)?|err(?:ors?)?)(?![a-z])|(?<=\.)[oe](?=\d+$)")
_RANK = re.compile(
    r"/attempt_\d+/(\d+)(?=/std(?:out|err)\.log$)"  # torchrun's --log-dir
    r"|(?:device\d+_)?(?<![a-z])(?<!lora[-_])(?:rank|workerlog)[-_.]?(\d+)"
    r"|(?<=/)(\d+)(?=\.monitor\.csv$)"  # One for each of Stable-Baselines3's environments.
    r"|(?<=\d_)(\d+)(?=_log\.(?:out|err)$)"  # submitit's JOB_TASK_log.out
    r"|(?<![a-z])(?:node|gpu)[-_.]?(?P<place>\d+)(?=[^/]*$)"
)
_SPLITS = ("test", "testing", "eval", "evaluation", "val", "valid", "validation")
#: The likelier a name is to be that of the console log, the earlier.
_CONSOLE_WORDS = ("slurm", "nohup", "console", "stdout", "out", "output", "train")


class PartKind(IntEnum):
    """A run is named after its part of the earliest kind."""

    LOG = 0
    TRACKER = 1
    RANK = 2
    CHECKPOINTS = 3
    EVENTS = 4
    TABLE = 5
    TEXT = 6  #: Text that is not named as a log. It is one if it has steps.


_NAMED_BY_LIBRARY = (PartKind.TRACKER, PartKind.CHECKPOINTS, PartKind.EVENTS)


@dataclass
class Part:
    """Files that are one run by their name alone, such as those of a TensorBoard folder."""

    name: str  #: That run's name.
    path: str  #: Of its first file. Absolute, as are `folder` and `root`.
    kind: PartKind
    folder: str  #: Where it lies. For a tracker's run, where its store does.
    root: str  #: The fixed part of the PATH that found it.

    def __post_init__(self) -> None:
        kind, file = self.kind, os.path.basename(self.path)
        self.words = _WORD.findall(file.lower())
        self.names_errors = not {"e", "err", "error", "errors", "stderr"}.isdisjoint(self.words)
        #: Empty where the file's name is not the user's choice.
        self.stem = "" if kind in _NAMED_BY_LIBRARY else without_suffix(file)
        is_generic = is_plain(self.stem) and not (kind is PartKind.LOG and self.stem.isdigit())
        #: Its name leaves it to the folder to say which job it is of. A job's id does not.
        self.is_plain = is_generic or self.stem == os.path.basename(self.folder)
        #: What a job's output and errors have in common.
        self.streams = f"{self.folder}/{_STREAM.sub('*', file)}"
        match = None if kind is PartKind.TRACKER else _RANK.search(self._below(self.path))
        self.rank = int(match[match.lastindex or 0]) if match else None
        #: A node or a GPU may as well have a job of its own.
        self.names_a_rank = bool(match and not match["place"])

    @cached_property
    def family(self) -> str:
        """A job has one part of each family, unless it was resumed."""
        if self.kind is PartKind.EVENTS:  # `tb/test` is not like `tb/train`, nor is `tb` itself.
            split = os.path.basename(self.folder)
            return f"events {self.folder.count('/')} {split if split in _SPLITS else ''}"
        if self.stem:
            return _DIGITS.sub("#", os.path.basename(self.path))
        return "wandb" if self.path.endswith(".wandb") else self.kind.name

    @cached_property
    def launch(self) -> str:
        """What the ranks of one launch have in common."""
        where = self._below(self.path if self.stem else self.folder)
        return f"{self.root}\0{_STREAM.sub('*', _RANK.sub('*', where))}\0{self.stem and 'file'}"

    @cached_property
    def precedence(self) -> tuple[int, bool, int, int, int, str]:
        """A sort key under which the part that names a run comes first."""
        likely = next((at for at, word in enumerate(_CONSOLE_WORDS) if word in self.words), 99)
        kind = PartKind.RANK if self.kind is PartKind.LOG and self.rank is not None else self.kind
        return kind, self.names_errors, self.path.count("/"), self.rank or 0, likely, self.path

    def _below(self, path: str) -> str:
        return path.removeprefix(self.root).lower()


def kind_of(path: str, is_tracked: bool) -> PartKind:
    name = os.path.basename(path)
    if is_tracked:
        return PartKind.TRACKER
    if "tfevents" in name:
        return PartKind.EVENTS
    if is_trainer_state(name):
        return PartKind.CHECKPOINTS
    if _TABLE.search(name):
        return PartKind.TABLE
    return PartKind.LOG if _LOG.search(name.lower()) else PartKind.TEXT


def is_plain(name: str) -> bool:
    return _PLAIN.issuperset(_WORD.findall(name.lower()))


def holds_logs(folder: str) -> bool:
    """Whether it is where console logs are put, for jobs whose other files lie beside it."""
    return _LOG_FOLDER.fullmatch(os.path.basename(folder).lower()) is not None
