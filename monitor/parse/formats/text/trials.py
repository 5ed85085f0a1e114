"""Reads the lines that begin or end a trial."""

from monitor.core.events import TrialLogged
from monitor.core.snapshot import stateful
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.numbers import Numbers, unmask
from monitor.parse.formats.text.parts import TrialMatch
from monitor.parse.keys.trainers import known_lines
from monitor.parse.prefilter import Prefilter

_PREFILTER = Prefilter((each.prefilter, each) for each in known_lines().trials)
_LONGEST = 1 << 12
#: A trial's parameters follow its first line, and each other, within so many lines.
_NEAR = 4


def find(masked_line: str, text: str) -> TrialMatch | None:
    """`text` is the masked line with its prefixes and strings blanked. The groups have those."""
    for known in _PREFILTER.find(text):
        if match := known.regex.search(text, 0, _LONGEST):
            spans = {name: match.span(name) for name, found in match.groupdict().items() if found}
            groups = {
                name: (masked_line[start:end], masked_line.count("#", 0, start))
                for name, (start, end) in spans.items()
            }
            return TrialMatch(known.says, groups)
    return None


@stateful
class TrialReader:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._heading: list[bytes] = []
        self._params_until = 0

    def read(self, match: TrialMatch, numbers: Numbers, line: int, text: str) -> None:
        says = match.says
        if says == "params" and line > self._params_until:
            return
        if says == "heading":  # It may stand before the values of every step.
            _, at = match.groups["name"]
            was, self._heading = self._heading, [match.groups["noun"][0].encode(), numbers[at]]
            if was == self._heading:
                return
        found = {name: unmask(*group, numbers).strip() for name, group in match.groups.items()}
        self._params_until = line + _NEAR if says in ("begins", "params") else 0
        params = "=".join(filter(None, (found.get("key"), found.get("params"))))
        event = TrialLogged(
            says=says,
            noun=found.get("noun", "trial").lower(),
            name=found.get("name", "").rstrip("."),
            params=params,
            value=to_float(found.get("value", "").encode()),
            best=found.get("best", ""),
        )
        self._sink.event(event, line, found.get("why") or text)
