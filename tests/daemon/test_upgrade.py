"""Today's daemon carries on from the state that each release left."""

import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.receivers import PagerDuty
from tests.support.released_logs import ANSWERED_LOGS, LOGS, kl, losses, rows

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def pager(monkeypatch):
    monkeypatch.setattr(PagerDuty, "gap", 0)
    with PagerDuty() as service:
        yield service


@pytest.fixture
def upgrade(harness, pager, caplog):
    """Starts on a release's state, a minute after it stopped."""

    def start(commit, logs):
        script = (RELEASED / f"{commit}.sql").read_text()
        stopped = max(map(float, re.findall(r'"at": ([\d.]+)', script)))
        harness.step_clock(stopped - time.time())
        for name, pieces in logs.items():
            harness.write(name, *pieces)
        Path("state").mkdir()
        with closing(sqlite3.connect("state/state.db")) as db:
            db.executescript(script.replace("{folder}", str(harness.folder)))
        receivers = [
            {"type": "webhook", "url": harness.hook.url},
            {"type": "pagerduty", "url": pager.url, "routing_key": "k" * 32},
        ]
        harness.configure(instance="node7", receivers=receivers)
        harness.start().cycle().cycle().outbox.tick()
        assert "starting afresh" not in caplog.text
        return script

    return start


def heard(harness, run):
    harness.cycle().sent()
    alerts = [alert for alert in harness.hook.alerts() if alert["labels"]["run"] == run]
    return [(alert["annotations"].get("end_reason"), alert["fingerprint"]) for alert in alerts]


def alerts(harness, run):
    return [each for each in harness.runs()[run].incidents if each.is_alert]


@pytest.mark.parametrize("commit", [path.stem for path in sorted(RELEASED.iterdir())])
def test_an_upgrade_loses_nothing_and_repeats_nothing(harness, hook, pager, upgrade, commit):
    script = upgrade(commit, LOGS | (ANSWERED_LOGS if commit != "5027cec" else {}))
    assert harness.sent()[0] == ("owed", "nonfinite", "firing")
    assert hook.accepted[0].headers["webhook-id"] == re.search(r"msg_\w+", script)[0]
    ids = {}
    for run in ("told", "owed", "job/train"):
        (incident,) = alerts(harness, run)
        assert incident.active
        assert incident.id in script
        ids[run] = incident.id
    assert (harness.runs()["over"].records, "job/history" in harness.runs()) == (160, False)

    harness.start()
    for name in ("told.log", "owed.log", "job/train.log"):
        harness.write(name, losses(61, 160))
    harness.write("job/history.csv", rows(61, 160))
    assert heard(harness, "over") == []
    assert heard(harness, "owed") == [(None, ids["owed"]), ("recovered", ids["owed"])]
    assert heard(harness, "told") == [("recovered", ids["told"])]
    # Files that were runs of their own go on as one, and each alert that was sent is ended once.
    endings = heard(harness, "job/train") + heard(harness, "job/history")
    assert all(reason and key in script for reason, key in endings)
    assert len(endings) == (2 if commit == "5027cec" else 1)
    resolved = [r.json["dedup_key"] for r in pager.accepted if r.json["event_action"] == "resolve"]
    assert set(resolved) == {*ids.values(), *(key for _, key in endings)}


def test_answers_outlive_an_upgrade(harness, pager, upgrade):
    upgrade("4faae4e", LOGS | ANSWERED_LOGS)
    on_call = harness.view.on_call
    history = {each.run.name: each for each in on_call.alerts(0)}
    assert [each.outcome for each in history["over"].told] == ["sent"] * 4
    assert [mute.match["run"] for mute in on_call.mutes().values()] == [["muted"]]
    (acked,), (muted,) = alerts(harness, "acked"), alerts(harness, "muted")
    assert (acked.acknowledged, muted.muted) == (True, True)
    for run in ("false", "dead"):
        (closed,) = alerts(harness, run)
        assert (closed.id, closed.end_reason) == (history[run].incident.id, "false_alarm")
    worse = {
        i.incident.end_reason: i.incident.id for i in on_call.alerts(0) if i.run.name == "worse"
    }
    assert worse.keys() == {"false_alarm", None}
    assert [each.id for each in alerts(harness, "worse")] == [worse[None]]
    harness.cycle(1900).view.on_call.review()
    # The later NaN, which the release took for part of a false alarm, is the only news.
    news = [run for run, kind, _ in harness.sent() if kind != "stall"]
    assert news == ["owed", "hidden"]

    on_call.take_back(history["false"].incident.id)
    assert (None, history["false"].incident.id) in heard(harness, "false")
    harness.write("acked.log", kl(81, 100, 5000))
    assert (None, acked.id) in heard(harness, "acked")
    actions = [r.json["event_action"] for r in pager.accepted if r.json["dedup_key"] == acked.id]
    assert actions == ["resolve", "trigger"]
