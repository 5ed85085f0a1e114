"""The outbox with real threads, sockets and SQLite."""

import math
import sqlite3
from dataclasses import replace

import pytest

from monitor.core.model import RunIdentity
from monitor.errors import UserError
from monitor.notify import receiver_queue
from monitor.notify.outbox import Outbox
from tests.support.database import Database
from tests.support.incidents import COLLAPSE, RUN, changes, configured, ended, incident
from tests.support.receivers import PagerDuty, Slack, Webhook


@pytest.fixture
def database():
    return Database()


@pytest.fixture
def hook():
    with Webhook() as service:
        yield service


@pytest.fixture
def opened(database, hook, monkeypatch):
    """Opens an outbox on the one database, as each start of the daemon does."""
    monkeypatch.setattr(receiver_queue, "FIRST_BACK_OFF", 0.005)
    boxes = []

    def open_outbox(*receivers, **options):
        receivers = receivers or [configured("webhook", url=hook.url)]
        boxes.append(Outbox(receivers, transaction=database.transaction, **options))
        return boxes[-1]

    yield open_outbox
    for box in boxes:
        box.senders.stop()


def statuses(hook):
    return [(alert["fingerprint"], alert["status"]) for alert in hook.alerts()]


def test_retries_keep_the_id_and_the_order(opened, hook):
    hook.script("reset", 500, (429, {"Retry-After": "0.3"}), 503)
    outbox = opened()
    outbox.enqueue(RUN, changes(COLLAPSE, ended(COLLAPSE)))
    assert outbox.senders.flush(30)
    assert statuses(hook) == [("a1", "firing"), ("a1", "resolved")]
    ids = [request.headers["webhook-id"] for request in hook.requests]
    assert len(set(ids[:5])) == 1
    assert ids[5] != ids[0]
    assert hook.requests[3].at - hook.requests[2].at >= 0.3
    assert list(outbox.senders.counts().values()) == [2, 4, 0]
    assert outbox.senders.failing() == {}


def test_what_can_never_succeed_is_tried_once_and_blocks_nothing(opened, hook, caplog):
    hook.script(400)
    outbox = opened()
    outbox.enqueue(RUN, changes(COLLAPSE, incident("b1", "stall")))
    assert outbox.senders.flush(30)
    assert (len(hook.requests), statuses(hook)) == (2, [("b1", "firing")])
    assert outbox.senders.counts()["webhook", "failed"] == 1
    assert "receiver webhook: HTTP 400" in caplog.text


def test_a_hung_receiver_delays_no_other(opened, hook):
    with Webhook() as hung:
        hung.script("hang")
        outbox = opened(
            configured("webhook", name="hung", url=hung.url, timeout_seconds=100),
            configured("webhook", url=hook.url),
        )
        outbox.senders.start()
        outbox.enqueue(RUN, changes(COLLAPSE, ended(COLLAPSE)))
        hook.wait(lambda: hung.requests and outbox.senders.pending() == {"hung": 2, "webhook": 0})
        assert not outbox.senders.flush(0.05)


def test_a_restart_sends_what_was_owed_and_nothing_twice(opened, hook, database):
    odd = "lone surrogate \udc80"
    unusual = replace(COLLAPSE, after=math.nan, summary=odd, labels={odd: odd})
    first = opened()  # It never gets to send.
    with database.transaction() as db:
        first.enqueue(RUN, changes(unusual), db)
    second = opened()
    assert second.senders.flush(30)
    third = opened()
    third.enqueue(RUN, changes(unusual, ended(unusual)))
    assert third.senders.flush(30)
    fourth = opened()
    fourth.enqueue(RUN, changes(unusual, ended(unusual)))
    assert fourth.senders.pending() == {"webhook": 0}
    assert statuses(hook) == [("a1", "firing"), ("a1", "resolved")]
    with fourth.editing():
        fourth.log.forget(RUN.name, 0)
    fourth.tick()
    for table in ("messages", "groups", "ended"):
        assert database.run(f"SELECT * FROM outbox_{table}") == []


