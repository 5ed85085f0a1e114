"""What a line says in passing of the job's start, its length, its errors and its end."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from monitor.core.events import (
    ErrorLogged,
    ErrorSwallowed,
    Event,
    JobFinished,
    JobStopped,
    LengthStated,
)
from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text import prefixes
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.new_line import NewLine
from monitor.parse.formats.text.numbers import Numbers
from monitor.parse.formats.text.parts import (
    MessageMatch,
    Remark,
    StatedLength,
    TimeLeft,
)
from monitor.parse.keys.trainers import compiled, known_lines
from monitor.parse.prefilter import Prefilter

_LONGEST_REMARK, _LONGEST_SETTINGS, _MOST_LENGTHS = 400, 1 << 13, 4
_MOST_REPEATS = 1000
_LENGTH_WORDS = re.compile(r"epoch|(?:num|max|total|train|training|optimization)[ _-][siut]")
_ENDINGS = (ErrorLogged, JobFinished, JobStopped)
#: A message may be printed behind a progress bar.
_BAR = re.compile(r"^.{0,200}?%\|.{0,400}?\[[\d#:]++<[^\]]*+\]")
#: Three words, and up to three more before a colon.
_WORDING = re.compile(r"(?:[^a-z]*+[a-z]++){1,3}(?:[^a-z:]*+[a-z]++){0,3}")
_KNOWN = known_lines()
_PREFILTER = Prefilter((each.prefilter, each) for each in _KNOWN.remarks)
_NO_TIME_LEFT = JobFinished(reason="an ETA of zero", certain=False, weak=True)


def find(line: NewLine) -> Sequence[Remark]:
    text, parts = line.cleaned.text[:_LONGEST_SETTINGS], line.template.parts
    event = None if line.masked.endswith("\r") else _event(text)
    if any(type(it) is MessageMatch and isinstance(it.message.event, _ENDINGS) for it in parts):
        return [event] if isinstance(event, ErrorSwallowed) else ()
    found: list[Remark] = []
    if parts and "eta" in text.lower() and (eta := compiled(_KNOWN.eta).match(text)):
        found.append(TimeLeft(range(*map(line.number, eta.span("time")))))
    if "#" in text and _LENGTH_WORDS.search(text.lower()):
        for it in itertools.islice(compiled(_KNOWN.length).finditer(text), _MOST_LENGTHS):
            found.append(StatedLength(line.number(it.start("length")), bool(it["epochs"])))
    return [*found, event] if event else found


def _event(text: str) -> Event | None:
    """Only an error may be long, since it often quotes a server's answer."""
    for pattern in _PREFILTER.find(text):
        if isinstance(pattern.event, ErrorSwallowed):
            message = prefixes.clean(_BAR.sub("", text)).text if "%|" in text else text
            if pattern.regex.search(message) and (wording := _WORDING.match(message.lower())):
                return ErrorSwallowed(wording=wording[0].strip())
        elif len(text) <= _LONGEST_REMARK and (match := pattern.regex.search(text)):
            if not isinstance(pattern.event, JobFinished):
                return pattern.event
            if not compiled(_KNOWN.no_ending).search(text):
                words = match.groupdict().get("words") or match[0]
                return replace(pattern.event, wording=" ".join(words.lower().split()))
    return None


@stateful
class RemarkReader:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._last_error: tuple[int | None, str] | None = None  # Its step and wording.
        self._repeats = 0
        self._eta_was_zero = False
        self._eta_is_of_epoch = False  # It has been zero, and has risen again.

    def read(self, remarks: Sequence[Remark], numbers: Numbers, line: int, raw: bytes) -> None:
        for remark in remarks:
            if isinstance(remark, TimeLeft):
                self._time_left(remark, numbers, line)
            elif isinstance(remark, ErrorSwallowed):
                self._error(remark, line, raw)
            elif not isinstance(remark, StatedLength):
                self._sink.event(remark, line)
            elif 1 < (length := to_float(numbers[remark.place]) or 0) < 1e15:
                self._sink.event(LengthStated(length=int(length), in_epochs=remark.in_epochs), line)

    def _error(self, error: ErrorSwallowed, line: int, raw: bytes) -> None:
        """It may come for each sample of a step, and once is enough.

        In a file that does not show the steps, each line may be of a step of its own.
        """
        own_steps = self._sink.own_steps
        said = own_steps or self._sink.step, error.wording
        self._repeats = self._repeats + 1 if said == self._last_error else 0
        if not self._repeats or (self._repeats < _MOST_REPEATS and not own_steps):
            self._last_error, text = said, raw[: limits.KEPT_TEXT].decode("utf-8", "replace")
            self._sink.event(error, line, _BAR.sub("", text))

    def _time_left(self, eta: TimeLeft, numbers: Numbers, line: int) -> None:
        is_zero = not any(to_float(numbers[at]) for at in reversed(eta.places))
        self._eta_is_of_epoch |= self._eta_was_zero and not is_zero
        self._eta_was_zero = is_zero
        if is_zero and not self._eta_is_of_epoch:
            self._sink.event(_NO_TIME_LEFT, line)
