"""The words of a message, free of any service's markup. Each string is one printable line."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal, TypeVar

from monitor.core.formatting import RESTART, counted, duration, number, printable, some, sparkline
from monitor.core.model import Cause, Incident
from monitor.core.trials import TRIAL
from monitor.notify.notification import (
    CurrentState,
    FinishedJob,
    Notice,
    Notification,
    run_link,
    urgency,
)

Tone = Literal["critical", "warning", "good", "neutral"]
Block = TypeVar("Block")

MARKS: dict[Tone, str] = {"critical": "🔴", "warning": "🟠", "good": "✅", "neutral": "⚪"}
TEST_RULE = "test_alert"  #: Of the alert that `test-alert` sends.
_TONES: tuple[Tone, ...] = ("critical", "warning", "neutral", "good")  # Worst first.
_NAMES = {
    "kl_blowup": "KL blow-up",
    "nonfinite": "NaN or infinity",
    "blind": "Blind spot",
}
_ENDINGS = {
    "recovered": "{} is over, but not all is well",
    "withdrawn": "{} is no longer predicted",
    "superseded": "{} closed, as the run restarted",
    "expired": "{} is no longer watched",
    "false_alarm": "{} closed as a false alarm",
}
_LINE, _SUMMARY = 300, 800  # A summary ends with what `run` has done about it.
_SPARK = 24  # Bars that fit on one line of a phone.
_DIGEST_EXAMPLES = 3
_MOST_ALIKE = 8  # Runs whose names leave room for advice and log lines.


@dataclass(frozen=True, kw_only=True)
class NotificationContent:
    title: str
    tone: Tone
    lines: list[str]
    spark: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    excerpt: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    log_first: bool = False  #: No curve tells what happened, so the log goes before the advice.
    labels: str = ""
    link: str | None = None

    @property
    def heading(self) -> str:
        return f"{MARKS[self.tone]} {self.title}"

    def in_order(self, advice: list[Block], log: list[Block]) -> list[Block]:
        """A service's own rendering of the two, with the one that matters more in front.

        One that has nothing to show is left out.
        """
        advice, log = advice if self.advice else [], log if self.excerpt else []
        return log + advice if self.log_first else advice + log

    def plain(self) -> str:
        """All but the title, as text."""
        lines = [*self.lines, self.spark, *(f"{k}: {v}" for k, v in self.facts.items())]
        lines += self.in_order(
            [f"Try: {line}" for line in self.advice], [f"Log: {line}" for line in self.excerpt]
        )
        return "\n".join(filter(None, [*lines, self.labels, self.link]))


def clip(text: str, limit: int) -> str:
    """At most `limit` UTF-16 units, which is how the services count characters."""
    units = text.encode("utf-16-le", "replace")
    if len(units) <= 2 * limit:
        return text
    return units[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"


def shared(maps: Sequence[dict[str, str]]) -> dict[str, str]:
    """The items that all of them have."""
    return {k: v for k, v in maps[0].items() if all(other.get(k) == v for other in maps)}


def render(notification: Notification, external_url: str | None) -> NotificationContent:
    # Each alert group is described as it is by now.
    latest = list({notice.group_id: notice for notice in notification.notices}.values())
    if len(notification.notices) == 1 or (len(latest) == 1 and latest[0].reason != "ended"):
        return render_notice(latest[0], external_url)
    return _digest(latest, external_url)


def render_notice(notice: Notice, external_url: str | None) -> NotificationContent:
    job, run = notice.finished, notice.run
    if notice.report:
        title, *lines = notice.report
        lines = [*filter(None, lines)] or ["Nothing ran."]
        return NotificationContent(title=title, tone="neutral", lines=lines, link=external_url)
    lines = _job_lines(job) if job else _summaries(notice)
    facts = (
        {"Last checkpoint": job.checkpoint, "Alerts": job.alerts or None} if job else _facts(notice)
    )
    content = NotificationContent(
        title=f"{_headline(notice)} · {_line(run.name)}",
        tone=_tone(notice),
        lines=_lines(lines, 13 if job else 8, _SUMMARY) or [_headline(notice)],
        facts={name: _line(str(value)) for name, value in facts.items() if value not in (None, "")},
        labels=_labels(run.labels),
        link=run_link(external_url, run),
    )
    if job or not notice.primary.active:
        return content
    shown = [notice.primary, *notice.incidents]
    return replace(
        content,
        lines=content.lines + _lines((line for each in shown for line in each.observations), 12),
        spark=_spark(notice.primary.recent),
        excerpt=_lines((line for incident in shown for line in incident.excerpt), 8),
        advice=_lines((line for incident in shown for line in incident.advice), 3),
        log_first=notice.primary.signal is None,
    )


def _labels(labels: dict[str, str]) -> str:
    return _line(", ".join(f"{name}={value}" for name, value in labels.items()), 1000)


def _job_lines(job: FinishedJob) -> list[str]:
    return [
        _finished_summary(job),
        *job.trials[1:],
        *(
            f"{title}: final {number(last)}"
            + ("" if best is None else f", best {number(best)} at step {step}")
            for title, last, best, step in job.values
        ),
        *(f"Not recovered: {summary}" for summary in job.still_open),
        *(f"Note: {summary}" for summary in job.notes),
    ]


def _finished_summary(job: FinishedJob) -> str:
    text = f"Finished after {'' if job.seen_from_start else 'at least '}{duration(job.seconds)}"
    if job.step is not None:
        text += f", at step {job.step}" + f" of {job.total_steps}" * bool(job.total_steps)
    return ". ".join([text, *job.trials[:1]])


def _line(text: str, limit: int = _LINE) -> str:
    return clip(printable(text).strip(), limit)


def _spark(values: Sequence[float]) -> str:
    """Nothing for a flat line. Values that end in NaN are not averaged, which would hide that."""
    if values and not math.isfinite(values[-1]):
        values = values[-_SPARK:]
    bars = sparkline(values, _SPARK)
    return bars if len(set(bars)) > 1 else ""


def _lines(texts: Iterable[str], most: int, limit: int = _LINE) -> list[str]:
    return list(dict.fromkeys(filter(None, (_line(text, limit) for text in texts))))[:most]


def incident_name(incident: Incident) -> str:
    if incident.kind == "custom":
        return "Test alert" if incident.rule == TEST_RULE else _line(f"Rule {incident.rule}", 60)
    return _NAMES.get(incident.kind) or incident.kind.replace("_", " ").capitalize()


def _headline(notice: Notice) -> str:
    if notice.finished and notice.finished.has_failed_trials:
        return f"Finished: {notice.finished.trials[0].partition(',')[0]}"
    if notice.finished:
        return "Finished, but not all is well" if notice.finished.still_open else "Finished"
    primary = notice.primary
    if _tone(notice) == "good":
        return f"Resolved: {incident_name(primary)}"
    if primary.end_reason == "superseded" and primary.is_of_trial_alone:
        return f"{incident_name(primary)} closed, as its trial is over"
    if primary.end_reason:
        return _ENDINGS[primary.end_reason].format(incident_name(primary))
    state: str = "predicted" if primary.predicted else primary.severity
    if notice.reason == "reminder":
        state = f"still {state}"
    elif notice.reason == "escalated" and state == "critical":
        state = "now critical"
    elif notice.reason == "escalated" and state == "warning" and notice.previous:
        state = "warning, as predicted"  # Only a prediction is less urgent than a warning.
    return f"{incident_name(primary)} ({state})"


def _tone(notice: Notice) -> Tone:
    if job := notice.finished:
        return "warning" if job.has_failed_trials else "neutral" if job.still_open else "good"
    if notice.active:
        return "critical" if notice.severity == "critical" else "warning"
    endings = {incident.end_reason for incident in notice.incidents} - {"withdrawn"}
    return "good" if endings == {"recovered"} else "neutral"


def _summaries(notice: Notice) -> list[str]:
    primary = notice.primary
    was = {None: "", "recovered": "Recovered from: "}.get(primary.end_reason, "Was: ")
    return [was + primary.summary] + [
        f"{'Still open' if other.active and not primary.active else 'Also'}: {other.summary}"
        for other in notice.incidents + notice.others
        if other is not primary
    ]


def _facts(notice: Notice) -> dict[str, object]:
    """What the summary has not said already: a phone shows little. None is left out."""
    primary, current = notice.primary, notice.current or CurrentState()

    def unsaid(value: object, *words: str) -> object:
        return None if all(_mentions(primary.summary, each) for each in words) else value

    facts = {"Since step": unsaid(primary.onset_step, f"step {primary.onset_step}")}
    if primary.active:
        seen = "Seen at step" if notice.reason == "opened" else "First seen at step"
        facts[seen] = unsaid(primary.step, f"step {primary.step}")
        if primary.before is not None and primary.after is not None:
            values = number(primary.before), number(primary.after)
            facts["Before → after"] = unsaid(" → ".join(values), *values)
        facts["Last checkpoint before it"] = " ".join((primary.checkpoint or "").split())
        if primary.signal is None and not primary.is_of_trial_alone:
            facts |= _whereabouts(primary.cause, current)
    else:
        facts["Until step"] = primary.end_step
    # A trial's signal may be of the next trial by now.
    latest = None if TRIAL in primary.labels else current.values.get(primary.key)
    is_later = latest and (notice.reason != "opened" or latest[2] != primary.step)
    if latest and is_later and primary.end_reason in (None, "recovered"):
        if not primary.active and primary.after is not None:
            facts["At the alert"] = unsaid(number(primary.after), number(primary.after))
        title, value, step = latest
        facts["Now"] = f"{title} {number(value)}" + f" at step {step}" * (step is not None)
    if primary.started_at and notice.reason in ("reminder", "ended"):
        facts["Open for"] = duration(max(0.0, (primary.ended_at or notice.at) - primary.started_at))
    return facts | {
        "Attempt": primary.attempt if primary.attempt > 1 and TRIAL not in primary.labels else None,
        "To acknowledge": f"runvitals ack {primary.id[:8]}" if primary.active else None,
    }


def _whereabouts(cause: Cause | None, job: CurrentState) -> dict[str, object]:
    """What it takes to go to a job that has died or hung, and to start it again."""
    return {
        "A restart": cause and RESTART[cause.restart],
        "Host": (cause and cause.host) or job.host,
        "Log file": some(job.logs, 2),
        "Command": shlex.join(job.command),
    }


def _mentions(text: str, words: str) -> bool:
    """As words of their own: neither 0.5 nor -5 mentions 5."""
    return bool(re.search(rf"(?<!\S){re.escape(words)}(?![.,]?\w)", text, re.IGNORECASE))


def _example(notice: Notice) -> str:
    """What is still wrong with the run, or else what was."""
    if notice.finished:
        return _finished_summary(notice.finished)
    return max(notice.active or [notice.primary], key=urgency).summary


def _digest(notices: Sequence[Notice], external_url: str | None) -> NotificationContent:
    """Worst first, and long lists of names last: a service that cuts the text cuts the least."""
    groups: dict[str, dict[str, Notice]] = defaultdict(dict)
    for notice in sorted(notices, key=lambda notice: _TONES.index(_tone(notice))):
        groups[f"{MARKS[_tone(notice)]} {_headline(notice)}"][notice.run.name] = notice
    lines, names = [], []
    for heading, runs in groups.items():
        lines.append(f"{heading}: {counted(len(runs), 'run')}")
        lines += [
            _line(f"• {name}: {_example(runs[name])}") for name in islice(runs, _DIGEST_EXAMPLES)
        ]
        if more := list(runs)[_DIGEST_EXAMPLES:]:
            names.append(f"{heading}, also: {', '.join(map(_line, more))}")
    counts = {
        ("run", "in trouble"): len({notice.run.name for notice in notices if notice.active}),
        ("incident", "over"): sum(not (notice.active or notice.finished) for notice in notices),
        ("run", "finished"): sum(bool(notice.finished) for notice in notices),
    }
    parts = [f"{counted(count, noun)} {how}" for (noun, how), count in counts.items() if count]
    digest = NotificationContent(
        title=f"Digest: {', '.join(parts)}",
        tone=min(map(_tone, notices), key=_TONES.index),
        lines=lines + names,
        labels=_labels(shared([notice.run.labels for notice in notices])),
        link=external_url,
    )
    if len(groups) > 1 or len(notices) > _MOST_ALIKE or not notices[0].active:
        return digest
    # It is likely to be one failure, so the first run's evidence stands for all.
    first = render_notice(notices[0], external_url)
    acks = "; ".join(f"runvitals ack {each.active[0].id[:8]}" for each in notices)
    return replace(
        digest, facts={"To acknowledge": acks}, excerpt=first.excerpt, advice=first.advice
    )
