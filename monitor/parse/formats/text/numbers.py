"""The numbers of one line, converted only when a template asks for them."""

from collections.abc import Iterable

from monitor.parse.entry import Entry
from monitor.parse.formats.text.fields import DECIMALS, Field
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.parts import ValuesPart
from monitor.parse.formats.values import EntryBuilder

#: As they are written, one for each `#` of the masked line.
Numbers = list[bytes]


def field_value(field: Field, numbers: Numbers) -> float | None:
    total = field.constant
    for at, factor in field.terms:
        if factor == DECIMALS:
            return to_float(numbers[at - 1] + b"," + numbers[at], is_count=False)
        if (number := to_float(numbers[at])) is None:
            return None
        total += number * factor
    return total


def add_fields(
    entry: EntryBuilder, fields: Iterable[Field], numbers: Numbers, prefix: str = ""
) -> None:
    for field in fields:
        if (number := field_value(field, numbers)) is not None:
            entry.add(prefix + field.key, number)


def read_entry(part: ValuesPart, numbers: Numbers, line: int, text: str) -> Entry:
    values: list[float | None]
    try:
        values = list(map(float, map(numbers.__getitem__, part.places)))
    except ValueError:
        values = [to_float(numbers[at], at not in part.fractions) for at in part.places]
    for position, field in part.computed:
        values.insert(position, field_value(field, numbers))
    context = _context(part, numbers) if part.context or part.clock is not None else None
    return Entry(part.schema, values, line, text, context, part.tag)


def _context(part: ValuesPart, numbers: Numbers) -> dict[str, float]:
    context = {}
    for role, field in part.context:
        # A rank that is no whole number is a measure of ranking quality.
        number = field_value(field, numbers)
        if number is not None and (role != "rank" or number.is_integer()):
            context[role] = number
    if (at := part.clock) is not None:
        try:
            second = float(numbers[at + 2].replace(b",", b"."))
            context["stamp"] = int(numbers[at]) * 3600 + int(numbers[at + 1]) * 60 + second
        except ValueError:
            pass  # It only looks like a time of day.
    return context


def unmask(masked_line: str, first: int, numbers: Numbers) -> str:
    """The text that a piece of the masked line stands for. `first` is its first number."""
    head, *rest = masked_line.split("#")
    return head + "".join(numbers[at].decode() + piece for at, piece in enumerate(rest, first))
