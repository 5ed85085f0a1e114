"""Follows tracebacks and torchrun's report, whose lines mean little without those around them."""

import math
import re
from dataclasses import replace

from monitor.core.events import ClueLogged
from monitor.core.snapshot import stateful
from monitor.parse.keys.trainers import Message

#: As Python, its fault handler and rich print one.
_FRAME = re.compile(
    r'(?:File "|│ )(?P<path>[^"│]{1,300}?)(?:", line |:)(?P<line>\d{1,9}),? in '
    r"(?P<name>[^\s│]{1,80})"
)
_NOT_OWN = re.compile(r"-packages/|/lib(?:64)?/python|/Lib/|torchinductor|/bin/[^/]*$|(?<!\.py)$")
_EXCEPTION = re.compile("(?:Error|Exception)(?::|$)")
#: The tags that tell whose line it is, where several processes write one file.
_WRITER = re.compile(r"\[(?:rank|default)\d+\]|pid=\d+|^ *\d+: ")
#: A traceback may go on within so many lines: in a chain, under Ray, or as that of another rank.
_NEAR = 12
_FRAMES, _MOST_WRITERS = 4, 256


@stateful
class Tracebacks:
    def __init__(self) -> None:
        self._until = 0.0  # The last line on which an exception is part of a traceback.
        self._survived = False  # The next traceback is of no consequence.
        self._frames: dict[str, tuple[str | None, list[str]]] = {}  # By writer: `where`, `stack`.
        self._fatal = ""  # A fault handler's line, whose frames come after it, innermost first.
        self._in_root_cause = self._in_fatal_thread = False
        self._rank: int | None = None
        self._host: str | None = None

    def follow(
        self, message: Message, status: int | None, rank: int | None, line: int, text: str
    ) -> ClueLogged | None:
        """The message's error or clue, if it is one, with what the lines before it add."""
        event = message.event if isinstance(message.event, ClueLogged) else None
        if line > self._until:
            self._frames.clear()
        match message.part:
            case "survived":
                self._survived = True
            case "traceback":
                self._until, self._survived = 0 if self._survived else math.inf, False
                self._in_fatal_thread = False
                return event if self._until else None
            case "frame" if frame := _FRAME.search(text):
                return self._on_frame(frame, line, text)
            case "exception" if line > self._until:
                event = ClueLogged()
            case "fatal":
                self._fatal = text
            case "fatal thread":
                self._in_fatal_thread = bool(self._fatal)
            case "root cause":
                self._in_root_cause = True
            case "failed host":
                self._host = None if "localhost" in text else text.split()[-1][:80]
            case "failed rank":
                self._rank = rank
            case "failed status":
                event = event if self._in_root_cause else ClueLogged()
                rank, host, self._rank, self._host = self._rank, self._host, None, None
                self._in_root_cause = False
                return event and replace(event, exit_status=status, rank=rank, host=host)
        if event is None or status is not None or rank is not None:
            return event and replace(event, exit_status=status, rank=rank)
        if type(event) is not ClueLogged:
            if message.part != "exception" and not _EXCEPTION.search(text):
                return event  # Such as a scheduler's line, which has no frames.
            self._until = line + _NEAR if line <= self._until else 0
        where, stack = self._frames.get(_writer(text), (None, []))
        return replace(event, where=where, stack="<".join(stack))

    def _on_frame(self, frame: re.Match[str], line: int, text: str) -> ClueLogged | None:
        path, writer = frame["path"].replace("\\", "/"), _writer(text)
        where, stack = self._frames.get(writer, (None, []))
        if is_own := not _NOT_OWN.search(path):
            where = f"{frame['name']} ({path.rpartition('/')[2]}:{frame['line']})"
        if self._in_fatal_thread and is_own:
            fatal, self._fatal, self._in_fatal_thread = self._fatal, "", False
            return ClueLogged(cause="native", where=where, text=fatal)
        if line <= self._until and (writer in self._frames or len(self._frames) < _MOST_WRITERS):
            self._until = max(self._until, line + _NEAR)
            self._frames[writer] = where, [f"{path}:{frame['name']}", *stack[: _FRAMES - 1]]
        return None


def _writer(text: str) -> str:
    return "".join(_WRITER.findall(text, 0, 200)[:1])
