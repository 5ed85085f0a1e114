"""Reads the lines that begin or end a trial."""

import math

from monitor.core.events import TrialLogged, TrialNews
from monitor.core.snapshot import stateful
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.new_line import NewLine
from monitor.parse.formats.text.numbers import Numbers, unmask
from monitor.parse.formats.text.parts import MessageMatch
from monitor.parse.keys.trainers import known_lines
from monitor.parse.prefilter import Prefilter

_PREFILTER = Prefilter((each.prefilter, each) for each in known_lines().trials)
_LONGEST = 1 << 12
#: A trial's parameters follow its first line, and each other, within so many lines.
_NEAR = 4


def find(line: NewLine) -> list[MessageMatch]:
    """What the line says of a trial, if anything."""
    for known in _PREFILTER.find(line.cleaned.text):
        if match := known.regex.search(line.cleaned.text, 0, _LONGEST):
            return [MessageMatch(known, None, line.groups(match))]
    return []


@stateful
class TrialReader:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._heading = ("", b"")
        self._params_until = 0
        self._lowest = math.inf  # Of the numbers in headings such as `Fold 2/5`.

    def read(
        self, says: TrialNews, match: MessageMatch, numbers: Numbers, line: int, text: str
    ) -> None:
        if says == "params" and line > self._params_until:
            return
        found = {name: unmask(*group, numbers).strip() for name, group in match.groups.items()}
        if says == "heading":  # It may stand before the values of every step.
            heading = found["noun"], numbers[match.groups["name"][1]]
            if heading == self._heading:
                return
            self._heading = heading
        self._params_until = line + _NEAR if says in ("begins", "params") else 0
        event = TrialLogged(
            says=says,
            noun=found.get("noun", "trial").lower(),
            name=found.get("name", "").rstrip("."),
            params="=".join(filter(None, (found.get("key"), found.get("params")))),
            value=to_float(found.get("value", "").encode()),
            best=found.get("best", ""),
            has_next="total" in found and self._has_next(found["name"], found["total"]),
        )
        self._sink.event(event, line, found.get("why") or text)

    def _has_next(self, name: str, total: str) -> bool:
        """A loop counts from 0 or 1. A job that begins further on may train that one alone."""
        number, planned = (to_float(each.encode()) or 0 for each in (name, total))
        self._lowest = min(self._lowest, number)
        return self._lowest <= 1 and number - self._lowest + 1 < planned
