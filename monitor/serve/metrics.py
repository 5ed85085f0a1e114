"""/metrics, built from the reports at each scrape, so that no value can go stale."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from monitor.core.model import SEVERITY_RANK, Status
from monitor.core.signals import SIGNALS
from monitor.core.version import __version__
from monitor.detect.detectors import KINDS
from monitor.reports.report import RunReport
from monitor.serve.view import Area, DaemonStatus

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
#: A run that is not running shows its last values this long: enough for any scrape to get them.
LINGER_SECONDS = 15 * 60

_SIGNAL_METRICS = {name: name + "_seconds" * signal.in_seconds for name, signal in SIGNALS.items()}
#: Every metric, without its prefix. Those that end in `_total` are counters, the rest gauges.
HELP = {
    **{_SIGNAL_METRICS[name]: signal.help for name, signal in SIGNALS.items()},
    "forecast": "Quantiles of a signal at the far end of its forecast.",
    "run_info": "Always 1; its labels give the run's format and status.",
    "dormant": "1 while the run is old history, whose incidents are not sent.",
    "step": "Latest step.",
    "planned_steps": "Last planned step, where the log tells it.",
    "last_step_timestamp_seconds": "When the latest step was logged.",
    "records_total": "Logged training steps, over all attempts.",
    "attempts_total": "Attempts: one more each time the step count goes back.",
    "overflows_total": "Optimizer steps skipped because of an overflow.",
    "detectors_armed": "Rules that have what they need to fire.",
    "tail_lag_bytes": "Bytes written to the run's files and not yet read.",
    "skipped_input_total": "Pieces of input that were past a limit, and not read.",
    "incident_active": "1 while such an incident is open and is not old history, else 0.",
    "incident_muted": "1 while every such open incident is muted, else 0.",
    "incidents_total": "Incidents that reached warning or critical.",
    "crashes_total": "Crashes, by their cause.",
    "lost_seconds": "Time whose work was not kept, over all attempts.",
    "gpus": "GPUs that the job has, where that is known.",
    "build_info": "Always 1; its label gives the version.",
    "healthy": "1 while the poll loop runs, 0 if it is stuck.",
    "runs": "Runs being watched.",
    "problems": "Current faults of the daemon's own; its front page names them.",
    "notifications_total": "Attempts to deliver a message.",
    "mutes": "Mutes in force.",
    "outbox_pending": "Messages not yet delivered.",
}
_OWN_LABELS = {"run", "kind", "severity", "signal", "bound", "format", "status", "reason", "cause"}
_PROMETHEUS_LABELS = {"job", "le", "quantile"}
_NOT_FINITE = {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}

#: A metric's name, its labels as they are written (each after a comma), and its value.
MetricSample = tuple[str, str, float | None]


def render_metrics(
    runs: Sequence[RunReport], status: DaemonStatus, healthy: bool, now: float
) -> bytes:
    """Prometheus's text format.

    The lines are written here, because prometheus_client escapes and sorts the labels of each
    sample anew, which takes it over a second for 1,000 runs.
    """
    from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

    lines: dict[str, list[str]] = {name: [] for name in HELP}
    sources = [(_run_labels(run), _run_samples(run, now)) for run in runs]
    for common, samples in [*sources, ("", _daemon_samples(runs, status, healthy))]:
        for name, own, value in samples:
            if value is not None:
                labels = f"{{{(common + own)[1:]}}}" if common or own else ""
                text = str(value)
                lines[name].append(f"runvitals_{name}{labels} {_NOT_FINITE.get(text, text)}\n")
    families = [
        f"# HELP runvitals_{name} {HELP[name]}\n"
        f"# TYPE runvitals_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        + "".join(samples)
        for name, samples in lines.items()
        if samples
    ]
    process = CollectorRegistry()
    ProcessCollector(registry=process)
    return "".join(families).encode() + generate_latest(process)


def _label(name: str, value: str) -> str:
    # File names need not be UTF-8; spelling out their odd bytes keeps two such runs apart.
    value = value.encode(errors="backslashreplace").decode()
    value = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f',{name}="{value}"'


def _run_labels(run: RunReport) -> str:
    labels = {"run": run.run}
    for key, value in run.labels.items():
        name = re.sub(r"\W", "_", key, flags=re.ASCII)
        if name in _OWN_LABELS or name in _PROMETHEUS_LABELS or not name[:1].isalpha():
            name = f"label_{name}"
        if name != "instance":
            labels[name] = value
    return "".join(_label(name, value) for name, value in labels.items())


def _run_samples(run: RunReport, now: float) -> Iterator[MetricSample]:
    yield "run_info", _label("format", run.format or "") + f',status="{run.status}"', 1
    figures = {
        "dormant": int(run.dormant),
        "step": run.last_step,
        "planned_steps": run.total_steps,
        "last_step_timestamp_seconds": run.last_step_at,
        "records_total": run.records,
        "attempts_total": run.attempts,
        "overflows_total": run.overflows,
        "detectors_armed": len(run.armed),
        "tail_lag_bytes": run.lag_bytes,
        "lost_seconds": run.lost_seconds,
        "gpus": run.gpus,
    }
    yield from ((name, "", value) for name, value in figures.items())
    for reason, count in run.skipped_input.items():
        yield "skipped_input_total", f',reason="{reason}"', count
    # Counted from 0, or `increase()` would miss a run's first incident.
    for kind, count in (dict.fromkeys(KINDS, 0) | run.incident_counts).items():
        yield "incidents_total", f',kind="{kind}"', count
    crashes = (each for each in run.incidents if each.end_reason != "false_alarm")
    for cause, count in Counter(each.cause.kind for each in crashes if each.cause).items():
        yield "crashes_total", f',cause="{cause}"', count
    # What the daemon holds back from its own receivers must not page through Prometheus either.
    active = {(i.kind, i.severity) for i in run.incidents if i.active and not run.dormant}
    unmuted = {(i.kind, i.severity) for i in run.incidents if i.active and not i.muted}
    for kind in dict.fromkeys(each.kind for each in run.incidents):
        for severity in SEVERITY_RANK:  # All of them, so that an escalation leaves a 0 behind.
            labels = f',kind="{kind}",severity="{severity}"'
            yield "incident_active", labels, int((kind, severity) in active)
            yield "incident_muted", labels, int((kind, severity) in active - unmuted)

    running = run.status == "running"
    if running or now - (run.last_step_at or 0) < LINGER_SECONDS:
        for name, signal in run.signals.items():
            yield _SIGNAL_METRICS[name], "", signal.last
            for bound, values in (
                signal.forecast.bounds.items() if running and signal.forecast else ()
            ):
                yield "forecast", f',signal="{name}",bound="{bound}"', values[-1]


def _daemon_samples(
    runs: Sequence[RunReport], status: DaemonStatus, healthy: bool
) -> Iterator[MetricSample]:
    yield "build_info", _label("version", __version__), 1
    yield "healthy", "", int(healthy)
    for name in get_args(Status):
        yield "runs", _label("status", name), sum(run.status == name for run in runs)
    for area in get_args(Area):
        yield "problems", _label("area", area), sum(each.area == area for each in status.problems)
    for (receiver, outcome), count in status.notifications.items():
        yield (
            "notifications_total",
            _label("receiver", receiver) + _label("outcome", outcome),
            count,
        )
    yield "mutes", "", len(status.mutes)
    yield "outbox_pending", "", status.outbox_pending
