"""Choosing the things to try that fit an incident and its trainer."""

from collections.abc import Sequence

from monitor.detect.base import StrictModel

MOST = 3


class Tip(StrictModel):
    text: str
    trainers: tuple[str, ...] = ()  #: Only for these.
    when: tuple[str, ...] = ()  #: Only if one of these facts holds.
    unless: tuple[str, ...] = ()  #: Not if one of these does.

    def fits(self, trainer: str | None, facts: set[str]) -> bool:
        return (
            (not self.trainers or trainer in self.trainers)
            and (not self.when or not facts.isdisjoint(self.when))
            and facts.isdisjoint(self.unless)
        )


def choose(tips: Sequence[Tip], trainer: str | None, facts: set[str]) -> tuple[str, ...]:
    """The first few that fit."""
    return tuple(tip.text for tip in tips if tip.fits(trainer, facts))[:MOST]
