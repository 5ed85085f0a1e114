"""Blanks out the parts of a masked line that are not its message. Lengths never change."""

import re
from typing import NamedTuple

_DATE = r"#[-/]#(?:[-/]#)?"
_RANK = r"(?:(?:global|local|world)[ _]?)?rank"
_DEVICE = rf"(?:{_RANK}|default|trainer|worker|node|gpu|cuda|device|proc(?:ess)?|replica|host|r)"
_PREFIX = re.compile(
    r"[ \t]*+(?:"
    r"\((?:[^()]{0,120}\brank=(?P<ray>#))?[^()]{0,120}pid=#[^)]{0,60}\)"  # Ray
    rf"|[\[(<]{_DEVICE}[ :_=-]{{0,4}}(?P<rank>#)(?: ?/ ?#)?[\])>]:?"  # torchrun
    rf"|(?:{_RANK}|(?:gpu|worker)(?= ?#(?::| \|)))[ :_=-]{{0,2}}(?P<bare>#)(?:/#)?[:,]?(?= |$)"
    r"|\[#,(?P<mpi>#)\]<std(?:out|err)>:"  # mpirun --tag-output
    r"|(?<=#\])\[#\](?= [^\[#])"  # A process id after the time.
    r"|(?P<task>#):(?= |\[|$)"  # srun --label
    r"|\[ {0,6}(?P<boxed>#)\]:?(?= ++[^\[#]|\[[^ #]| \[[^ #])"
    r"|\((?P<share>#)/#\):?(?= )"
    r"|[\w.#-]{1,60}#: (?=[\[(])"  # pdsh
    rf"|\[?(?:{_DATE}[ T_]|[IWEF]# )?(?P<clock>#:#:#)(?:[,.:]#)?(?:Z|[ ]?[+-]#(?::#)?| [AP]M)?\]?"
    r"|#(?:-#-|/#/)#(?= )|#-#(?= )"
    r"|(?!eval|val|test )[\w.#]{1,60}+ - (?=INFO|DEBUG)"  # The logger's name.
    r"|WARNING *+\| [\w.#]{1,80}:[\w<>#]{1,60}:# -(?= (?:step|iter|epoch)\w*[ :=]{1,3}#)"  # loguru
    r"|\[(?:test|dev)[_-](?:run|exp|job|box|node)[\w#-]{0,30}\]"  # A name, and no evaluation.
    r"|\[?(?:INFO|DEBUG)\b *+[\]:]?"
    r"|\[?[\w./-]{1,80}\.py[:(](?:line:? ?)?#(?::[\w<>]{1,60})?[\])]?:?"
    r"|[-|:] (?=.)(?![^|]{0,80}\|[^|]{0,40}\|$)"
    r")",
    re.IGNORECASE,
)
#: A rank's tag may also follow a prefix that we do not know.
_LATE_RANK = re.compile(
    rf"[\[(](?:(?:{_RANK}|gpu)[ :_=-]{{0,4}}(?P<rank>#)(?:/#)?[\])]:?"
    r"|(?<=\] \()(?P<share>#)/#\)(?= ))",
    re.IGNORECASE,
)
_RANK_GROUPS, _LABEL_GROUPS = ("ray", "rank", "bare", "mpi"), ("task", "boxed", "share")
_TAG = re.compile(
    r"(?:\[[A-Za-z][A-Za-z_ ./-]{0,30}\] ?){1,2}|[A-Za-z][A-Za-z_.-]{0,24}(?: [A-Za-z_]{1,16}){0,2}"
)
#: Words that say when or how loudly a line was printed, and not by whom.
_NO_TAG = re.compile(
    r"\b(?:info|debug|warn|warning|error|critical|notice|mon|tue|wed|thu|fri|sat|sun|am|pm"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|new|best|saved?|saving)\b",
    re.IGNORECASE,
)
_CLOCK = re.compile(rf"{_DATE}[ T_](?P<clock>#:#:#)")
#: A number that is printed with its type, as in `tensor(2.5)`.
_WRAPPED_NUMBER = (
    r"\(\[{0,3}(?=[-+]?(?:#|nan|inf)\]{0,3}(?:\)|, (?:device|dtype|grad_fn|requires_grad)=))"
)
_IN_BRACKETS = re.compile(_WRAPPED_NUMBER, re.IGNORECASE)
_TYPE_NAME = re.compile(
    r"\b(?:np\.|numpy\.|torch\.|jnp\.)?(?:u?int#|b?float#|tensor|(?:Device)?array)"
    + _WRAPPED_NUMBER,
    re.IGNORECASE,
)
#: What says nothing wherever it stands, by a piece of text that it is never found without.
_NOISE = {
    "**": re.compile(r"\*(?<!\*\*)\*(?!\*)"),  # Bold type.
    "[#": re.compile(r"\[#(?:;#){0,4}m"),  # A colour code that lost its escape character.
    "=": re.compile(r", (?:device='[\w:#]{1,12}'|dtype=[\w.#]{1,20}|grad_fn=<[\w#]{1,60}>)"),
    # The first policy's value, in a list of pairs.
    "[(#, ": re.compile(r"\[(?<=[:=] \[)\(#, (?='?(?:#|nan)'?\))", re.IGNORECASE),
    " is (#": re.compile(r"\((?<= is \()# (?:sec|min): "),  # The span that a mean is taken over.
    "<tf.": re.compile(r"<tf\.Tensor: [^>]{0,80}?numpy="),
    "[repeated": re.compile(r"\[repeated #x across cluster\].{0,400}"),
    # Python's, which may break into a line of values.
    "Warning: ": re.compile(r"(?<=[| ] )/\S{1,300}\.py:#: \w{0,40}Warning: .*"),
    "last #": re.compile(
        r" \(?(?:(?:over|of|in|for) )?(?:the )?last #(?: [a-z]+)?\)?(?= ?[:=]| is)"
    ),
    "'s ": re.compile(r"(?<=[\w#])'s(?= \w)"),
    # Before the level stands the name of the job, and `vit_test` is no evaluation.
    "INFO": re.compile(
        r"\b(?:[\w#]{1,40}_(?:test|dev)|(?:test|dev)_[\w#]{1,40})\b(?=[^=]{0,40}\bINFO\b)"
    ),
}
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
    label: int | None  #: Where a number stands that may be a rank or a step.


