"""An expression that finds known keys in a masked line, however their words are joined."""

import re
from collections.abc import Iterable, Iterator

Phrase = tuple[str, ...]

#: A phrase this short is looked for whole. A longer one may be glued to others, as in `valloss`.
_SHORT = 3
#: `per sec` is also written with a slash, as in `tok/s` and `s/it`.
_SPELLINGS = {"per": "(?:per|/)", "sec": "s(?:ec(?:ond)?s?)?"}
#: Where a word of a key begins or ends.
EDGE = r"(?:\b|_)"
_DIGITS = re.compile(r"\d+")


def any_of(phrases: Iterable[Phrase]) -> str:
    """For RE2, in lower case."""
    return f"(?:{'|'.join(_expressions(set(phrases)))})"


def _expressions(phrases: set[Phrase]) -> Iterator[str]:
    """A phrase that holds a word which is a phrase by itself needs none of its own."""
    alone = {phrase[0] for phrase in phrases if len(phrase) == 1 and len(phrase[0]) > _SHORT}
    for phrase in sorted(phrases):
        if len(phrase) == 1 or (phrase and alone.isdisjoint(phrase)):
            words = (_SPELLINGS.get(word) or _DIGITS.sub("#?", word) for word in phrase)
            expression = "[^a-z]*".join(words)
            if len("".join(phrase).encode()) <= _SHORT:
                expression = EDGE + expression + EDGE
            elif phrase[-1] == "sec":
                expression += EDGE
            yield expression
