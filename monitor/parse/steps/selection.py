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
    claim: KeyMatch
    source: str
    traits: SeriesTraits
    attempt: int  #: In which it last gave a value.
    count: int = 0
    rival: KeyMatch | None = None
    rival_step: int | None = None
    streak: int = 0  #: Steps in a row at which the rival came, and it did not.


@stateful
class SignalSelector:
    def __init__(self, ledger: RunProgress) -> None:
        self._ledger = ledger
        self._reinforcement = False
        self._floor: float | None = None
        self.owners: dict[str, _Owner] = {}

    def accept(self, claim: KeyMatch, source: str, leads: bool) -> bool:
        """Whether this key feeds its signal, from now on. `leads`: its file counts the steps."""
        owner = self.owners.get(claim.signal)
        if owner is None or owner.claim != claim or owner.source != source:
            if owner and owner.claim == claim and leads:
                owner.source = source
            elif owner is None or self._displaces(claim, owner, leads):
                owner = self._bind(claim, source)
            else:
                return False
        owner.count += 1
        owner.streak = 0
        owner.attempt = self._ledger.attempts
        return True

    def holds(self, claim: KeyMatch) -> bool:
        owner = self.owners.get(claim.signal)
        return owner is not None and owner.claim == claim

    def release(self, derived_only: bool = False) -> None:
        """Forget keys, and the values that they gave."""
        for signal, owner in list(self.owners.items()):
            if owner.claim.derived or not derived_only:
                self._ledger.emit(SeriesStarted(signal=signal, traits=owner.traits))
                del self.owners[signal]

    def note_reinforcement(self) -> None:
        if not self._reinforcement:
            self._reinforcement = True
            self._refresh("loss")

    def note_floor(self, floor: float) -> None:
        if floor != self._floor:
            self._floor = floor
            self._refresh("loss_scale")

    def _displaces(self, claim: KeyMatch, owner: _Owner, leads: bool) -> bool:
        held = owner.claim
        # Free text is full of the losses and rewards of single samples.
        doubtful = claim.loose and not held.loose and claim.signal in ("loss", "reward")
        if claim.tier < held.tier and not doubtful:
            return True
        if not leads:
            return False
        if owner.rival != claim:
            owner.rival, owner.streak = claim, 0
        if owner.rival_step != self._ledger.step or not owner.streak:
            owner.rival_step = self._ledger.step
            owner.streak += 1
        if owner.attempt < self._ledger.attempts and not doubtful:
            return owner.streak >= 2 * SHORT_STREAK  # The restarted job logs other keys.
        equal = claim.tier == held.tier and not doubtful
        return equal and outlasts(owner.streak, owner.count)

    def _bind(self, claim: KeyMatch, source: str) -> _Owner:
        if claim.signal in ("reward", "kl", "approx_kl"):
            self.note_reinforcement()
        owner = _Owner(claim, source, self._traits(claim), self._ledger.attempts)
        self.owners[claim.signal] = owner
        self._ledger.filled.discard(claim.signal)
        self._ledger.emit(SeriesStarted(signal=claim.signal, traits=owner.traits))
        return owner

    def _refresh(self, signal: str) -> None:
        if owner := self.owners.get(signal):
            owner.traits = self._traits(owner.claim)
            self._ledger.emit(TraitsChanged(signal=signal, traits=owner.traits))

    def _traits(self, claim: KeyMatch) -> SeriesTraits:
        return SeriesTraits(
            claim.key,
            supervised=claim.signal == "loss" and not self._reinforcement,
            smoothed=claim.smoothed,
            derived=claim.derived,
            floor=self._floor if claim.signal == "loss_scale" else None,
        )
