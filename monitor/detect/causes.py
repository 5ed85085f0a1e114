"""What one error, clue or exit status says of why a job died, and how much that weighs."""

import re
import signal
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.core.cause_table import WEIGHTS, KnownCause, look_up
from monitor.core.events import STOP_SIGNALS, ClueLogged, ErrorLogged, StopReason
from monitor.core.redaction import redact, without_text
from monitor.core.snapshot import stateful

SIGNAL, ERROR, VAGUE, ECHO, LAUNCHER = map(
    WEIGHTS.index, ("signal", "error", "vague", "echo", "launcher")
)
#: Who printed a line: by torch's own tag, which is the last of its like, or else by any other.
_RANK = re.compile(
    r"^.{0,200}\[rank(\d{1,6})\]|[\[(\s]rank[ :=]{1,2}(\d{1,6})(?:[\]:)]|, node )"
    r"|^\[\d+,(\d{1,6})\]<",
    re.IGNORECASE,
)
#: Where it happened, as NCCL, Slurm, Ray, Megatron and DeepSpeed's pdsh say it.
_HOST = re.compile(
    r"(?<![\w.-])([a-z][\w.-]{0,80}):\d+:\d+ \[\d+\]|srun: error: ([\w.-]{1,80}): task"
    r"|Node failure on (\S{1,80})|\bip=([\d.]{7,15})"
    r"|Rank \d+, node ([\w.-]{1,80}),|^([a-z][\w.-]{0,80}): \[rank\d"
)
#: What stands before a message, in the order in which it is taken off.
_OPENINGS = [
    re.compile(r".*(?:it/s|s/it)[^\]]{0,200}\]"),
    re.compile(r".*?(?=\b(?:[A-Z]\w{0,60})?(?:Error|Exception)(?:\(\w+\))?(?:: |:?$))"),
    re.compile(
        r"^(?!\w*(?:Error|Exception)\b).*(?:with exception:|what\(\):|WARN|\d\]:?(?= ?[A-Z]))"
    ),
]
#: Where a library was built, and its tags for ranks and threads.
_NOISE = re.compile(
    r"\[[^\]]{0,600}\.(?:cc|[ch]pp|cu|h):\d+\](?: \.)?"
    r"|(?: in:? )?\S{0,600}\.(?:cc|[ch]pp|cu):\d+[,:]?"
    r"|\[[^\]]{0,60}[Rr]ank ?\d+\]:?"
)
_FOLDERS = re.compile(r"(?:/[^\s/]*+){2,}(?=/[^\s/]++/[^\s/])")
_DETAIL = 120


@stateful
@dataclass(frozen=True, kw_only=True)
class Fault:
    known: KnownCause
    order: float  #: Its place among the weights. The lowest tells the most.
    line: str
    at: int = 0  #: Where in the line the cause is told.
    status: str = ""  #: An exit status or a signal, in words.
    rank: int | None = None
    host: str | None = None
    where: str | None = None
    has_place: bool = False  #: It arose in some frame, though that may not be known.

    @staticmethod
    def of(event: ClueLogged, own: Sequence[KnownCause]) -> "Fault":
        line, status, rank = event.text.strip(), "", event.rank
        if event.exit_status is None:
            known, at = look_up(event.cause, line, event.stack, own)
        else:  # The rest of such a line is the launcher's own, such as a command.
            status = _signal_of(event.exit_status) or f"exit status {event.exit_status}"
            known, at = look_up("exit_code", status, "", own)
        order: float = WEIGHTS.index(known.weight)
        if opens_traceback(line):
            order = LAUNCHER - 0.75
        elif known.name == "exit_code":  # It tells less than a signal, and less with no status.
            order += 0.25 if status else 0.75
        if rank is None and (tag := _RANK.search(line, 0, 400)):
            rank = int(tag[tag.lastindex or 0])
        host = named[named.lastindex or 0] if (named := _HOST.search(line, 0, 400)) else event.host
        return Fault(
            known=known,
            order=order,
            line=line,
            at=at,
            status=status,
            rank=rank,
            host=host,
            where=event.where,
            has_place=bool(event.stack),
        )

    @property
    def is_symptom(self) -> bool:
        """Whether it only tells that another process has gone."""
        return self.order >= ECHO

    @property
    def shown(self) -> str:
        """Its line, fit to be sent. An error that is not known may quote training text."""
        line = redact(self.line)
        return without_text(line) if self.known.name == "exception" else line

    @property
    def words(self) -> str:
        """What the job did, with the start of the error's own message."""
        detail = self.status or self.shown * (not opens_traceback(self.line))
        for opening in _OPENINGS:
            if match := opening.match(detail):
                detail = detail[match.end() :]
        detail = " ".join(_NOISE.sub("", detail).split()).rstrip(".:")
        if len(detail) > _DETAIL:
            detail = textwrap.shorten(_FOLDERS.sub("...", detail), _DETAIL, placeholder=" ...")
        return self.known.says.replace("{}", detail).removesuffix(" ()")


def stop_of_status(status: int | None) -> StopReason | None:
    """A shell gives 128 + N for signal N."""
    return STOP_SIGNALS.get(-status if status < 0 else status - 128) if status else None


def is_failing(status: int | None) -> bool:
    return bool(status) and not stop_of_status(status)


def error_of_status(status: int, fatal: bool) -> ErrorLogged:
    name = _signal_of(status)
    text = f"The process was ended by {name}" if name else f"The exit status was {status}"
    return ErrorLogged(fatal=fatal, exit_status=status, text=text)


def unnumbered(text: str) -> str:
    """Process ids and sizes differ from one time to the next."""
    return re.sub(r"\d[\da-fx]*", "", text)


def _signal_of(status: int) -> str:
    number = -status if status < 0 else status - 128
    return signal.Signals(number).name if 0 < number <= signal.SIGSYS else ""


def opens_traceback(line: str) -> bool:
    """Such a line stands for the error until the traceback's last line has come."""
    return "Traceback (most recent" in line
