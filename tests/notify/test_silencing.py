"""How far an acknowledgement, a false alarm or a mute reaches."""

from dataclasses import replace

import pytest

from monitor.core.model import RunIdentity
from monitor.notify import answers
from monitor.notify.delivery import attempt
from monitor.notify.notification_log import NotificationLog
from monitor.notify.receivers import pagerduty
from monitor.notify.routing import MuteSettings
from tests.support.incidents import COLLAPSE, RUN, configured, ended, incident
from tests.support.receivers import PagerDuty

NOW = COLLAPSE.started_at + 60
LATER = NOW + 5 * 3600
WARNING = replace(COLLAPSE, severity="warning")
STALL = incident("s1", "stall", before=None, after=None)
DOUBT = incident("c1", "crash", before=None, after=None)
DEATH = replace(DOUBT, certain=True)
NAN = incident("n1", "nonfinite")
SYMPTOM = replace(DEATH, symptom_of="s1")


def new_log(type="slack", url="http://127.0.0.1:1", **settings):
    log = NotificationLog()
    key = {"routing_key": "k" * 32} if type == "pagerduty" else {}
    log.receivers = [configured(type, url=url, **key, **settings)]
    return log


def firing(messages):
    """The kinds that the messages tell of as open."""
    return [each.kind for m in messages for each in m.notices[0].incidents if each.active]


def marked(first):
    log = new_log()
    log.record(RUN, [first], NOW)
    (closing,) = answers.call_false(log, RUN, first, None, NOW)
    assert closing.notices[0].primary.end_reason == "false_alarm"
    return log


def mute(log, run, cause, now):
    log.mutes.configured = [MuteSettings(match={"kind": cause.kind}, until="2100-01-01")]
    return []


def call_false(log, run, cause, now):
    return answers.call_false(log, run, cause, None, now)


ANSWERS = [mute, answers.acknowledge, call_false]


@pytest.mark.parametrize(
    ("first", "later", "is_sent"),
    [
        (COLLAPSE, COLLAPSE, False),
        (STALL, STALL, False),
        (DOUBT, DOUBT, False),
        (COLLAPSE, replace(COLLAPSE, attempt=2), True),
        (COLLAPSE, replace(COLLAPSE, labels={"rank": "3"}), True),
        (COLLAPSE, replace(COLLAPSE, after=-9.0), True),
        (WARNING, COLLAPSE, True),
        (NAN, NAN, True),
        (DOUBT, DEATH, True),
        (DEATH, DEATH, True),
        (DEATH, DOUBT, True),
    ],
)
def test_a_false_alarm_covers_only_its_like(first, later, is_sent):
    log, later = marked(first), replace(later, id="later")
    assert bool(log.record(RUN, [ended(first), later], LATER)) == is_sent
    assert log.false_alarms.judge(RUN, later).active == is_sent
    assert log.false_alarms.judge(RunIdentity("other"), later).active


@pytest.mark.parametrize("doubt", [DOUBT, replace(DOUBT, id="later")])
def test_a_crash_that_was_covered_is_sent_once_it_is_certain(doubt):
    log, death = marked(DOUBT), replace(doubt, certain=True)
    assert log.record(RUN, [doubt], NOW) == []
    (message,) = log.record(RUN, [death, death], NOW)
    (sent,) = message.notices[0].incidents
    assert (sent.active, log.false_alarms.judge(RUN, death)) == (True, sent)
    (message,) = log.record(RUN, [ended(death)], NOW)
    assert message.notices[0].primary.id == sent.id != DOUBT.id


def test_otherwise_certainty_is_no_news():
    log = new_log()
    log.record(RUN, [DOUBT], NOW)
    answers.acknowledge(log, RUN, DOUBT, NOW)
    assert log.record(RUN, [DEATH], NOW) == log.review(LATER, (), ()) == []
    assert log.archive[DEATH.id].incident == replace(DEATH, acknowledged=True)


@pytest.mark.parametrize("fact", [DEATH, NAN])
def test_a_fact_that_is_called_false_stays_closed(fact):
    log = marked(fact)
    assert log.record(RUN, [fact], LATER) == []
    assert not log.false_alarms[fact.id].is_outlasted_by(fact, LATER)


@pytest.mark.parametrize(("later", "closes"), [(WARNING, True), (COLLAPSE, False)])
def test_marking_a_past_alert_closes_an_open_one_only_if_it_is_its_like(later, closes):
    log, later = new_log(), replace(later, id="later")
    log.record(RUN, [WARNING, ended(WARNING), later], NOW)
    assert bool(answers.call_false(log, RUN, ended(WARNING), None, LATER)) == closes
    assert log.false_alarms.judge(RUN, later).active != closes
    assert bool(firing(answers.take_back(log, RUN, ended(WARNING), LATER))) == closes


@pytest.mark.parametrize("marked_late", [False, True])
def test_a_later_run_of_the_same_name_is_not_covered(marked_late):
    log = new_log() if marked_late else marked(STALL)
    log.record(RUN, [STALL], NOW)
    log.forget(RUN.name, NOW)
    if marked_late:
        answers.call_false(log, RUN, log.archive[STALL.id].incident, None, NOW)
    assert firing(log.record(RUN, [STALL], LATER)) == ["stall"]


