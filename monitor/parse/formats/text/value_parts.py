"""Whether the keys and numbers in a line are logged values, and in which ways to read them."""

import re
from dataclasses import replace

from monitor.core.signals import SIGNALS
from monitor.parse import limits
from monitor.parse.formats.text import fields, prefixes
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.new_line import NewLine
from monitor.parse.formats.text.parts import (
    EpochLine,
    Estimates,
    LabelledValues,
    LinePart,
    ListedValue,
    TooManyKeys,
    ValuesPart,
)
from monitor.parse.keys.schema import COUNTER, GROUP, LOOSE, NONE, STEPPED, EntrySchema

#: `100 loss: 2.5`, `i=100 loss=2.5`, `after 100 steps, loss 2.5`
_BARE_COUNT = re.compile(
    r" *+(?:~|[a-z] ?[:=] *+|after )?(?P<n>#)[ \t,|]++[A-Za-z\[{]", re.IGNORECASE
)
#: nanoGPT's line. Both losses are estimates, made during evaluation.
_ESTIMATES = ("step", "train loss", "val loss")
_PROSE_WORDS = 10  # A line of values has no more words than this, and two more for each value.


def read_stretch(line: NewLine, start: int, end: int) -> list[LinePart]:
    """The parts of a stretch of the line that holds no progress bar."""
    if start >= end:
        return []
    message, end = line.find_message(start, end)
    parts: list[LinePart] = [message] if message else []
    if message and message.message.event is None:
        return parts + line.refuse("known to hold no training values")
    found = line.scan(start, end)
    if len(found.fields) > limits.KEYS:
        return [TooManyKeys()]
    line.template.fields, line.template.not_metrics = found.fields, found.not_metrics
    if not found.fields:
        return parts
    if found.not_metrics or "[{" in line.cleaned.text[start:end]:
        return parts + line.refuse("settings, a sample or a warning")
    grouped = line.cleaned.is_dict and len(found.fields) > 1
    values = line.values(found.fields, "group" if grouped else "line")
    if listed := _listed(line, values, found):
        return [listed, *parts]
    if refusal := _refusal(line, values.schema, found, bool(parts)):
        return parts + line.refuse(refusal)
    if not start and (tag := prefixes.tag(line.cleaned.text[: found.fields[0].start])):
        values = replace(values, tag=tag)
    return [_readings(line, values, found.fields), *parts]


def _listed(line: NewLine, values: ValuesPart, found: fields.Scan) -> ListedValue | None:
    first = found.fields[0]
    if values.schema.slots or found.other_words or not first.joined or len(found.fields) > 1:
        return None
    if " " in first.key and not line.template.indent:
        return None  # It may be a phrase in sampled text.
    values = line.values([first], "group")
    if not values.schema.matches:
        return None
    return ListedValue(replace(values, schema=_as_free_text(values.schema)))


def _as_free_text(schema: EntrySchema) -> EntrySchema:
    """The same keys, weighed like those on the lines around them."""
    return replace(
        schema,
        style="line",
        kind=LOOSE if schema.kind is GROUP else schema.kind,
        matches=tuple(match._replace(loose=True) for match in schema.matches),
        candidates=tuple(
            it._replace(match=it.match._replace(loose=True)) for it in schema.candidates
        ),
    )


def _readings(line: NewLine, values: ValuesPart, found: list[Field]) -> LinePart:
    """The values, or each way to read them where the line alone does not tell."""
    schema = values.schema
    if list(map(line.config.role_of, schema.keys)) in (["epoch"], ["epoch", "epochs"]):
        return EpochLine(values)
    if schema.kind in (LOOSE, GROUP):
        return _labelled(line, values, found)
    if (
        schema.kind is STEPPED
        and schema.keys == _ESTIMATES
        and found[0].terms
        and not any(item.joined for item in found)
    ):
        return Estimates(found[0].terms[0][0], values, line.values(found[2:], "line"))
    return values


def _labelled(line: NewLine, values: ValuesPart, found: list[Field]) -> ValuesPart | LabelledValues:
    """Values with no key for their step may still have a number for it."""
    text, label = line.cleaned.text, line.cleaned.label
    bare = _BARE_COUNT.match(text)
    signals = [item.terms for item in found if line.config.role_of(item.key) in SIGNALS]
    # In `2.5 avg loss`, it is a value with its name after it.
    is_count = bare and line.field("", bare.start("n")).terms not in signals
    if bare and is_count and "epoch" not in values.schema.names:
        label, unknown, ranked = bare.start("n"), values, None
    elif (
        label is not None
        and values.schema.kind is LOOSE
        and values.context == (("rank", line.field("", label)),)
        and not line.masked[label : line.template.indent].endswith("   ")
    ):
        unknown, ranked = replace(values, context=()), values
    else:
        return values
    count = [line.field("progress", label)]
    if line.masked.startswith("#/#", label):
        count.append(line.field("step total", label + 2))
    others = [item for item in found if item.terms != count[0].terms]
    stepped = replace(line.values(count + others, "line"), context=unknown.context, tag=values.tag)
    return LabelledValues(line.number(label), unknown, stepped, ranked)


def _refusal(line: NewLine, schema: EntrySchema, found: fields.Scan, in_message: bool) -> str:
    """Why these are no logged values, if they are not."""
    if in_message:
        return "" if schema.kind is STEPPED else "part of a message"
    if schema.closing or any(map(line.config.is_wanted, schema.keys)):
        return ""
    spoken = found.other_words + sum(max(item.key.count(" ") - 3, 0) for item in found.fields)
    evaluated = any(match.signal.startswith("eval_") for match in schema.matches)
    if schema.kind is COUNTER and not evaluated:
        allowed = 2 + len(found.fields)
    elif schema.kind is NONE and not evaluated:
        known = schema.slots or schema.trainer or sum(f.joined for f in found.fields) > 1
        return "" if known else "no key that is known"
    elif schema.counter is None and not any(item.joined for item in found.fields):
        allowed = len(found.fields)
    else:
        allowed = _PROSE_WORDS + 2 * len(found.fields)
    return "" if spoken <= allowed else "numbers in a sentence"
