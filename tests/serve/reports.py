"""Hand-built reports, and a daemon that only holds them."""

import math
import time
from dataclasses import dataclass, field, replace

from monitor.core.model import Incident, PredictionInterval, RunIdentity
from monitor.core.run_summary import RunSummary, SummaryCurve, Sweep
from monitor.core.series import Curve
from monitor.notify.archive import ArchivedAlert
from monitor.reports.report import RunReport, SignalReport
from monitor.serve.view import DaemonStatus

HTML = """</title></pre></script>"'><img src=x onerror="document.body.id='owned'"><b id=x>&amp;"""


def curve(values, steps=None):
    made = Curve()
    made.extend(1, steps or range(len(values)), values)
    return made


def signal(values, key="key", steps=None, forecast=None):
    made = curve(values, steps)
    return SignalReport(key, len(values), values[0], values[-1], made.outline(None), forecast, made)


def incident(**fields):
    usual = {
        "id": "3f9c",
        "kind": "reward_collapse",
        "rule": "reward_collapse",
        "signal": "reward",
        "severity": "critical",
        "attempt": 1,
        "step": 160,
        "record": 161,
        "line": 322,
        "onset_step": 150,
        "summary": "Reward fell from 0.9 to -1.2 since step 150",
        "before": 0.9,
        "after": -1.2,
        "excerpt": ("step 160 reward -1.2 prompt: a private sentence",),
        "checkpoint": "/private/checkpoint-100",
        "advice": ("Go back to the last checkpoint.",),
    }
    return Incident(**usual | fields)


def report(name="ppo/train", **fields):
    """A healthy run, at step 200."""
    reward = [0.9 + math.sin(step) / 20 for step in range(201)]
    interval = PredictionInterval(200, (0.8, 0.7), (0.9, 0.91), (1.0, 1.1))
    usual = {
        "run": name,
        "paths": [f"logs/{name}.log"],
        "labels": {"instance": "node7", "team": "rl"},
        "format": "verl",
        "records": 201,
        "last_step": 200,
        "last_step_at": time.time() - 300,
        "signals": {"reward": signal(reward, "critic/score/mean", forecast=interval)},
        "unused_keys": ["private words"],
        "armed": ["reward_collapse", "stall"],
    }
    return RunReport(**usual | fields)


def collapsed(name="ppo/train", **fields):
    found = incident(**fields)
    return report(
        name, incidents=[found], incident_counts={found.kind: 1} if found.is_alert else {}
    )


def sweep(names, label=""):
    curves = [{"reward": SummaryCurve("r", [1, 2, 3], [0.0, n, n])} for n, _ in enumerate(names)]
    runs = zip(map(RunIdentity, names), curves, strict=True)
    return Sweep([RunSummary(run, "", (), None, own) for run, own in runs], label)


def all_html():
    """A run in which every text that can come from outside is HTML."""
    words = {"summary": HTML, "excerpt": (HTML,), "advice": (HTML,), "checkpoint": HTML}
    return report(
        HTML,
        labels={"team": HTML},
        format=HTML,
        armed=[HTML],
        unused_keys=[HTML],
        signals={"reward": signal([1.0] * 201, HTML)},
        incidents=[incident(kind="custom", rule=HTML, **words)],
    )


@dataclass
class FakeDaemon:
    """A `DaemonView` of fixed reports."""

    reports: list = field(default_factory=list)
    is_healthy: bool = True
    is_ready: bool = True
    made_token: str | None = None
    daemon: DaemonStatus = field(default_factory=DaemonStatus)

    def runs(self):
        return [
            replace(run, signals={k: replace(s, points=None) for k, s in run.signals.items()})
            for run in self.reports
        ]

    def history(self, since):
        return self.runs()

    def past_run(self, name, key):
        return None

    def unread(self):
        return []

    def run(self, name):
        return next((run for run in self.reports if run.run == name), None)

    @property
    def on_call(self):
        return self

    def alerts(self, since):
        return [
            ArchivedAlert(RunIdentity(run.run), incident, 0.0)
            for run in self.reports
            for incident in run.incidents
        ]

    def healthy(self):
        return self.is_healthy

    def status(self):
        return self.daemon
