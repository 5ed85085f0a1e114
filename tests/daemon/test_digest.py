"""The report, sent on a receiver's schedule."""

import time
from datetime import UTC, datetime

import pytest

from monitor.daemon.report_schedule import send_due_reports
from monitor.errors import UserError
from monitor.notify.cron import cron_trigger
from monitor.settings.config import load_config
from tests.support.receivers import Slack
from tests.support.runs import FATAL, HEALTHY

DAY = 86400


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))


def reports(harness, looks=1):
    for _ in range(looks):
        send_due_reports(harness.parts)
    harness.sent()
    alerts = (each for each in harness.hook.alerts() if each["labels"]["kind"] == "report")
    return [each["annotations"] for each in alerts]


def test_one_that_was_missed_is_sent_once_however_many_daemons_have_the_receiver(harness):
    hook = {"type": "webhook", "url": harness.hook.url, "digest": "0 8 * * *"}
    harness.configure(receivers=[hook | {"match": {"run": "ppo*"}}], retention_seconds=9 * DAY)
    assert reports(harness.start()) == []
    harness.step_clock(3 * DAY)
    for name in ("ppo.log", "private.log"):
        harness.write(name, *HEALTHY[:50], FATAL)
    (report,) = reports(harness.start().cycle(), looks=4)
    assert report["title"] == "Last 3 days: 1 run (1 failed)"
    assert "ppo: peer, crashed at" in report["description"]
    assert len(reports(harness.start())) == 1
    harness.step_clock(DAY)
    assert len(reports(harness)) == 2


def test_the_installed_daemon_sends_it_to_slack(watch, tmp_path):
    (tmp_path / "logs").mkdir()
    with Slack() as slack:
        receiver = f"{{type: slack, url: '{slack.url}', digest: '* * * * *'}}"
        (tmp_path / "config.yaml").write_text(f"receivers: [{receiver}]")
        daemon = watch("logs", "--config", "config.yaml").start()
        (mark,) = daemon.wait(lambda: list(tmp_path.glob("home/runvitals-history/digest-*")))
        daemon.stop()
        mark.rename(mark.with_suffix(f".{int(time.time()) - 600}"))
        daemon.start().wait(lambda: slack.accepted)
    assert "Last 24 h: 0 runs" in slack.accepted[0].json["text"]


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 8 * * 1", [4, 11, 18]),
        ("0 8 * * 0", [3, 10, 17]),
        ("0 8 * * 7", [3, 10, 17]),
        ("0 8 * * 1-5", [1, 4, 5]),
        ("0 8 * * Sat-Sun", [2, 3, 9]),
        ("0 8 * * */3", [2, 3, 6]),
        ("0 8 5 * mon", [4, 5, 11]),
    ],
)
def test_weekdays_mean_what_they_do_to_cron(cron, days):
    at, found = datetime(2027, 1, 1).astimezone(UTC), []  # A Friday.
    for _ in days:
        at = cron_trigger(cron).get_next_fire_time(None, at).replace(second=1)
        found.append(at.day)
    assert found == days


@pytest.mark.parametrize(
    ("receiver", "why"),
    [
        ("type: slack, url: u, digest: daily", "digest: expected minute, hour"),
        ("type: slack, url: u, digest: '0 8 * * 9'", "digest: expected minute, hour"),
        ("type: slack, url: u, digest: '0 8 31 2 *'", "that day never comes"),
        ("type: pagerduty, routing_key: k, digest: '0 8 * * *'", "a report would page"),
    ],
)
def test_a_bad_schedule_is_refused(tmp_path, receiver, why):
    (tmp_path / "config.yaml").write_text(f"receivers: [{{{receiver}}}]")
    with pytest.raises(UserError, match=why):
        load_config(tmp_path / "config.yaml")
