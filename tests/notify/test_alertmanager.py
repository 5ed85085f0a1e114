"""Alerts fire, escalate and resolve in a real Alertmanager."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest

from monitor.core.model import Cause
from monitor.notify.outbox import Outbox
from monitor.notify.receivers import alertmanager as receiver
from tests.support.incidents import COLLAPSE, RUN, changes, configured, ended, incident
from tests.support.receivers import Service


class Sink(Service):
    def validate(self, request):
        assert request.json["version"] == "4"


@contextmanager
def alertmanager(program, folder, port, sink):
    config = {
        "route": {"receiver": "sink", "group_wait": "10ms", "group_interval": "100ms"},
        "receivers": [{"name": "sink", "webhook_configs": [{"url": sink.url}]}],
    }
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    command = [
        program("prometheus-alertmanager"),
        f"--config.file={folder}/config.json",
        f"--storage.path={folder}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def test_a_crash_whose_cause_is_revised_stays_one_alert(program, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, ahead = f"http://127.0.0.1:{port}", 0
    outbox = Outbox([configured("alertmanager", url=url)], clock=lambda: time.time() + ahead)
    with Sink() as sink, alertmanager(program, tmp_path / "data", port, sink):
        for kind in ("peer", "disk"):
            crash = incident(kind="crash", cause=Cause(kind=kind), started_at=time.time() - 900)
            outbox.enqueue(RUN, changes(crash))
            ahead += 61
            outbox.tick()
            assert outbox.senders.flush(30)
            alerts = httpx.get(f"{url}/api/v2/alerts", trust_env=False).json()
            assert [alert["labels"]["cause"] for alert in alerts] == [kind]
    outbox.senders.stop()


def test_fire_survive_its_restart_escalate_and_resolve(program, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, ahead = f"http://127.0.0.1:{port}", 0
    outbox = Outbox([configured("alertmanager", url=url)], clock=lambda: time.time() + ahead)
    critical = replace(COLLAPSE, started_at=time.time() - 900)

    def firing():
        assert outbox.senders.flush(30)
        alerts = httpx.get(f"{url}/api/v2/alerts", trust_env=False).json()
        return [(alert["labels"]["run"], alert["labels"]["severity"]) for alert in alerts]

    def passed_on(status, severity):
        latest = [alert for request in sink.accepted[-1:] for alert in request.json["alerts"]]
        return (status, severity) in [(a["status"], a["labels"]["severity"]) for a in latest]

    with Sink() as sink:
        with alertmanager(program, tmp_path / "first", port, sink):
            outbox.enqueue(RUN, changes(replace(critical, severity="warning")))
            assert firing() == [("ppo/train", "warning")]
        with alertmanager(program, tmp_path / "second", port, sink):
            ahead = 61
            outbox.tick()
            assert firing() == [("ppo/train", "warning")]
            outbox.enqueue(RUN, changes(critical))
            assert firing() == [("ppo/train", "critical")]
            sink.wait(lambda: passed_on("firing", "critical"))
            outbox.enqueue(RUN, changes(ended(critical)))
            assert firing() == []
            sink.wait(lambda: passed_on("resolved", "critical"))
    outbox.senders.stop()
    assert outbox.senders.counts()["alertmanager", "failed"] == 0


@pytest.mark.parametrize("ahead", [0.9, 90, 7200, -7200])
def test_clocks_may_differ(ahead, program, tmp_path, monkeypatch):
    def clock():
        return time.time() + ahead

    monkeypatch.setattr(receiver, "time", SimpleNamespace(time=clock))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    outbox = Outbox([configured("alertmanager", url=url)], clock=clock)
    critical = replace(COLLAPSE, started_at=clock())

    def firing_after(incident):
        outbox.enqueue(RUN, changes(incident))
        assert outbox.senders.flush(30)
        alerts = httpx.get(f"{url}/api/v2/alerts", trust_env=False).json()
        return [alert["labels"]["severity"] for alert in alerts]

    with Sink() as sink, alertmanager(program, tmp_path / "data", port, sink):
        assert firing_after(replace(critical, severity="warning")) == ["warning"]
        assert firing_after(critical) == ["critical"]
        assert firing_after(replace(ended(critical), ended_at=clock())) == []
    outbox.senders.stop()
    assert outbox.senders.counts()["alertmanager", "failed"] == 0
