"""From a log line, through the daemon, Prometheus and Alertmanager, to a webhook."""

import json
import os
import random
import re
import time
from pathlib import Path

import pytest
import yaml

from tests.serve.stack import Stack
from tests.support.receivers import Webhook

ROOT = Path(__file__).parents[2]
DASHBOARDS = sorted(ROOT.glob("deploy/grafana/dashboards/*.json"))
LISTENING = '"Listening on" address='
TOKEN = "a-token-for-the-scrape"
LEVELS = {
    "loss": 0.5,
    "kl": 0.05,
    "approx_kl": 0.002,
    "rollout_corr/kl": 0.001,
    "entropy": 1.0,
    "grad_norm": 0.8,
    "loss_scale": 4096,
    "tokens_per_sec": 15000,
    "step_time": 2.0,
    "response_length": 300,
    "eval_loss": 0.6,
    "eval_reward": 0.5,
    "value_loss": 0.1,
    "reward_std": 0.3,
    "completions/clipped_ratio": 0.05,
    "clip_fraction": 0.1,
    "learning_rate": 1e-5,
}


class AlertmanagersWebhook(Webhook):
    def validate(self, request):
        """Alertmanager does not send the headers that the daemon does."""


def train(log, steps, reward):
    noise = random.Random(steps.start)
    with log.open("a") as out:
        for step in steps:
            values = {key: level * noise.gauss(1, 0.02) for key, level in LEVELS.items()}
            values |= {"loss_scale": 4096, "reward": noise.gauss(reward(step), 0.02)}
            print(json.dumps({"step": step, "total_steps": 1000} | values), file=out)


def start_alertmanager(stack, program, webhook):
    config = stack.folder / "alertmanager.yaml"
    route = {"receiver": "hook", "group_by": ["run"], "group_wait": "0s", "group_interval": "1s"}
    receivers = [{"name": "hook", "webhook_configs": [{"url": webhook}]}]
    config.write_text(yaml.safe_dump({"route": route, "receivers": receivers}))
    return stack.start(
        "alertmanager",
        program("prometheus-alertmanager"),
        f"--config.file={config}",
        f"--storage.path={stack.folder / 'alerts'}",
        "--web.listen-address=127.0.0.1:0",
        "--cluster.listen-address=",
        says=LISTENING,
    )


def start_prometheus(stack, program, daemon, alertmanager):
    config = stack.folder / "prometheus.yaml"
    job = {"job_name": "runvitals", "authorization": {"credentials": TOKEN}}
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "250ms"},
        "rule_files": [str(ROOT / "rules/prometheus/*.yaml")],
        "scrape_configs": [job | {"static_configs": [{"targets": [daemon]}]}],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
    }
    config.write_text(yaml.safe_dump(settings))
    return stack.start(
        "prometheus",
        program("prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={stack.folder / 'samples'}",
        "--web.listen-address=127.0.0.1:0",
        "--rules.alert.resend-delay=1s",
        says=LISTENING,
    )


def dashboard_queries(run):
    """Each as Grafana would send it; a variable's as the series that it takes its values from."""
    variables = {"$instance": ".*", "$run": run, "$__rate_interval": "1m"}
    for path in DASHBOARDS:
        board = json.loads(path.read_text())
        queries = [target["expr"] for panel in board["panels"] for target in panel["targets"]]
        queries += [each["expr"] for each in board.get("annotations", {}).get("list", [])]
        for variable in board["templating"]["list"]:
            if variable["type"] == "query":
                found = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"])
                queries.append(f"{found[1]} unless on ({found[2]}) vector(1)")  # Has the label.
        for query in queries:
            yield re.sub(r"\$[a-z_]+", lambda name: variables[name[0]], query)


def test_a_collapse_reaches_a_webhook_and_every_dashboard_query_has_data(
    tmp_path, program, runvitals, monkeypatch
):
    monkeypatch.setenv("RUNVITALS_TOKEN", TOKEN)
    log = tmp_path / "logs/ppo.jsonl"
    log.parent.mkdir()
    train(log, range(1, 200), lambda step: min(step / 80, 0.9))
    with log.open("a") as out:
        print("x" * (9 << 20), file=out)  # Too long to read, for the panel of skipped input.
    old = log.with_name("last-month.jsonl")
    train(old, range(1, 260), lambda step: 0.9 * (step < 200))
    with old.open("a") as out:
        print("Segmentation fault (core dumped)", file=out)  # For the panel of causes.
    os.utime(old, (time.time() - 30 * 86400,) * 2)

    with Stack(tmp_path) as stack, AlertmanagersWebhook() as hook, Webhook() as own:
        daemon = stack.watch(runvitals, log.parent, "--label=team=rl", "--webhook", own.url)
        alertmanager = start_alertmanager(stack, program, hook.url)
        prometheus = start_prometheus(stack, program, daemon, alertmanager)

        def query(expression):
            reply = stack.http.post(f"http://{prometheus}/api/v1/query", data={"query": expression})
            assert reply.status_code in (200, 503), (expression, reply.text)
            return reply.raise_for_status().json()["data"]["result"]

        def alerts(status):
            wanted = {"kind": "reward_collapse", "severity": "critical"}.items()
            return [
                alert
                for alert in hook.alerts()
                if alert["status"] == status and wanted <= alert["labels"].items()
            ]

        stack.wait(lambda: query('runvitals_records_total{run="ppo"} == 199'))
        stack.wait(lambda: query('runvitals_incidents_total{run="last-month"} > 0'))
        assert query('runvitals_incident_active{severity!="info"} == 1') == []

        train(log, range(200, 260), lambda step: 0.0)
        alert = stack.wait(lambda: alerts("firing"))[0]
        expected = {"alertname": "RunvitalsIncident", "run": "ppo", "team": "rl"}
        assert expected.items() <= alert["labels"].items()
        link = alert["annotations"]["description"].split()[-1]
        assert link == f"http://{daemon}/run?name=ppo"
        assert "Reward collapse" in stack.http.get(link, auth=("", TOKEN)).text

        stack.wait(lambda: query("rate(runvitals_notifications_total[1m])"))
        queries = list(dashboard_queries("ppo"))
        assert len(queries) > 30
        assert [each for each in queries if not query(each)] == []

        train(log, range(260, 400), lambda step: 0.9)
        stack.wait(lambda: alerts("resolved"))
        assert {each["labels"].get("run") for each in hook.alerts() + own.alerts()} == {"ppo"}


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_the_panels_of_a_dashboard_fit_its_grid_without_overlap(path):
    boxes = [panel["gridPos"] for panel in json.loads(path.read_text())["panels"]]
    cells = [
        (box["x"] + x, box["y"] + y)
        for box in boxes
        for x in range(box["w"])
        for y in range(box["h"])
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) == 23
