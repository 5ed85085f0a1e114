"""Small pieces of wording that the terminal, the messages and the pages share."""

import math
import re
import sys
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

_BARS = "▁▂▃▄▅▆▇█"
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STEPS = re.compile(r"\b(?:since|at|after) step \d{1,18}(?: of \d{1,18})?\b")
#: By a cause's `restart`.
RESTART = {
    "yes": "should help",
    "elsewhere": "should help, without this node",
    "once": "worth one try",
    "no": "will not help until something is changed",
}
_ENDINGS = {
    None: "open",
    "superseded": "closed by a restart",
    "withdrawn": "no longer predicted",
    "expired": "no longer watched",
    "false_alarm": "closed as a false alarm",
}


def printable(text: str) -> str:
    """`text` on one line, with nothing that could steer a terminal or fail to encode."""
    return _UNPRINTABLE.sub(" ", text)


def complain(text: str) -> None:
    print(f"runvitals: {printable(text)}", file=sys.stderr)


def number(value: float) -> str:
    """Three significant digits, and no exponent for everyday sizes."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e10 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int) -> str:
    """The first few, and how many more there are."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def ending(end_reason: str | None) -> str:
    """How an incident stands."""
    return _ENDINGS.get(end_reason) or str(end_reason)


def clock(moment: float) -> str:
    """In local time, with the day unless that is today."""
    local = datetime.fromtimestamp(moment)
    return local.strftime("%H:%M" if local.date() == datetime.now().date() else "%b %d %H:%M")


def group_steps(summary: str) -> str:
    """With its step written as on the rest of a page. Payloads keep the bare digits."""
    return _STEPS.sub(
        lambda words: re.sub(r"\d+", lambda n: f"{int(n[0]):,}", words[0]), summary, count=1
    )


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def hours(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else duration(seconds)


def sparkline(values: Sequence[float], width: int = 40) -> str:
    """One bar for each stretch of values, at its mean; `!` where nothing in it is finite."""
    cells = min(width, len(values))
    edges = [cell * len(values) // max(cells, 1) for cell in range(cells + 1)]
    finite = [list(filter(math.isfinite, values[start:end])) for start, end in pairwise(edges)]
    # Quartered, so that neither the sum nor the range of huge values overflows.
    means = {at: sum(it / 4 / len(own) for it in own) for at, own in enumerate(finite) if own}
    low, high = min(means.values(), default=0.0), max(means.values(), default=0.0)
    bars = {
        at: _BARS[3 if math.isclose(low, high) else round((mean - low) / (high - low) * 7)]
        for at, mean in means.items()
    }
    return "".join(bars.get(at, "!") for at in range(cells))
