"""Which of a log's own words about its length and its ending are to be believed."""

from monitor.core.events import Event, JobFinished, JobStarting, LengthStated
from monitor.core.snapshot import stateful

_MOST_WORDINGS, _MOST_LENGTHS, _FEWEST_RECORDS = 256, 8, 3


@stateful
class EndingFilter:
    """Any length in a job's settings may be unused, so it only tells that the last step has come.

    None makes a run short of its plan, which would turn a healthy ending into a critical alert.
    """

    def __init__(self) -> None:
        self.lengths: list[int] = []  #: In steps.
        self._epochs: list[int] = []
        self.on_attempt()

    def on_attempt(self) -> None:
        """Steps that began anew did not follow the last launch's closing words."""
        self._said_at: dict[str, int] = {}  # The record at which each wording first came.
        self._first_step: int | None = None
        self._first_epoch: float | None = None
        self._epoch: float | None = None
        self._records = self._records_before = 0  # In this epoch, and in the one before.

    def passes(self, event: Event, records: int, between_launches: bool) -> bool:
        """Whether the event is to be given out."""
        if isinstance(event, LengthStated):
            lengths = self._epochs if event.in_epochs else self.lengths
            if between_launches:  # Later, `total steps` is a running count.
                lengths[:] = [*lengths[1 - _MOST_LENGTHS :], event.length]
            return False
        if isinstance(event, JobStarting):
            return between_launches
        return not isinstance(event, JobFinished) or self._is_believed(event, records)

    def is_last(self, step: int, stride: int, epoch: float | None) -> bool:
        """Take the next record, and say whether no other would fit into a stated length."""
        if self._first_step is None:
            self._first_step = step
        if epoch is not None and self._is_last_of_epochs(epoch):
            return True
        room = stride + (self._first_step == 0)
        return bool(self.lengths) and any(0 <= total - step < room for total in self.lengths)

    def _is_last_of_epochs(self, epoch: float) -> bool:
        if self._first_epoch is None:
            self._first_epoch = epoch
        if epoch != self._epoch:
            self._epoch, self._records_before, self._records = epoch, self._records, 0
        self._records += 1
        # Where records do not divide an epoch evenly, one epoch has one more than another.
        is_full = self._records >= self._records_before - (self._records_before > _FEWEST_RECORDS)
        return is_full and epoch + (self._first_epoch == 0) in self._epochs

    def _is_believed(self, event: JobFinished, records: int) -> bool:
        if event.wording and not records:
            return event.certain
        if event.wording and len(self._said_at) < _MOST_WORDINGS:
            self._said_at.setdefault(event.wording, records)
        if event.wording and self._said_at.get(event.wording) != records:
            return False
        # Until a second epoch, nothing tells the end of an epoch from that of the run.
        in_first_epoch = self._epoch is not None and self._epoch == self._first_epoch
        return not event.weak or (records >= _FEWEST_RECORDS and not in_first_epoch)
