"""Back-off, rate limits and digests, on a clock that the tests set."""

import math

import pytest

from monitor.core.model import RunIdentity
from monitor.notify import receiver_queue as limits
from monitor.notify.notification import Notification
from monitor.notify.receiver_queue import ReceiverQueue
from monitor.notify.receivers.base import DeliveryError
from monitor.notify.receivers.pagerduty import PagerDuty
from monitor.notify.receivers.slack import Slack
from monitor.notify.receivers.teams import Teams
from monitor.notify.receivers.webhook import Webhook
from tests.support.incidents import COLLAPSE, ended, incident, notice

OUTAGE = DeliveryError("HTTP 500", retry=True)


def add(queue, number, kind=None, run=None, poll=0, **fields):
    what = incident(f"i{number}", kind or f"kind_{number}", **fields)
    about = notice(what, run=RunIdentity(run or f"run-{number}"))
    queue.append(number, Notification(f"msg_{number}", queue.name, (about,)), 0, poll)


def filled(count):
    queue = ReceiverQueue("on-call")
    for number in range(count):
        add(queue, number)
    return queue


def attempt(queue, result, now, rate_limit=Slack.rate_limit):
    position, message = queue.take(rate_limit, now)
    queue.finish(position, result, rate_limit, now)
    return message


def test_back_off_grows_to_a_minute_and_an_outage_is_logged_ever_more_rarely(caplog):
    queue, waits = filled(1), []
    for _ in range(100):
        attempt(queue, OUTAGE, 0, Webhook.rate_limit)
        waits.append(queue.wait(Webhook.rate_limit, 0))
    assert waits[:7] == sorted(waits[:7])
    assert waits[0] <= 0.5
    assert 40 < waits[-1] <= 60
    assert caplog.messages == ["receiver on-call: HTTP 500; will try again"] * 7


def test_hurrying_skips_our_back_off_but_not_the_wait_the_service_asked_for():
    queue = filled(1)
    for _ in range(10):
        attempt(queue, DeliveryError("HTTP 429", retry=True, wait=7), 100)
    queue.reset_back_off()
    assert queue.wait(Slack.rate_limit, 100) == 7


def test_a_message_that_was_tried_is_never_folded_into_a_digest():
    queue = filled(1)
    attempt(queue, OUTAGE, 0)
    for number in range(1, 50):
        add(queue, number)
    assert attempt(queue, 0, 5).id == "msg_0"
    digest = attempt(queue, OUTAGE, 10)
    add(queue, 50)
    assert len(digest.notices) == 49
    assert attempt(queue, 0, 15) == digest


def test_a_few_messages_go_one_by_one_unless_time_is_short():
    assert len(attempt(filled(5), 0, 0).notices) == 1
    for waiting, together in [(2, 1), (3, 3)]:
        queue = filled(waiting)
        queue.finish_by = 1.2
        assert len(attempt(queue, 0, 0).notices) == together


@pytest.mark.parametrize("receiver", [Slack, Webhook])
def test_like_alerts_of_several_runs_go_as_one_and_each_run_keeps_its_order(receiver):
    queue = filled(0)
    for number, (run, kind) in enumerate(["an", "bk", "cn", "bn", "dn"]):
        add(queue, number, kind, run)
    sent = [attempt(queue, 0, 0, receiver.rate_limit) for _ in range(3)]
    assert ["".join(n.run.name for n in each.notices) for each in sent] == ["acd", "b", "b"]


def test_an_alert_waits_for_its_like_only_as_long_as_that_could_take():
    def wait(kind="nonfinite", poll=0.5, receiver=Slack, finish_by=math.inf, **fields):
        queue = filled(0)
        queue.finish_by = finish_by
        add(queue, 0, kind, poll=poll, **fields)
        return queue.wait(receiver.rate_limit, 0)

    assert wait(poll=0) == wait(receiver=PagerDuty) == wait(finish_by=1.2) == 0
    assert 0.5 < wait() == wait("crash", certain=True) < 1 < wait("stall") == wait(poll=60) < 1.5


def test_a_steady_stream_of_failures_is_gathered_into_digests():
    queue, sent = ReceiverQueue("on-call"), []
    for second in range(0, 600, 2):
        add(queue, second)
        if queue.wait(Slack.rate_limit, second) <= 0:
            sent.append(attempt(queue, 0, second))
    assert sum(len(message.notices) for message in sent) + len(queue.notifications) == 300
    assert len(sent) <= 110
    queue.notifications.clear()  # An hour later, the burst is forgotten.
    add(queue, 1000)
    add(queue, 1001)
    assert len(attempt(queue, 0, 4000).notices) == 1


def test_a_machine_never_gets_two_changes_of_one_incident_in_one_request():
    queue = filled(10)
    queue.append(10, Notification("a", "on-call", (notice(COLLAPSE),)))
    queue.append(11, Notification("b", "on-call", (notice(ended(COLLAPSE)),)))
    assert len(attempt(queue, 0, 0, Webhook.rate_limit).notices) == 11
    assert attempt(queue, 0, 0, Webhook.rate_limit).id == "b"


def test_the_line_is_bounded_in_length_and_in_age(monkeypatch, caplog):
    monkeypatch.setattr(limits, "MAX_QUEUED", 3)
    queue = filled(5)
    assert list(queue.notifications) == [0, 3, 4]
    queue.drop_stale(notice(COLLAPSE).at + 1000, 0)
    queue.drop_stale(1e12, limits.GIVE_UP_SECONDS - 1001)  # Whatever the wall clock says by then.
    assert len(queue.notifications) == 3
    queue.drop_stale(0, limits.GIVE_UP_SECONDS - 999)
    assert (queue.notifications, queue.counts["failed"]) == ({}, 5)
    assert ["too many" in line for line in caplog.messages] == [True, False]


@pytest.mark.parametrize("every", [1, 3, 7, 11, 20])
def test_teams_gets_at_most_25_posts_in_300_seconds_and_no_alert_waits_long(every):
    queue, posts, delays = filled(0), [], []
    for now in range(1000):
        if now % every == 0 and now < 900:
            add(queue, now)
        if queue.notifications and queue.wait(Teams.rate_limit, now) <= 0:
            sent = attempt(queue, 0, now, Teams.rate_limit)
            posts.append(now)
            delays += [now - int(each.run.name.removeprefix("run-")) for each in sent.notices]
    assert max(sum(start <= at <= start + 300 for at in posts) for start in posts) <= 25
    assert len(delays) == len(range(0, 900, every))
    assert max(delays) <= 30
