"""What the process that starts the job and the one that watches it tell each other.

The watching process also sends plain text, which is a line for the user.
"""

from typing import NamedTuple


class Started(NamedTuple):
    pid: int


class Signalled(NamedTuple):
    """The job has been asked to end."""

    number: int


class Exited(NamedTuple):
    status: int  #: Negative for a signal.


class StopJob(NamedTuple):
    kind: str  #: Of the alert that calls for it.


class Summary(NamedTuple):
    """The last message of the watching process."""

    lines: list[str]
