"""Back-off, pace and digests, on a clock that the tests set."""

from monitor.model import RunIdentity
from monitor.notify import receiver_queue as limits
from monitor.notify.notification import Notification
from monitor.notify.receiver_queue import ReceiverQueue
from monitor.notify.receivers.base import DeliveryError
from monitor.notify.receivers.slack import Slack
from monitor.notify.receivers.webhook import Webhook
from tests.support.incidents import COLLAPSE, ended, incident, notice

OUTAGE = DeliveryError("HTTP 500", retry=True)


def add(lane, number):
    about = notice(incident(f"i{number}"), run=RunIdentity(f"run-{number}"))
    lane.append(number, Notification(f"msg_{number}", lane.name, (about,)))


def filled(count):
    lane = ReceiverQueue("on-call")
    for number in range(count):
        add(lane, number)
    return lane


def attempt(lane, result, now, pace=Slack.pace):
    position, message = lane.take(pace, now)
    lane.finish(position, result, pace, now)
    return message


def test_back_off_grows_to_a_minute_and_an_outage_is_logged_ever_more_rarely(caplog):
    lane, waits = filled(1), []
    for _ in range(100):
        attempt(lane, OUTAGE, 0, Webhook.pace)
        waits.append(lane.wait(Webhook.pace, 0))
    assert waits[:7] == sorted(waits[:7])
    assert waits[0] <= 0.5
    assert 40 < waits[-1] <= 60
    assert caplog.messages == ["receiver on-call: HTTP 500; will try again"] * 7


def test_hurrying_skips_our_back_off_but_not_the_wait_the_service_asked_for():
    lane = filled(1)
    for _ in range(10):
        attempt(lane, DeliveryError("HTTP 429", retry=True, wait=7), 100)
    lane.hurry()
    assert lane.wait(Slack.pace, 100) == 7


def test_a_message_that_was_tried_is_never_folded_into_a_digest():
    lane = filled(1)
    attempt(lane, OUTAGE, 0)
    for number in range(1, 50):
        add(lane, number)
    assert attempt(lane, 0, 5).id == "msg_0"
    digest = attempt(lane, OUTAGE, 10)
    add(lane, 50)
    assert len(digest.notices) == 49
    assert attempt(lane, 0, 15) == digest


def test_a_few_messages_go_one_by_one_unless_time_is_short():
    assert len(attempt(filled(5), 0, 0).notices) == 1
    for waiting, together in [(2, 1), (3, 3)]:
        lane = filled(waiting)
        lane.finish_by = 1.2
        assert len(attempt(lane, 0, 0).notices) == together


def test_a_steady_stream_of_failures_is_gathered_into_digests():
    lane, sent = ReceiverQueue("on-call"), []
    for second in range(0, 600, 2):
        add(lane, second)
        if lane.wait(Slack.pace, second) <= 0:
            sent.append(attempt(lane, 0, second))
    assert sum(len(message.notices) for message in sent) + len(lane.messages) == 300
    assert len(sent) <= 110
    lane.messages.clear()  # An hour later, the storm is forgotten.
    add(lane, 1000)
    add(lane, 1001)
    assert len(attempt(lane, 0, 4000).notices) == 1


def test_a_machine_never_gets_two_turns_of_one_incident_in_one_request():
    lane = filled(10)
    lane.append(10, Notification("a", "on-call", (notice(COLLAPSE),)))
    lane.append(11, Notification("b", "on-call", (notice(ended(COLLAPSE)),)))
    assert len(attempt(lane, 0, 0, Webhook.pace).notices) == 11
    assert attempt(lane, 0, 0, Webhook.pace).id == "b"


def test_the_line_is_bounded_in_length_and_in_age(monkeypatch, caplog):
    monkeypatch.setattr(limits, "MOST_MESSAGES", 3)
    lane = filled(5)
    assert list(lane.messages) == [0, 3, 4]
    lane.drop_stale(notice(COLLAPSE).at + limits.GIVE_UP_SECONDS + 1)
    assert (lane.messages, lane.counts["failed"]) == ({}, 5)
    assert ["too many" in line for line in caplog.messages] == [True, False]
