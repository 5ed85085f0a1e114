"""What a progress bar gives: its count, its speed and the values that it shows."""

import re
from dataclasses import replace

from monitor.core.signals import SIGNALS
from monitor.parse.formats.text import bars, fields
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.new_line import NewLine
from monitor.parse.formats.text.parts import EvaluationBar, LinePart, UntitledBar, ValuesPart
from monitor.parse.keys.roles import words
from monitor.parse.keys.schema import BAR


def untitled_bar(line: NewLine, bar: re.Match[str]) -> list[LinePart]:
    # A callback may print in the middle of it.
    message, end = line.find_message(*bar.span("postfix"))
    found = _shown(line, bar.start("postfix"), end)
    parts: list[LinePart] = [message] if message else []
    if not any(item.joined for item in found):
        return parts + line.refuse("a progress bar of something else than training")
    values = line.values(found + _count(line, bar), "bar")
    total = line.number(bar.start("total")) if bar["total"] else None
    plain, evaluation = line.values(found, "line"), _evaluation(line, found)
    return [UntitledBar(line.number(bar.start("n")), total, values, plain, evaluation), *parts]


def titled_bar(line: NewLine, bar: re.Match[str], start: int) -> list[LinePart]:
    message, _ = line.find_message(start, bar.end())
    if message and message.message.event is None:
        return line.refuse("known to hold no training values")
    title = set(words(line.cleaned.text[start : bar.start()]))
    unit, _, per = (bar["unit"] or "it").strip().lower().partition("/")
    in_title = _shown(line, start, bar.start())
    found = in_title + _shown(line, *bar.span("postfix"))
    # A title may show a `val_loss`. Only what comes before its values names the task.
    valued = (item.start for item in in_title if line.config.role_of(item.key) in SIGNALS)
    task = words(line.cleaned.text[start : next(valued, bar.start())])
    if not line.config.key_rules.evaluation.isdisjoint(task):
        found = [item for item in found if line.config.role_of(item.key) not in ("epoch", "epochs")]
        if bar["total"] and any(item.joined for item in found):
            return [EvaluationBar(line.number(bar.start("n")), _evaluation(line, found))]
        return line.refuse("a progress bar of evaluation")
    values = line.values(found + _count(line, bar), "bar")
    other_task = bars.OTHER_TASKS.search(" ".join(title)) or (
        title and title.isdisjoint(bars.TRAINING_TITLES)
    )
    if values.schema.kind is not BAR and (other_task or bars.STEP_UNITS.isdisjoint((unit, per))):
        return line.refuse("a progress bar of something else than training")
    shows_mean = values.schema.trainer and values.schema.trainer.bar_shows_mean
    context = values.context
    if shows_mean and "passed" in bar.re.groupindex:
        terms = tuple((line.number(at), by) for at, by in fields.clock_terms(*bar.span("passed")))
        context += (("stamp", Field("", terms)),)
    elif bar["rate"] and not shows_mean:
        context += (("pace" if unit == "s" else "rate", line.field("", bar.start("rate"))),)
    return [replace(values, context=context, clock=None)]


def _evaluation(line: NewLine, found: list[Field]) -> ValuesPart:
    return line.values(fields.as_evaluation(found, line.config.key_rules), "line")


def _count(line: NewLine, bar: re.Match[str]) -> list[Field]:
    count = line.field("progress", bar.start("n" if bar["n"] else "count"))
    return [count, line.field("step total", bar.start("total"))] if bar["total"] else [count]


def _shown(line: NewLine, start: int, end: int) -> list[Field]:
    """The fields on a bar, without those that its own count and clock stand for."""
    found = line.scan(start, end).fields if start < end else []
    return [
        item for item in found if line.config.role_of(item.key) not in ("step", "total", "time")
    ]
