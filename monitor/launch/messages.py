"""What the process that starts the job and the one that watches it tell each other.

The first tells the job's id, and then how it fares. The second answers with lines for the user,
perhaps with a `Restart`, and at last with None.
"""

from typing import NamedTuple


class Signalled(NamedTuple):
    """The job has been asked to end."""

    number: int


class Exited(NamedTuple):
    status: int  #: Negative for a signal.
    output: int = 0  #: The bytes that the watching process gets, of all attempts so far.


class Restart(NamedTuple):
    """The answer is the new attempt's id, or `CalledOff`."""

    pause: float
    arguments: list[str]  #: To add to the command.
    variables: dict[str, str]


class CalledOff(NamedTuple):
    why: str
    by_user: bool = False
