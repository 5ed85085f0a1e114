import math
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from monitor.core.model import Cause
from monitor.core.signals import SIGNALS
from monitor.serve.metrics import HELP, LINGER_SECONDS, render_metrics
from monitor.serve.view import DaemonProblem, DaemonStatus
from tests.serve.reports import HTML, collapsed, incident, report, signal

ROOT = Path(__file__).parents[2]
STATUS = DaemonStatus(
    notifications={("on-call", "sent"): 3},
    outbox_pending=2,
    problems=[DaemonProblem("state", "full")],
)


def render(*runs):
    return render_metrics(runs, STATUS, True, time.time())


def samples(*runs):
    families = text_string_to_metric_families(render(*runs).decode())
    return [sample for family in families for sample in family.samples]


def values(run, name, **labels):
    return [
        sample.value
        for sample in samples(run)
        if sample.name == f"runvitals_{name}" and labels.items() <= sample.labels.items()
    ]


def full():
    run = collapsed()
    signals = {name: signal([1.5]) for name in SIGNALS} | run.signals
    crash = replace(run.incidents[0], id="c", kind="crash", cause=Cause(kind="disk"))
    figures = {"total_steps": 900, "skipped_input": {"long_line": 2}, "gpus": 8, "lost_seconds": 9}
    return replace(run, signals=signals, incidents=[*run.incidents, crash], **figures)


def test_promtool_accepts_every_metric_whatever_the_names(program):
    labels = {"run": "x", "kind": "x", "job": "7", "le": "1", "a.b/c": HTML, "9": "\\", "__x": "é"}
    odd = [report(name, labels=labels) for name in (HTML, 'a"\\\n\r', "\udcfe", "\udcff")]
    text = render(full(), *odd)
    checked = subprocess.run([program("promtool"), "check", "metrics"], input=text, check=False)
    assert checked.returncode == 0
    series = [(s.name, *sorted(s.labels.items())) for s in samples(full(), *odd)]
    assert len(series) == len(set(series))
    assert {name for name, *_ in series} >= {f"runvitals_{name}" for name in HELP}


@given(st.text(min_size=1), st.floats())
def test_the_client_library_reads_back_any_name_and_value(name, value):
    run = report(name, signals={"loss": signal([value])})
    (sample,) = [sample for sample in samples(run) if sample.name == "runvitals_loss"]
    assert sample.labels == {"run": name, "team": "rl"}
    assert sample.value == value or (math.isnan(value) and math.isnan(sample.value))


def test_values():
    run = replace(full(), overflows=23, lag_bytes=7)
    expected = {"records_total": 201, "overflows_total": 23, "step": 200, "tail_lag_bytes": 7}
    for name, value in (expected | {"step_time_seconds": 1.5, "outbox_pending": 2}).items():
        assert values(run, name) == [value]
    assert values(run, "forecast", signal="reward") == [0.7, 0.91, 1.1]
    assert values(run, "skipped_input_total", reason="long_line") == [2]
    assert values(run, "incidents_total", kind="reward_collapse") == [1]
    assert values(run, "incidents_total", kind="crash") == [0]
    assert values(run, "notifications_total", receiver="on-call", outcome="sent") == [3]
    assert values(run, "problems") == [0, 1, 0, 0]
    assert values(run, "run_info", format="verl", status="running") == [1]


def test_what_is_not_known_is_left_out():
    run = report(last_step=None, last_step_at=None, signals={}, format=None, records=0)
    assert values(run, "step") == values(run, "last_step_timestamp_seconds") == []
    assert values(run, "records_total") == [0]


def test_an_incident_is_active_at_one_severity_until_it_ends():
    over = incident(end_reason="recovered")
    assert values(report(incidents=[over]), "incident_active") == [0, 0, 0]
    again = report(incidents=[over, incident(id="2", severity="warning")])
    assert values(again, "incident_active", severity="warning") == [1]
    assert values(again, "incident_active", severity="critical") == [0]


def test_history_that_is_held_back_is_counted_but_not_active():
    old = replace(collapsed(), dormant=True)
    assert values(old, "incident_active") == [0, 0, 0]
    assert values(old, "dormant") == values(old, "incidents_total", kind="reward_collapse") == [1]


@pytest.mark.parametrize("status", ["finished", "crashed", "stopped", "stalled"])
def test_a_run_that_is_not_running_does_not_look_alive(status):
    fresh = replace(collapsed(), status=status)
    assert values(fresh, "reward") == [fresh.signals["reward"].last]
    assert values(fresh, "forecast") == []
    old = replace(fresh, last_step_at=time.time() - LINGER_SECONDS - 1)
    assert values(old, "reward") == []
    assert values(old, "records_total") == [201]
    assert values(old, "incident_active", severity="critical") == [1]
    assert values(replace(old, status="running"), "reward") != []


def test_the_shipped_rules_pass_their_cases(program):
    rules = ROOT / "rules/prometheus/runvitals.rules.yaml"
    cases = Path(__file__).with_name("prometheus_rules.test.yaml")
    subprocess.run([program("promtool"), "check", "rules", "--lint-fatal", rules], check=True)
    subprocess.run([program("promtool"), "test", "rules", cases], check=True)
    alerts = {r["alert"] for g in yaml.safe_load(rules.read_text())["groups"] for r in g["rules"]}
    checks = [c for t in yaml.safe_load(cases.read_text())["tests"] for c in t["alert_rule_test"]]
    assert {check["alertname"] for check in checks if check["exp_alerts"]} == alerts
