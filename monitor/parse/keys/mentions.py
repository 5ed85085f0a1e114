"""An expression that finds known keys in a masked line, however their words are joined."""

import re
from collections.abc import Iterable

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
    known = set(phrases) - {()}
    # A phrase that holds a word which is a phrase by itself needs no expression of its own.
    alone = {phrase[0] for phrase in known if len(phrase) == 1 and len(phrase[0]) > _SHORT}
    needed = (phrase for phrase in sorted(known) if len(phrase) == 1 or alone.isdisjoint(phrase))
    return f"(?:{'|'.join(map(_expression, needed))})"


def _expression(phrase: Phrase) -> str:
    joined = "[^a-z]*".join(_SPELLINGS.get(word) or _DIGITS.sub("#?", word) for word in phrase)
    if len("".join(phrase).encode()) <= _SHORT:
        return EDGE + joined + EDGE
    return joined + EDGE if phrase[-1] == "sec" else joined
