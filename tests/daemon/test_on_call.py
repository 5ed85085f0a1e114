"""The commands of the person on call, against an installed daemon."""

import json
import os
import re
import signal
import subprocess

import httpx
import pytest
from typer.testing import CliRunner

from monitor.cli import app
from monitor.core.model import RunIdentity
from monitor.detect import Rules
from monitor.errors import UserError
from tests.support.daemon import Watch
from tests.support.receivers import PagerDuty, Slack
from tests.support.runs import FATAL
from tests.support.tailing import append


def steps(first, last, loss=None):
    lines = (f"step {n}/1000 loss {loss or 3 - n / 100}\n" for n in range(first, last))
    return "".join(lines).encode()


@pytest.fixture
def command(runvitals, tmp_path, monkeypatch):
    """Gives what it prints. A command that `fails` must say why in one line."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    plain = {key: value for key, value in os.environ.items() if "RUNVITALS_" not in key}

    def run(*arguments, fails=False, **env):
        done = subprocess.run(
            [runvitals, *map(str, arguments)],
            env=plain | {"COLUMNS": "80"} | env,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode, done.stderr.count("\n")) == ((2, 1) if fails else (0, 0)), done
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture
def inline_command(tmp_path, monkeypatch):
    """The same in this process, which spares a long test the start of Python each time."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    unset = dict.fromkeys(key for key in os.environ if "RUNVITALS_" in key or "COLOR" in key)

    def run(*arguments, fails=False, **env):
        done = CliRunner().invoke(app, [*map(str, arguments)], env=unset | {"COLUMNS": "80"} | env)
        assert isinstance(done.exception, UserError) if fails else done.exit_code == 0, done
        return str(done.exception) if fails else done.stdout

    return run


def test_a_night_on_call_through_a_kill(inline_command, watch, hook, tmp_path):
    command = inline_command
    assert "No runs yet" in command("status")
    (logs := tmp_path / "logs").mkdir()
    for name in "abc":
        append(logs / f"{name}.log", steps(1, 40))
    with PagerDuty() as pager:
        receiver = {"type": "pagerduty", "url": pager.url, "routing_key": "k" * 32}
        (tmp_path / "c.yaml").write_text(json.dumps({"receivers": [receiver]}))
        daemon = watch("logs", "--config", "c.yaml").start()
        daemon.wait(lambda: [daemon.records(name) for name in "abc"] == [39] * 3)
        assert "covers 1 run" in command("mute", "b*", "--for", "1h30m")
        for name in "abc":
            append(logs / f"{name}.log", steps(40, 44, "nan"))
        daemon.wait(lambda: len(hook.alerts()) == 2 and len(pager.open_alerts()) == 2)
        ids = {each["labels"]["run"]: each["fingerprint"] for each in hook.alerts()}
        assert ids.keys() == {"a", "c"}
        assert f"runvitals ack {ids['a'][:8]}" in json.dumps([r.json for r in pager.accepted])
        assert "Acknowledged nonfinite on a" in command("ack", ids["a"][:6])
        lines = command("ack", ids["c"], "--false-alarm").partition("\n\n")[2]
        (tmp_path / "rules.yaml").write_text(lines)
        rules = Rules.load(tmp_path / "rules.yaml")
        enabled = ["nonfinite" in rules.enabled(rules.matching(RunIdentity(n))) for n in "ac"]
        assert enabled == [True, False]
        token = (daemon.state / "token").read_text().strip()
        assert (daemon.state / "token").stat().st_mode & 0o777 == 0o600

        daemon.stop(signal.SIGKILL)
        assert "no daemon" in command("ack", "ab", "--state-dir", daemon.state, fails=True)
        daemon.start()
        daemon.wait(lambda: [daemon.records(name) for name in "abc"] == [43] * 3)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait(lambda: "reloaded" in daemon.output)
        answered = {ids["a"]: "acknowledged", ids["c"]: "resolved"}
        daemon.wait(lambda: dict(pager.alerts()) == answered)

        runs = json.loads(command("status", "--json"))["runs"]
        history = json.loads(command("alerts", "--json"))["incidents"]
        history.sort(key=lambda each: each["run"])
        for incidents in (history, [each for run in runs for each in run["incidents"]]):
            assert [(i["acknowledged"], i["muted"], i["end_reason"]) for i in incidents] == [
                (True, False, None),
                (False, True, None),
                (True, False, "false_alarm"),
            ]
        assert daemon.metric("runvitals_incident_muted", run="b", severity="critical") == 1
        assert daemon.metric("runvitals_incident_active", run="c", severity="critical") == 0
        assert all("Muted until" in daemon.get(page).text for page in ("/", "/run?name=b"))
        table, story = command("status"), command("alerts", "--since", "1h")
        assert re.search(r"a +running +43/1000 .* loss nan", table)
        assert "Muted until" in table
        assert f"{daemon.url}/#token={token}" in table
        assert all(words in story for words in ("told webhook", "told nobody", "false alarm"))
        assert max(map(len, (table + story).splitlines())) <= 80
        assert "Try: " in command("status", "a")

        assert "covered by run=b*" in command("unmute", "b", fails=True)
        assert "needs a token" in command("unmute", "b*", "--url", daemon.url, fails=True)
        command("unmute", "b*", "--url", daemon.url, RUNVITALS_TOKEN=token)
        daemon.wait(lambda: any(each["labels"]["run"] == "b" for each in hook.alerts()))

        for name in "ac":
            assert "It is open" in command("ack", ids[name][:8], "--undo")
        daemon.wait(lambda: pager.states().count("triggered") == 3)
        assert pager.open_alerts() > set(ids.values())
        assert [i["acknowledged"] for i in daemon.runs()["a"]["incidents"]] == [False]
        assert daemon.metric("runvitals_incident_active", run="c", severity="critical") == 1

        command("mute", "a", "--for", "1h", "--kind", "nonfinite")
        append(logs / "a.log", FATAL)
        daemon.wait(lambda: hook.alerts()[-1]["labels"]["kind"] == "crash")
        assert "A restart: worth one try" in " ".join(command("status", "a").split())
        crash = {"run": "a", "kind": "crash", "severity": "critical"}
        assert daemon.metric("runvitals_incident_muted", **crash) == 0
    assert "such as 90s" in command("mute", "a", "--for", "soon", fails=True)
    assert "unknown kind" in command("mute", "a", "--for", "1h", "--kind", "nan", fails=True)
    assert "runvitals alerts" in command("ack", "zz", fails=True)
    assert "runvitals status" in command("status", "z", fails=True)


