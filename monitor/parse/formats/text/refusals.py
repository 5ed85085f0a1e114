"""Words for what became of a line that gave no entry and no event."""

from monitor.parse.formats.text import parts
from monitor.parse.formats.text.headings import Heading
from monitor.parse.formats.text.table import Header

NO_NUMBERS = "no numbers"

#: Whether a line with such a part was of use, and why.
_BY_PART: dict[type, tuple[bool, str]] = {
    Header: (True, "tried as the header of a table"),
    Heading: (True, "a heading for the lines below it"),
    parts.KeyValueRow: (True, "a row of a table of keys and values"),
    parts.MessageMatch: (False, "a known message that reports nothing here"),
    parts.JsonLine: (False, "JSON that cannot be read"),
    parts.TooManyKeys: (False, "too many keys"),
    parts.EvaluationBar: (False, "an evaluation's bar that is not yet full"),
    parts.UntitledBar: (False, "an evaluation's bar that is not yet full"),
    parts.ListedValue: (False, "a key that is known only in part, with no step above it"),
}


def verdict(template: parts.LineTemplate, in_block: bool) -> tuple[bool, str]:
    """`in_block`: a dict or a table over several lines is open after this line."""
    if in_block and (template.opens or template.continues):
        return True, "a line of a dict or table over several lines"
    if template.refusal:
        return False, template.refusal
    for part in template.parts:
        return _BY_PART.get(type(part), (False, "among settings, samples or source code"))
    return False, "numbers with no keys" if template.width else NO_NUMBERS