def tag(opening: str) -> str:
    """The name in the text before a line's first field, if that is a name and no more."""
    name = opening.strip(" \t:|-=>*~,{'\"").removesuffix("[").rstrip(" :")
    return name if _TAG.fullmatch(name) and not _NO_TAG.search(name) else ""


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
    text = masked_line
    if "(" in text and _IN_BRACKETS.search(text):
        text = _TYPE_NAME.sub(_spaces, text)
    for cue, noise in _NOISE.items():
        if cue in text:
            text = noise.sub(_spaces, text)
    rank = clock = label = None
    end = 0
    while prefix := _PREFIX.match(text, end):
        end = prefix.end()
        if (group := prefix.lastgroup) in _RANK_GROUPS:
            rank = prefix.start(group)
        elif group in _LABEL_GROUPS:
            label = prefix.start(group)
        elif group:
            clock = prefix.start("clock")
    if rank is None and "#" in text and (late := _LATE_RANK.search(text, end, 160)):
        rank, label = (late.start("rank"), label) if late["rank"] else (None, late.start("share"))
        text = blank(text, *late.span())
    if clock is None and (stamp := _CLOCK.search(text, 0, 120)):
        clock = stamp.start("clock")
    text = blank(text, 0, end)
    is_dict = ("':" in text or '":' in text) and _DICT.search(text) is not None
    if is_dict:
        if quote := _QUOTED_LINE.match(text):
            text = blank(text, 0, quote.end())
        text = _STRING.sub(_hide_string, text)
    return Cleaned(text.rstrip(), rank, clock, is_dict, label)