def test_like_alerts_are_one_message_and_a_kill_while_they_gather_loses_none(watch, hook, tmp_path):
    names = [f"run{n}" for n in range(4)]
    (logs := tmp_path / "logs").mkdir()
    for number, name in enumerate(names):
        append(logs / f"{name}.log", steps(1, 40, 2 + number))
    with Slack() as slack:
        daemon = watch("logs", "--slack", slack.url, "--interval", "1").start()
        daemon.wait(lambda: [daemon.records(name) for name in names] == [39] * 4)
        daemon.process.send_signal(signal.SIGSTOP)  # So that one poll reads them all.
        for name in names:
            append(logs / f"{name}.log", steps(40, 44, "nan"))
        daemon.process.send_signal(signal.SIGCONT)
        daemon.wait(lambda: len(hook.alerts()) == 4 and slack.accepted)
        assert len(hook.accepted) == 1
        assert all(name in slack.texts()[0] for name in names)

        daemon.wait(lambda: daemon.metric("runvitals_outbox_pending") == 0)
        for name in names:
            append(logs / f"{name}.log", steps(44, 100))
        daemon.wait(lambda: daemon.metric("runvitals_outbox_pending") or hook.accepted[1:])
        daemon.stop(signal.SIGKILL)
        daemon.start().wait(lambda: len(hook.alerts()) >= 8)
        daemon.stop()
    assert {each["labels"]["run"] for each in hook.alerts()[4:]} == set(names)


def test_several_daemons_and_one_that_does_not_listen(command, watch, runvitals, tmp_path):
    first = watch("logs", RUNVITALS_TOKEN="s3cret").start()
    (folder := tmp_path / "other").mkdir()
    with Watch(runvitals, folder, "logs", "--listen", "off").spawn() as second:
        second.wait((second.state / "daemon.json").exists)
        mute = "mute", "*", "--for", "1h"
        several = command(*mute, fails=True)
        assert all(f"--state-dir {each.state}" in several for each in (first, second))
        assert "--listen 127.0.0.1:0" in command(*mute, "--state-dir", second.state, fails=True)
        assert "RUNVITALS_TOKEN" in command("status")
    shown = command("status", RUNVITALS_TOKEN="s3cret")
    assert first.url in shown
    assert "s3cret" not in shown


@pytest.mark.parametrize("configured", [None, "s3cret"])
def test_a_write_needs_the_token_and_our_own_page(watch, configured):
    daemon = watch("logs", **({"RUNVITALS_TOKEN": configured} if configured else {})).start()
    token = configured or (daemon.state / "token").read_text().strip()
    bearer, mute = {"Authorization": f"Bearer {token}"}, {"match": {"run": "a"}, "for": "2h"}
    with httpx.Client(base_url=f"{daemon.url}/api/v1", trust_env=False) as http:
        for method, path in ("POST", "mutes"), ("DELETE", "mutes/1"), ("POST", "incidents/1/ack"):
            for status, options in [
                (401, {}),
                (401, {"headers": {"Authorization": "Bearer wrong"}}),
                (401, {"auth": ("", token)}),
                (403, {"headers": bearer | {"Origin": "http://127.0.0.1:1"}}),
                (403, {"headers": bearer | {"Sec-Fetch-Site": "same-site"}}),
            ]:
                assert http.request(method, path, json=mute, **options).status_code == status
        http.headers.update(bearer | {"Origin": daemon.url})
        for bad in ([], {}, mute | {"for": 5}, mute | {"match": {}}, mute | {"x": 1}):
            assert http.post("mutes", json=bad).status_code == 400
        assert http.post("incidents/1/ack", json={"undo": "yes"}).status_code == 400
        assert http.post("incidents/1/ack", json={"undo": True}).status_code == 404
        assert http.get("incidents?since=-1h").status_code == 400
        assert http.get("mutes").json()["mutes"] == []
        made = http.post("mutes", json=mute).json()
        assert http.get("mutes").json()["mutes"] == [made]
        assert [http.delete(f"mutes/{made['id']}").status_code for _ in range(2)] == [200, 404]
