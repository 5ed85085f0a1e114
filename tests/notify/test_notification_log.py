"""What is news to whom."""

from dataclasses import replace

import pytest

from monitor.core.model import RunIdentity
from monitor.notify.notification_log import NotificationLog
from monitor.notify.routing import MuteSettings
from tests.support.incidents import COLLAPSE, RUN, configured, ended, incident

WARNING = replace(COLLAPSE, severity="warning")
CRASH = incident("c1", "crash", symptom_of="a1")
HOUR = 3600


def new_log(type="slack", mutes=(), **settings):
    made = NotificationLog()
    where = {"command": ["true"]} if type == "command" else {"url": "http://127.0.0.1:1"}
    made.receivers = [configured(type, **where, **settings)]
    made.mutes.configured = [MuteSettings(**mute) for mute in mutes]
    return made


def said(messages):
    return [(n.reason, *(i.id for i in n.incidents)) for m in messages for n in m.notices]


def one_by_one(log, *updates, now=0):
    return said(message for update in updates for message in log.record(RUN, [update], now))


def test_an_incident_is_sent_when_it_opens_worsens_and_ends():
    sent = one_by_one(new_log(), WARNING, COLLAPSE, ended(COLLAPSE))
    assert sent == [("opened", "a1"), ("escalated", "a1"), ("ended", "a1")]


def test_a_whole_life_in_one_batch_is_a_firing_and_an_ending():
    messages = new_log().record(RUN, [WARNING, COLLAPSE, ended(COLLAPSE)], 0)
    assert said(messages) == [("opened", "a1"), ("ended", "a1")]
    assert messages[0].notices[0].severity == "critical"


def test_messages_keep_the_order_of_their_changes():
    other = incident("b1", "stall")
    messages = new_log().record(RUN, [COLLAPSE, other, ended(other), ended(COLLAPSE)], 0)
    assert said(messages) == [("opened", "a1"), ("opened", "b1"), ("ended", "b1"), ("ended", "a1")]


def test_notes_are_not_sent_until_they_become_alerts():
    note = replace(COLLAPSE, severity="info")
    assert one_by_one(new_log(), note, ended(note)) == []
    assert one_by_one(new_log(), note, WARNING) == [("opened", "a1")]


def test_the_end_of_what_was_never_sent_is_silent():
    assert one_by_one(new_log(), ended(COLLAPSE), COLLAPSE) == []


@pytest.mark.parametrize("seen", [1, 2, 3])
def test_reading_a_log_again_sends_nothing_twice(seen):
    log, updates = new_log(), [WARNING, COLLAPSE, ended(COLLAPSE)]
    sent = one_by_one(log, *updates[:seen]) + one_by_one(log, *updates)
    assert sent == one_by_one(new_log(), *updates)


def test_a_forgotten_run_can_fail_the_same_way_again():
    log = new_log()
    one_by_one(log, COLLAPSE, ended(COLLAPSE))
    log.forget(RUN.name, 0)
    assert one_by_one(log, COLLAPSE) == [("opened", "a1")]


def test_a_prediction_that_comes_true_is_news():
    sent = one_by_one(new_log(), replace(WARNING, predicted=True), WARNING)
    assert sent == [("opened", "a1"), ("escalated", "a1")]


def test_symptoms_that_come_together_are_one_message():
    log = new_log()
    assert said(log.record(RUN, [COLLAPSE, CRASH], 0)) == [("opened", "a1", "c1")]
    assert said(log.record(RUN, [ended(COLLAPSE), ended(CRASH)], 0)) == [("ended", "a1", "c1")]
    assert not log.groups


def test_a_later_symptom_is_sent_only_if_it_is_worse():
    assert one_by_one(new_log(), COLLAPSE, CRASH) == [("opened", "a1")]
    assert one_by_one(new_log(), WARNING, CRASH) == [("opened", "a1"), ("escalated", "c1")]


