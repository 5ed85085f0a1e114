"""Proposes a pattern that would read a kind of line which was refused."""

import re

from monitor.core.redaction import excerpt
from monitor.core.signals import SIGNALS
from monitor.parse.config import MAPPABLE, ParserConfig

NUMBER = re.compile(r"(?:(?<!\w)[-+])?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"[^\W\d][\w/]*")
_SPECIAL = re.compile(r"[\\.^$*+?()\[\]{}|]")
_ANY_NUMBER = r"[-+\d.,e]+"
_VALUE = r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|(?i:nan|inf))"
_COUNT = r"\d+(?:,\d{3})*"
#: The parts of a date or of a time of day have no more than one of these between them.
_MARKS = frozenset(":-T")
_LONGEST_LITERAL, _WORDS_BACK = 24, 3


def propose(first: str, last: str, config: ParserConfig) -> tuple[str, dict[str, str]] | None:
    """From a kind's first and last line: a pattern, and what its groups take from the first.

    It is built from the redacted line, so it holds no secret, and is tried on the real ones.
    """
    text = excerpt(first)
    numbers = list(NUMBER.finditer(text))
    between = NUMBER.split(text)
    names = _name_groups(
        [each[0] for each in numbers], NUMBER.findall(excerpt(last)), between, config
    )
    if SIGNALS.keys().isdisjoint(names.values()):
        return None
    # It begins at a word, or with the line.
    start = max((at for at in range(min(names) + 1) if _WORD.search(between[at])), default=0)
    pattern = "" if _WORD.search(between[start]) else r"^\s*"
    for at in range(start, max(names) + 1):
        literal = between[at]
        if len(literal) > _LONGEST_LITERAL:
            literal = literal[-_LONGEST_LITERAL:].split(" ", 1)[-1]
            pattern += ".*?" * bool(pattern)
        literal = literal.lstrip() if at == start else literal
        pattern += r"\s+".join(_SPECIAL.sub(r"\\\g<0>", word) for word in literal.split(" "))
        group = _COUNT if names.get(at) == "step" else _VALUE
        pattern += f"(?P<{names[at]}>{group})" if at in names else _ANY_NUMBER
    taken = {name: numbers[at][0] for at, name in sorted(names.items())}
    (regex,) = ParserConfig.load(patterns=[pattern]).patterns
    match = regex.search(first)
    return (pattern, taken) if match and match.groupdict() == taken and regex.search(last) else None


def _name_groups(
    numbers: list[str], later: list[str], between: list[str], config: ParserConfig
) -> dict[int, str]:
    """By the words before each number; or else a count that rose, and a fraction that changed."""
    names: dict[int, str] = {}
    for at in range(len(numbers)):
        meant = map(config.key_rules.key_role, reversed(_WORD.findall(between[at])[-_WORDS_BACK:]))
        role = next((it.role for it in meant if it and it.role in MAPPABLE), None)
        if role and role not in names.values():
            names[at] = role
    if len(later) != len(numbers):
        return names
    changed = [at for at, (old, new) in enumerate(zip(numbers, later, strict=True)) if old != new]
    free = [at for at in changed if at not in names and _MARKS.isdisjoint(between[at : at + 2])]
    whole = [at for at in free if (numbers[at] + later[at]).replace(",", "").isdigit()]
    rose = [at for at in whole if _count(later[at]) > _count(numbers[at])]
    if rose and "step" not in names.values():
        names[rose[0]] = "step"
    fractions = [at for at in free if at not in whole]
    if fractions and SIGNALS.keys().isdisjoint(names.values()):
        names[fractions[0]] = "loss"
    return names


def _count(text: str) -> int:
    return int(text.replace(",", ""))
