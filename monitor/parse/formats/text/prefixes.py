"""Blanks out the parts of a masked line that are not its message. Lengths never change."""

import re
from typing import NamedTuple

_DATE = r"#[-/]#(?:[-/]#)?"
_PREFIX = re.compile(
    r" *+(?:"
    r"\([^()]{0,120}pid=#[^)]{0,60}\)"  # Ray
    r"|\[(?:rank|default|trainer|worker|node|gpu)[ :_=]?(?P<rank>#)(?:/#)?\]:?"  # torchrun
    r"|(?P<task>#):(?= |\[|$)"  # srun --label
    r"|[\w.#-]{1,60}#: (?=[\[(])"  # pdsh
    rf"|\[?(?:{_DATE}[ T_]|[IWEF]# )?(?P<clock>#:#:#)(?:[,.:]#)?(?:Z|[ ]?[+-]#(?::#)?| [AP]M)?\]?"
    rf"|{_DATE}(?= )"
    r"|\[?(?:INFO|DEBUG)\b *+[\]:]?"
    r"|\[?[\w./-]{1,80}\.py[:(](?:line:? ?)?#(?::[\w<>]{1,60})?[\])]?:?"
    r"|[-|:] (?=.)(?![^|]{0,80}\|[^|]{0,40}\|$)"
    r")",
    re.IGNORECASE,
)
_CLOCK = re.compile(rf"{_DATE}[ T_](?P<clock>#:#:#)")
_NOISE = re.compile(
    r"\[#(?:;#){0,4}m"  # A colour code whose escape character was lost in pasting.
    r"|\b(?:np\.|numpy\.|torch\.|jnp\.)?(?:u?int#|b?float#|tensor|(?:Device)?array)\(\[{0,3}"
    r"(?=[-+]?(?:#|nan|inf)\]{0,3}(?:\)|, (?:device|dtype|grad_fn|requires_grad)=))"
    r"|, (?:device='[\w:#]{1,12}'|dtype=[\w.#]{1,20}|grad_fn=<[\w#]{1,60}>)"
    r"|\[repeated #x across cluster\].{0,400}",
    re.IGNORECASE,
)
_STRING = re.compile(r"""(?<![\w#])(?:'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(?P<key> ?:)?""")
_KEPT_STRING = re.compile(r"""['"](?:[-+]?(?:#(?:/#|:#:#)?|nan|inf)|eval|val|valid\w*|test)['"]""")
_DICT = re.compile(r"""[\w#)]['"]: """ r"""|\{ ?['"][\w/ #-]{1,80}['"]:""")

#: pprint puts a whole message in quotes.
_QUOTED_LINE = re.compile(r""" *+\(?"(?=[A-Z][\w ]{1,80}: \{')""")


class Cleaned(NamedTuple):
    text: str
    rank: int | None  #: Where the number of the rank that printed it stands.
    clock: int | None  #: Where the hour of its time stamp stands.
    is_dict: bool


def blank(text: str, start: int, end: int) -> str:
    return text[:start] + " " * (end - start) + text[end:]


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _hide_string(match: re.Match[str]) -> str:
    """A string value may be a sampled completion, and what it says is not the trainer's word."""
    if match["key"] or _KEPT_STRING.fullmatch(match[0]):
        return match[0]
    return "'" + " " * (len(match[0]) - 1)


def clean(masked_line: str) -> Cleaned:
    noisy = "(" in masked_line or "[" in masked_line or "=" in masked_line
    text = _NOISE.sub(_spaces, masked_line) if noisy else masked_line
    rank = clock = None
    end = 0
    while prefix := _PREFIX.match(text, end):
        end = prefix.end()
        if prefix["rank"] or prefix["task"]:
            rank = prefix.start("rank" if prefix["rank"] else "task")
        if prefix["clock"]:
            clock = prefix.start("clock")
    if clock is None and (stamp := _CLOCK.search(text, 0, 120)):
        clock = stamp.start("clock")
    text = blank(text, 0, end)
    is_dict = ":" in text and _DICT.search(text) is not None
    if is_dict:
        if quote := _QUOTED_LINE.match(text):
            text = blank(text, 0, quote.end())
        text = _STRING.sub(_hide_string, text)
    return Cleaned(text.rstrip(), rank, clock, is_dict)
