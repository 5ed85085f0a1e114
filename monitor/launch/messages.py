"""What the process that starts the job tells the one that watches it, after the job's id.

That one answers with lines for the user, and at last with None.
"""

from typing import NamedTuple


class Signalled(NamedTuple):
    """The job has been asked to end."""

    number: int


class Exited(NamedTuple):
    status: int  #: Negative for a signal.
