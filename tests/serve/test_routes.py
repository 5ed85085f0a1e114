import json
import math
from dataclasses import replace

import httpx
import pytest

from monitor.cli.client import DaemonClient
from monitor.errors import UserError
from monitor.reports.report import Report
from monitor.serve.routes import PROBES, ROUTES
from monitor.serve.view import DaemonProblem, DaemonStatus
from tests.serve.reports import collapsed, incident, report, signal, sweep

TOKEN = "s3cret:tökén"
GUARDED = [f"{path}?name=ppo/train" for path in ROUTES if path not in PROBES]


@pytest.fixture
def client(url):
    with httpx.Client(base_url=url, timeout=30, trust_env=False, verify=False) as client:
        yield client


def test_probes_follow_the_daemon(client, fake_daemon):
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    fake_daemon.is_healthy = False
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [503, 200]
    assert "poll loop is stuck" in client.get("/").text
    fake_daemon.is_healthy, fake_daemon.is_ready = True, False
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


def test_the_api_gives_strict_json_in_the_form_of_scan(client, fake_daemon):
    fake_daemon.reports = [
        collapsed(),
        report("nan", signals={"loss": signal([1.0, float("nan")])}),
    ]
    fake_daemon.daemon = DaemonStatus(
        problems=[DaemonProblem("input", "logs/*.out matches nothing")]
    )
    reply = client.get("/api/v1/runs")
    data = json.loads(reply.text, parse_constant=pytest.fail)
    assert reply.headers["content-type"] == "application/json"
    assert data == Report(fake_daemon.runs(), ["logs/*.out matches nothing"]).to_json()
    (run,) = client.get("/api/v1/runs?name=nan").json()["runs"]
    assert run["signals"]["loss"]["points"] == [[0, 1.0], [1, "nan"]]


@pytest.mark.parametrize("name", ["a b+c&d=e#f%20?", "../ü/模型", "not utf-8 \udcff", "two\nlines"])
def test_any_name_links_to_its_page(client, fake_daemon, name):
    fake_daemon.reports = [collapsed(name)]
    link = client.get("/").text.split('href="run?')[1].split('"')[0]
    assert "Reward fell" in client.get(f"/run?{link}").text


def test_wrong_requests_get_a_clear_answer(client):
    assert "/metrics" in client.get("/metric").text
    for path in ("/metric", "/run", "/run?name=gone", "/api/v1/runs?name=gone", "/run?name=%ff%"):
        assert client.get(path).status_code == 404
    assert client.post("/metrics").status_code == 405
    assert client.post("/metrics", content=b"x" * 2000).status_code == 413


def test_head_and_compression(client):
    plain = client.get("/", headers={"Accept-Encoding": "identity"})
    packed = client.get("/")
    assert (packed.headers["content-encoding"], packed.text) == ("gzip", plain.text)
    head = client.head("/", headers={"Accept-Encoding": "identity"})
    assert (head.content, int(head.headers["content-length"])) == (b"", len(plain.content))


def test_a_token_guards_every_route_but_the_probes(client, server, fake_daemon):
    fake_daemon.reports = [collapsed(), report("sibling")]
    fake_daemon.daemon = DaemonStatus(sweeps=[sweep(["ppo/train", "sibling"])])
    server.set_token(TOKEN)
    wrong = ["", "Bearer", "Bearer s3cret", "Basic !", "Basic é", "Basic Og==", TOKEN, f"X {TOKEN}"]
    for path in [*GUARDED, "/unknown", "/healthz/../metrics"]:
        for header in wrong:
            reply = client.get(path, headers={"Authorization": header.encode()})
            assert reply.status_code == 401
            assert reply.headers["www-authenticate"].startswith("Basic")
    for path in GUARDED:
        bearer = client.get(path, headers={"Authorization": f"bearer {TOKEN}".encode()})
        assert bearer.status_code == client.get(path, auth=("anyone", TOKEN)).status_code == 200
        assert "s3cret" not in bearer.text
    assert all(client.get(path).status_code == 200 for path in PROBES)
    server.set_token("another")
    assert client.get("/metrics", auth=("", TOKEN)).status_code == 401


def test_the_list_puts_the_worst_first(client, fake_daemon):
    order = [
        collapsed("z-critical"),
        replace(collapsed("a-critical-but-over"), status="crashed"),
        collapsed("warning", severity="warning"),
        report("unread", records=0, last_step=None, last_step_at=None, format=None, signals={}),
        collapsed("recovered", end_reason="recovered"),
        collapsed("only-a-note", severity="info"),
        report("finished", status="finished"),
        replace(collapsed("a-month-old"), dormant=True),
    ]
    fake_daemon.reports = order[::-1]
    links = client.get("/").text.split('href="run?name=')[1:]
    assert [link.split('"')[0] for link in links] == [run.run for run in order]
    assert all(client.get("/run", params={"name": run.run}).is_success for run in order)


@pytest.mark.parametrize("name", ["a b+c&d", "not utf-8 \udcff"])
def test_the_commands_read_back_the_reports_that_the_daemon_has(url, fake_daemon, name):
    found = incident(started_at=1_700_000_000.0, after=math.inf, labels={"at": "rank 3"})
    signals = {"loss": signal([1.0, -math.inf]), **report().signals}
    run = report(name, last_step_at=1_700_000_100.0, signals=signals, incidents=[found])
    fake_daemon.reports = [run]
    daemon = DaemonClient(url, None)
    assert daemon.report(name).runs == [run]
    assert [(each.run.name, each.incident) for each in daemon.alerts("1h")] == [(name, found)]
    fake_daemon.reports = [replace(run, status="of a later release")]
    with pytest.raises(UserError, match="another release"):
        daemon.report()
