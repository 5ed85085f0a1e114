"""The dashboards and the Prometheus rules show every signal, kind of incident and status."""

import json
import re
import subprocess
import time
from pathlib import Path
from typing import get_args

import pytest
import yaml

from monitor.core.model import Severity, Status
from monitor.core.signals import SIGNALS
from monitor.detect.detectors import KINDS
from monitor.serve.metrics import render_metrics
from monitor.serve.view import DaemonStatus
from tests.serve.reports import incident, report, signal

ROOT = Path(__file__).parents[2]
STATUSES, SEVERITIES = get_args(Status), get_args(Severity)


def panels(dashboard):
    board = json.loads((ROOT / f"deploy/grafana/dashboards/{dashboard}.json").read_text())
    return {panel["title"]: panel for panel in board["panels"]}


def query(dashboard, title):
    expression = panels(dashboard)[title]["targets"][0]["expr"]
    return expression.replace("$instance", ".*").replace("$run", "all")


@pytest.fixture
def prometheus_gives(program, tmp_path):
    """Holds queries to their results, after 30 minutes of the daemon's metrics for some runs."""

    def check(runs, expected):
        text = render_metrics(runs, DaemonStatus(), True, time.time()).decode()
        samples = re.findall(r"^(runvitals_.+) (\S+)$", text, re.MULTILINE)
        samples.append(('up{job="runvitals"}', "1"))
        cases = [
            {
                "expr": expression,
                "eval_time": "30m",
                "exp_samples": [{"labels": labels, "value": 1} for labels in series],
            }
            for expression, series in expected.items()
        ]
        inputs = [{"series": series, "values": f"{value}+0x30"} for series, value in samples]
        suite = {
            "rule_files": [str(ROOT / "rules/prometheus/runvitals.rules.yaml")],
            "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": cases}],
        }
        (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
        command = [program("promtool"), "test", "rules", tmp_path / "suite.yaml"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


def test_each_signal_has_a_panel_that_shows_it(prometheus_gives):
    values = {name: number + 2 for number, name in enumerate(SIGNALS)}
    run = report("all", signals={name: signal([value]) for name, value in values.items()})
    expected = {
        f"count({query('run', SIGNALS[name].title)} == {value})": ["{}"]
        for name, value in values.items()
    }
    prometheus_gives([run], expected)


def test_each_kind_is_shown_and_alerts_unless_it_is_a_note(prometheus_gives):
    incidents = [incident(kind=kind, severity=each) for kind in KINDS for each in SEVERITIES]
    kinds = [f'{{kind="{kind}"}}' for kind in KINDS]

    def pairs(*severities):
        return [f'{{kind="{kind}", severity="{each}"}}' for kind in KINDS for each in severities]

    expected = {
        "group by (kind, severity) (ALERTS)": pairs("warning", "critical"),
        f"group by (kind, severity) ({query('fleet', 'Open incidents')})": pairs(
            "warning", "critical"
        ),
        f"group by (kind) ({query('fleet', 'Open incidents by kind')} == 2)": kinds,
        query("fleet", "Open notes by kind"): kinds,
        f"group by (kind, severity) ({query('run', 'Open incidents and notes')})": pairs(
            *SEVERITIES
        ),
    }
    prometheus_gives([report("all", incidents=incidents)], expected)


def test_each_status_is_counted_and_none_alerts_without_an_incident(prometheus_gives):
    expected = {
        query("fleet", "Runs by status"): [f'{{status="{status}"}}' for status in STATUSES],
        "ALERTS": [],
    }
    prometheus_gives([report(status, status=status) for status in STATUSES], expected)


@pytest.mark.parametrize(("dashboard", "title"), [("fleet", "Runs by status"), ("run", "Status")])
def test_each_status_has_a_colour(dashboard, title):
    overrides = panels(dashboard)[title]["fieldConfig"]["overrides"]
    assert {each["matcher"]["options"] for each in overrides} == {f"/^{s}/" for s in STATUSES}
