"""The manual's tables against the real routes, metrics, fields and alerts."""

import re
from pathlib import Path

import yaml

from monitor.report import Report
from monitor.serve.metrics import HELP
from monitor.serve.routes import ROUTES
from tests.serve.reports import collapsed

ROOT = Path(__file__).parents[2]


def documented(heading):
    """The names in the first column of the table with that heading."""
    table = (ROOT / "docs/metrics.md").read_text().split(f"\n| {heading} |")[1].split("\n\n")[0]
    cells = [row.split("|")[1] for row in table.splitlines()[2:]]
    return {name for cell in cells for name in re.findall("`(.+?)`", cell)}


def test_routes_metrics_and_alerts():
    assert documented("Route") == set(ROUTES)
    metrics = documented("Metric of a run") | documented("Metric of the daemon")
    assert metrics == {f"runvitals_{name}" for name in HELP}
    groups = yaml.safe_load((ROOT / "rules/prometheus/runvitals.rules.yaml").read_text())["groups"]
    assert documented("Alert") == {rule["alert"] for group in groups for rule in group["rules"]}


def test_json_fields():
    data = Report([collapsed()]).to_json()
    (run,) = data["runs"]
    assert documented("Top level") == set(data)
    assert documented("A run") == set(run)
    assert documented("A signal") == set(run["signals"]["reward"])
    assert documented("An incident") == set(run["incidents"][0])
