"""Which key of which file feeds each signal."""

from dataclasses import dataclass

from monitor.events import SeriesStarted, TraitsChanged
from monitor.model import SeriesTraits
from monitor.parse.keys.schema import KeyMatch
from monitor.parse.steps.progress import RunProgress
from monitor.snapshot import stateful

#: A rival takes over when it has come this often in a row and more often than the holder ever did,
#: or `LONG_STREAK` times whatever the holder did.
SHORT_STREAK, LONG_STREAK = 3, 50


def outlasts(streak: int, held: int) -> bool:
    return streak >= LONG_STREAK or (streak >= SHORT_STREAK and streak > held)


@stateful
@dataclass(slots=True)
class _Owner:
    key_match: KeyMatch
    source: str
    traits: SeriesTraits
    attempt: int  #: In which it last gave a value.
    count: int = 0
    rival: KeyMatch | None = None
    rival_step: int | None = None
    streak: int = 0  #: Steps in a row at which the rival came, and it did not.


@stateful
class SignalSelector:
    def __init__(self, progress: RunProgress) -> None:
        self._progress = progress
        self._reinforcement = False
        self._floor: float | None = None
        self.owners: dict[str, _Owner] = {}

    def accept(self, key_match: KeyMatch, source: str, leads: bool) -> bool:
        """Whether this key feeds its signal, from now on. `leads`: its file counts the steps."""
        owner = self.owners.get(key_match.signal)
        if owner is None or owner.key_match != key_match or owner.source != source:
            if owner and owner.key_match == key_match and leads:
                owner.source = source
            elif owner is None or self._displaces(key_match, owner, leads):
                owner = self._bind(key_match, source)
            else:
                return False
        owner.count += 1
        owner.streak = 0
        owner.attempt = self._progress.attempts
        return True

    def holds(self, key_match: KeyMatch) -> bool:
        owner = self.owners.get(key_match.signal)
        return owner is not None and owner.key_match == key_match

    def release(self, derived_only: bool = False) -> None:
        """Forget keys, and the values that they gave."""
        for signal, owner in list(self.owners.items()):
            if owner.key_match.derived or not derived_only:
                self._progress.emit(SeriesStarted(signal=signal, traits=owner.traits))
                del self.owners[signal]

    def note_reinforcement(self) -> None:
        if not self._reinforcement:
            self._reinforcement = True
            self._refresh("loss")

    def note_floor(self, floor: float) -> None:
        if floor != self._floor:
            self._floor = floor
            self._refresh("loss_scale")

    def _displaces(self, key_match: KeyMatch, owner: _Owner, leads: bool) -> bool:
        held = owner.key_match
        # Free text is full of the losses and rewards of single samples.
        doubtful = key_match.loose and not held.loose and key_match.signal in ("loss", "reward")
        if key_match.tier < held.tier and not doubtful:
            return True
        if not leads:
            return False
        if owner.rival != key_match:
            owner.rival, owner.streak = key_match, 0
        if owner.rival_step != self._progress.step or not owner.streak:
            owner.rival_step = self._progress.step
            owner.streak += 1
        if owner.attempt < self._progress.attempts and not doubtful:
            return owner.streak >= 2 * SHORT_STREAK  # The restarted job logs other keys.
        equal = key_match.tier == held.tier and not doubtful
        return equal and outlasts(owner.streak, owner.count)

    def _bind(self, key_match: KeyMatch, source: str) -> _Owner:
        if key_match.signal in ("reward", "kl", "approx_kl"):
            self.note_reinforcement()
        owner = _Owner(key_match, source, self._traits(key_match), self._progress.attempts)
        self.owners[key_match.signal] = owner
        self._progress.filled.discard(key_match.signal)
        self._progress.emit(SeriesStarted(signal=key_match.signal, traits=owner.traits))
        return owner

    def _refresh(self, signal: str) -> None:
        if owner := self.owners.get(signal):
            owner.traits = self._traits(owner.key_match)
            self._progress.emit(TraitsChanged(signal=signal, traits=owner.traits))

    def _traits(self, key_match: KeyMatch) -> SeriesTraits:
        return SeriesTraits(
            key_match.key,
            supervised=key_match.signal == "loss" and not self._reinforcement,
            smoothed=key_match.smoothed,
            derived=key_match.derived,
            floor=self._floor if key_match.signal == "loss_scale" else None,
        )