def test_the_message_of_a_later_run_is_not_taken_for_a_repeat():
    log = new_log()
    (first,) = log.record(RUN, [STALL], NOW)
    log.forget(RUN.name, NOW)
    (second,) = log.record(RUN, [replace(STALL, started_at=LATER)], LATER)
    assert first.id != second.id


@pytest.mark.parametrize("answer", ANSWERS)
@pytest.mark.parametrize("type", ["slack", "webhook", "pagerduty", "alertmanager"])
def test_a_symptom_after_its_cause_was_answered_is_sent_and_reminded_of(answer, type):
    log = new_log(type, remind_seconds=600)
    log.record(RUN, [STALL], NOW)
    answer(log, RUN, STALL, NOW)
    assert firing(log.record(RUN, [SYMPTOM], NOW)) == ["crash"]
    kept_alive = ["stall"] * (type == "alertmanager" and answer is answers.acknowledge)
    assert firing(log.review(LATER, (), ())) == [*kept_alive, "crash"]


@pytest.mark.parametrize("answer", [mute, call_false])
def test_a_symptom_that_was_held_back_is_sent_when_its_cause_is_silenced(answer):
    log = new_log()
    log.record(RUN, [STALL], NOW)
    assert log.record(RUN, [SYMPTOM], NOW) == []
    assert firing(answer(log, RUN, STALL, NOW) + log.review(NOW, (), ())) == ["crash"]


def test_a_symptom_is_acknowledged_with_its_cause_until_the_job_is_known_to_be_dead():
    log = new_log()
    log.record(RUN, [STALL], NOW)
    log.record(RUN, [replace(SYMPTOM, certain=False)], NOW)
    assert answers.acknowledge(log, RUN, STALL, NOW) == log.review(LATER, (), ()) == []
    assert firing(log.record(RUN, [SYMPTOM], LATER)) == ["crash"]


def test_undoing_an_acknowledgement_resumes_reminders():
    log = new_log()
    log.record(RUN, [STALL, SYMPTOM], NOW)
    answers.acknowledge(log, RUN, STALL, NOW)
    assert log.review(LATER, (), ()) == answers.take_back(log, RUN, SYMPTOM, LATER) == []
    assert firing(log.review(LATER, (), ())) == ["stall", "crash"]


@pytest.mark.parametrize("which", [STALL, SYMPTOM])
def test_undoing_a_false_alarm_opens_it_again_in_a_message_of_its_own(which):
    log = new_log()
    messages = log.record(RUN, [STALL, SYMPTOM], NOW)
    for _ in range(2):
        messages += answers.call_false(log, RUN, which, None, NOW)
        messages += answers.take_back(log, RUN, log.archive[which.id].incident, NOW)
        assert messages[-1].notices[0].incidents == (which,)
    assert len({message.id for message in messages}) == 5
    assert [each.incident for each in log.archive.values()] == [STALL, SYMPTOM]


def test_undoing_a_false_alarm_opens_nothing_that_has_ended():
    log = marked(STALL)
    log.record(RUN, [ended(STALL)], NOW)
    assert answers.take_back(log, RUN, log.archive[STALL.id].incident, LATER) == []
    assert log.archive[STALL.id].incident.end_reason == "recovered"
    assert log.record(RUN, [replace(STALL, id="later")], LATER)


@pytest.fixture
def pager(monkeypatch):
    monkeypatch.setattr(PagerDuty, "gap", 0)
    fast = pagerduty.PagerDuty.rate_limit._replace(gap=0)
    monkeypatch.setattr(pagerduty.PagerDuty, "rate_limit", fast)
    with PagerDuty() as service:
        yield service


def states_after(pager, log, messages):
    assert not any(attempt(log.receivers[0], message, None) for message in messages)
    return pager.states()


@pytest.mark.parametrize("merge", [True, False])
def test_pagerduty_pages_again_for_an_escalation_or_an_undo_after_an_ack(pager, merge):
    log = new_log("pagerduty", pager.url, merge_symptoms=merge)
    messages = log.record(RUN, [replace(WARNING, predicted=True)], NOW)
    assert states_after(pager, log, messages + log.record(RUN, [WARNING], NOW)) == ["triggered"]
    assert states_after(pager, log, answers.acknowledge(log, RUN, WARNING, NOW)) == ["acknowledged"]
    assert states_after(pager, log, log.record(RUN, [COLLAPSE], NOW)) == ["resolved", "triggered"]
    messages = answers.acknowledge(log, RUN, COLLAPSE, NOW) + answers.take_back(
        log, RUN, COLLAPSE, NOW
    )
    assert states_after(pager, log, messages) == ["resolved", "resolved", "triggered"]
    assert states_after(pager, log, log.record(RUN, [ended(COLLAPSE)], NOW)) == ["resolved"] * 3


@pytest.mark.parametrize("answer", ANSWERS)
def test_pagerduty_pages_again_for_a_death_after_an_answer(pager, answer):
    log = new_log("pagerduty", pager.url)
    messages = log.record(RUN, [STALL], NOW) + answer(log, RUN, STALL, NOW)
    messages += log.record(RUN, [SYMPTOM, ended(STALL, "expired")], NOW)
    assert states_after(pager, log, messages) == ["resolved", "triggered"]
    assert states_after(pager, log, log.record(RUN, [ended(SYMPTOM)], NOW)) == ["resolved"] * 2