def test_a_held_symptom_is_named_when_its_cause_ends():
    log = new_log()
    one_by_one(log, COLLAPSE, CRASH)
    (message,) = log.record(RUN, [ended(COLLAPSE)], 0)
    assert message.notices[0].active == [CRASH]
    assert one_by_one(log, ended(CRASH)) == [("ended", "c1")]


def test_a_symptom_reaches_a_receiver_that_never_heard_of_its_cause():
    assert one_by_one(new_log(kinds=["crash"]), COLLAPSE, CRASH) == [("opened", "c1")]


def test_a_command_gets_every_symptom_but_no_prediction_or_ending():
    updates = replace(WARNING, predicted=True), COLLAPSE, CRASH, ended(COLLAPSE)
    assert one_by_one(new_log("command"), *updates) == [("opened", "a1"), ("opened", "c1")]


@pytest.mark.parametrize(
    ("route", "gets"),
    [
        ({"min_severity": "critical"}, False),
        ({"kinds": ["crash", "stall"]}, False),
        ({"kinds": ["reward_collapse"]}, True),
        ({"match": {"team": "rl", "run": "ppo/*"}}, True),
        ({"match": {"team": "rl", "run": "sft/*"}}, False),
        ({"match": {"team": ["vision", "rl"]}}, True),
        ({"match": {"cluster": "east"}}, False),
        ({"match": {"cluster": ""}}, True),
        ({"match": {"severity": "warning"}}, True),
    ],
)
def test_routes(route, gets):
    assert bool(one_by_one(new_log(**route), WARNING, ended(WARNING))) == gets


def test_a_name_with_brackets_matches_itself():
    assert new_log(match={"run": "sweep[3]"}).record(RunIdentity("sweep[3]"), [COLLAPSE], 0)


def test_an_escalation_is_the_first_word_to_a_critical_only_receiver():
    assert one_by_one(new_log(min_severity="critical"), WARNING, COLLAPSE) == [("opened", "a1")]


def test_what_is_still_wrong_is_sent_when_its_mute_runs_out():
    log = new_log(mutes=[{"match": {"run": "ppo/*"}, "until": "1970-01-01T01:00:00"}])
    brief = incident("b1", "stall")
    assert one_by_one(log, COLLAPSE, brief, ended(brief)) == []
    assert log.record(RunIdentity("sft"), [incident("s1")], 0)
    assert log.review(HOUR - 1, (), ()) == []
    assert said(log.review(HOUR, (), ())) == [("opened", "a1")]


def test_a_mute_does_not_swallow_the_end_of_what_was_sent():
    log = new_log()
    one_by_one(log, COLLAPSE)
    log.mutes.configured = [MuteSettings(match={"run": "*"}, until="2100-01-01")]
    assert log.review(9 * HOUR, (), ()) == []
    assert one_by_one(log, ended(COLLAPSE)) == [("ended", "a1")]


def reminded(log, update, over=(), busy=()):
    log.record(RUN, [update], 0)
    return {hour: m.id for hour in range(30) for m in log.review(hour * HOUR, over, busy)}


def test_what_stays_critical_gets_three_reminders_each_with_its_own_id():
    reminders = reminded(new_log(), COLLAPSE)
    assert list(reminders) == [4, 8, 12]
    assert len(set(reminders.values())) == 3


def test_no_reminder_for_a_warning_a_run_that_is_over_or_a_receiver_that_is_behind():
    assert not reminded(new_log(), WARNING)
    assert not reminded(new_log(), COLLAPSE, over={RUN.name})
    assert not reminded(new_log(), COLLAPSE, busy={"slack"})
    assert not reminded(new_log(remind_seconds=0), COLLAPSE)


def test_alertmanager_is_sent_again_for_as_long_as_anything_is_active():
    assert len(reminded(new_log("alertmanager"), WARNING, over={RUN.name})) == 29