def test_a_digest_cut_off_by_a_crash_goes_again_under_its_id(opened, hook):
    hook.script("hang")
    first = opened()
    for number in range(8):
        first.enqueue(RunIdentity(f"run-{number}"), changes(incident(f"i{number}")))
    first.senders.start()
    hook.wait(lambda: hook.requests)
    second = opened()
    second.enqueue(RUN, changes(COLLAPSE))
    assert second.senders.flush(30)
    before, again, _ = hook.requests
    assert len(before.json["alerts"]) == 8
    assert (again.body, again.headers["webhook-id"]) == (before.body, before.headers["webhook-id"])


def test_a_transaction_that_is_rolled_back_loses_no_message(opened, database):
    outbox = opened()
    with database.transaction() as db:
        outbox.enqueue(RUN, changes(COLLAPSE), db)
        db.rollback()
    assert opened().senders.pending() == {"webhook": 0}
    outbox.tick()
    assert opened().senders.pending() == {"webhook": 1}


def test_a_full_disk_stops_no_alert(opened, hook, database):
    outbox, large = opened(), replace(COLLAPSE, excerpt=("x" * 20_000,))
    database.run("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError, match="full"), database.transaction() as db:
        outbox.enqueue(RUN, changes(large), db)
    assert outbox.senders.flush(30)
    assert statuses(hook) == [("a1", "firing")]
    database.run("PRAGMA max_page_count = 1000")
    outbox.tick()
    later = opened()
    later.enqueue(RUN, changes(large))
    assert later.senders.pending() == {"webhook": 0}


def test_rows_that_cannot_be_read_count_as_damage(opened, database):
    opened()
    database.run("INSERT INTO outbox_messages VALUES (1, '{\"version\": 1}')")
    with pytest.raises(ValueError, match="Notification"):
        opened()


def test_what_is_open_when_its_run_is_forgotten_is_ended(opened, hook):
    outbox, stall = opened(), incident("s1", "stall")
    outbox.enqueue(RUN, changes(COLLAPSE, stall, ended(COLLAPSE)))
    with outbox.editing() as owed:
        owed += outbox.log.forget(RUN.name, stall.started_at)
    assert outbox.senders.flush(30)
    assert statuses(hook)[3:] == [("s1", "resolved")]
    assert hook.alerts()[3]["annotations"]["end_reason"] == "expired"


def test_a_reload_redirects_what_is_owed_and_tells_a_new_receiver(opened, hook):
    with Webhook() as wrong:
        wrong.script(*[(503, {})] * 1000)
        outbox = opened(configured("webhook", url=wrong.url))
        outbox.senders.start()
        outbox.enqueue(RUN, changes(COLLAPSE))
        wrong.wait(lambda: outbox.senders.failing() == {"webhook": "HTTP 503 Service Unavailable"})
        with pytest.raises(UserError, match="url_env"):
            outbox.reconfigure([configured("webhook", url_env="NO_SUCH_VARIABLE")], [], None)
        both = [configured("webhook", name=name, url=hook.url) for name in ("webhook", "new")]
        outbox.reconfigure(both, [], None)
        outbox.tick()
        assert outbox.senders.flush(30)
    assert sorted(request.json["receiver"] for request in hook.accepted) == ["new", "webhook"]


def test_hundreds_of_failures_are_a_digest_within_slacks_limits(opened, hook):
    with Slack() as slack:
        outbox = opened(configured("slack", url=slack.url), configured("webhook", url=hook.url))
        outbox.senders.start()
        for number in range(500):
            outbox.enqueue(
                RunIdentity(f"sweep/{number:03}"), changes(incident(f"i{number}", "crash"))
            )
        assert outbox.senders.flush(60)
    assert slack.violations == hook.violations == []
    assert len(slack.accepted) <= 6
    assert all(f"sweep/{number:03}" in "".join(slack.texts()) for number in range(500))
    assert statuses(hook) == [(f"i{number}", "firing") for number in range(500)]


def test_pagerduty_resolves_only_when_the_last_symptom_has_ended(opened):
    symptom = incident("k1", "kl_blowup", symptom_of="a1")
    with PagerDuty() as pager:
        outbox = opened(configured("pagerduty", url=pager.url, routing_key="k" * 32))
        outbox.enqueue(RUN, changes(COLLAPSE, symptom, ended(COLLAPSE)))
        assert outbox.senders.flush(30)
        assert pager.open_alerts() == {"a1"}
        outbox.enqueue(RUN, changes(ended(symptom)))
        assert outbox.senders.flush(30)
        assert (pager.open_alerts(), pager.violations) == (set(), [])
