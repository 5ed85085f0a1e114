"""Tells prose, such as sampled completions, from logged values, without reading its numbers."""

import re

from monitor.parse.keys.mentions import Mentions

#: A line this short is quickly read, and may be one value under a heading.
_SHORTEST = 24
#: So many of these words make a sentence; more if it names a step or a time, as `done with step
#: 5 in 2 s` does.
_IN_SENTENCE, _IN_SENTENCE_WITH_STEP = 2, 4
_SENTENCE_WORDS = frozenset(
    "a an the and or but so then that this these which we you they it its is are was were be "  # noqa: SIM905
    "has have can will of to in on for with from by as".split()
)
#: A number that is joined to a key, or that counts with no key, as in `3/100` and `[3]`.
_VALUE = re.compile(r"""[:=\uff1a/\[][ \t'"\[(~+-]*+(?:#|nan|inf)|', *+#""", re.IGNORECASE)


def is_prose(masked_line: str, mentions: Mentions) -> bool:
    """Whether it names no signal, and is a sentence or else has nothing like a key or a count."""
    if len(masked_line.lstrip()) < _SHORTEST or "signal" in (named := mentions.find(masked_line)):
        return False
    needed = _IN_SENTENCE_WITH_STEP if named else _IN_SENTENCE
    if len(_SENTENCE_WORDS.intersection(masked_line.split())) >= needed:
        return True
    return not named and not _VALUE.search(masked_line)
