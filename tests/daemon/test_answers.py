"""What acknowledgements, false alarms, mutes and the history do as time passes."""

import time

import pytest

from monitor.errors import UserError
from monitor.notify import archive
from monitor.notify.routing import MuteSettings
from monitor.serve.health import run_health
from tests.support.runs import FATAL, TRACEBACK


def kl(first, last, value=0.2):
    lines = (
        f"step {n}/1000 reward {n / 100} kl {value * (1 + n % 3 / 50)}\n"
        for n in range(first, last)
    )
    return "".join(lines).encode()


def nan(harness, *names):
    harness.start()
    for name in names:
        lines = (f"step {n} loss {3 - n / 100 if n < 40 else 'nan'}\n" for n in range(44))
        harness.write(f"{name}.log", "".join(lines).encode())
    harness.cycle().cycle()
    return harness.view.on_call.alerts(0)


def test_an_acknowledged_alert_has_no_reminders(harness):
    hook = {"type": "webhook", "url": harness.hook.url, "remind_seconds": 0.001}
    harness.configure(receivers=[hook])
    answered, other = nan(harness, "a", "b")
    assert len(harness.sent()) == 2
    harness.view.on_call.acknowledge(answered.incident.id[:8], False)
    harness.start()
    harness.outbox.tick()
    assert harness.sent()[2:] == [(other.run.name, "nonfinite", "firing")]


def test_a_false_alarm_is_quiet_until_the_signal_is_clearly_worse(harness):
    def go(first, last, value):
        for step in range(first, last, 5):
            harness.write("a.log", kl(step, step + 5, value))
            harness.cycle(1).view.on_call.review()
        return [status for _, kind, status in harness.sent() if kind == "kl_blowup"]

    harness.start().write("a.log", kl(0, 60))
    harness.cycle()
    sent = go(60, 90, 600)
    (first,) = harness.view.on_call.alerts(0)
    assert first.incident.severity == "critical"
    harness.view.on_call.acknowledge(first.incident.id, True)
    harness.sent()
    harness.start()
    assert go(90, 120, 700) == [*sent, "resolved"]
    assert go(120, 150, 5000) == [*sent, "resolved", "firing"]
    closed, again = (each.incident for each in harness.view.on_call.alerts(0))
    assert (closed.end_reason, again.active, again.acknowledged) == ("false_alarm", True, False)
    assert [each.id for each in harness.runs()["a"].incidents if each.active] == [again.id]
    harness.save().start()
    assert go(150, 160, 5000) == [*sent, "resolved", "firing"]


def test_a_stall_that_was_called_false_is_sent_if_it_goes_on(harness):
    harness.start().write("a.log", kl(0, 60))
    harness.cycle().cycle(4000).cycle()
    (stall,) = harness.view.on_call.alerts(0)
    harness.view.on_call.acknowledge(stall.incident.id, True)
    harness.cycle(900).view.on_call.review()
    assert [status for *_, status in harness.sent()] == ["firing", "resolved"]
    harness.cycle(1000).view.on_call.review()
    assert harness.sent()[2:] == [("a", "stall", "firing")]


def losses(first, last, value=None):
    lines = (f"step {n}/1000 loss {value or 3 - n / 1000}\n" for n in range(first, last))
    return "".join(lines).encode()


def call_false(harness):
    (alert,) = harness.view.on_call.alerts(0)
    harness.view.on_call.acknowledge(alert.incident.id, True)
    assert [status for *_, status in harness.sent()] == ["firing", "resolved"]
    return alert.incident


def news(harness, seconds=1):
    harness.cycle(seconds).cycle(1).view.on_call.review()
    return [kind for _, kind, status in harness.sent()[2:] if status == "firing"]


@pytest.mark.parametrize("how", ["again", "in a later attempt", "undone"])
def test_a_pause_that_was_called_false_hides_no_hang(harness, how):
    harness.start().write("a.log", losses(0, 60))
    harness.cycle().cycle(4000).cycle()
    stall = call_false(harness)
    harness.write("a.log", losses(0, 50) if how == "in a later attempt" else losses(60, 70))
    harness.cycle()
    assert news(harness, 20_000) == ["stall"] * (how == "in a later attempt")
    if how == "undone":
        harness.view.on_call.take_back(stall.id)
    assert news(harness, 1900 if how == "again" else 1) == ["stall"]


def test_an_error_that_was_called_false_is_sent_if_no_step_ever_follows(harness):
    harness.start().write("a.log", losses(0, 60), TRACEBACK)
    harness.cycle().cycle(200)
    call_false(harness)
    assert (news(harness, 900), news(harness, 1000)) == ([], ["crash"])


@pytest.mark.parametrize("healthy", [5, 100])
def test_a_nan_that_was_called_false_hides_no_later_one(harness, healthy):
    nan(harness, "a")
    call_false(harness)
    harness.write("a.log", losses(44, 44 + healthy))
    assert news(harness) == []
    harness.write("a.log", losses(44 + healthy, 50 + healthy, "nan"))
    assert news(harness) == ["nonfinite"]


def test_a_false_alarm_can_be_undone_after_its_log_was_read_again(harness):
    nan(harness, "a")
    closed = call_false(harness)
    with harness.save().store.transaction() as db:
        db.execute("UPDATE runs SET snapshot = NULL")
    assert news(harness.start()) == []
    assert harness.view.on_call.take_back(closed.id).incident.active
    assert news(harness) == ["nonfinite"]
    assert [(each.id, each.active) for each in harness.runs()["a"].incidents] == [(closed.id, True)]


def test_a_muted_cause_gives_way_to_its_symptom(harness):
    nan(harness, "a")
    harness.view.on_call.mute(MuteSettings(match={"kind": "nonfinite"}, until="2100-01-01"))
    harness.write("a.log", FATAL)
    assert harness.cycle().sent()[1:] == [("a", "crash", "firing")]
    crash, cause = run_health(harness.runs()["a"]).alerts
    assert (crash.symptom_of, crash.muted, cause.muted) == (cause.id, False, True)


def test_the_history_outlives_its_runs_and_is_bounded(harness, monkeypatch):
    ids = [each.incident.id for each in nan(harness, *(f"run{n}" for n in range(17)))]
    shared = next(key[0] for key in ids if sum(other[0] == key[0] for other in ids) > 1)
    with pytest.raises(UserError, match="give more of it"):
        harness.view.on_call.acknowledge(shared, False)
    for path in (harness.folder / "logs").iterdir():
        path.unlink()
    harness.cycle().cycle(2 * 86400).cycle().start()
    assert not [name for name in harness.runs() if name.startswith("run")]

    def kept(since=0):
        harness.view.on_call.prune()
        alerts = harness.start().view.on_call.alerts(since)
        return [each for each in alerts if each.incident.id in ids]

    assert (len(kept()), kept(time.time() + 3600)) == (17, [])
    monkeypatch.setattr(archive, "MOST_ENTRIES", 5)
    assert 0 < len(kept()) <= 5
    harness.cycle(31 * 86400)
    assert kept() == []


def test_time_left_goes_by_the_pace_of_the_steps(harness):
    harness.start().write("a.log", kl(0, 101))
    harness.cycle()
    assert harness.runs()["a"].seconds_left is None
    harness.write("a.log", kl(101, 201))
    harness.cycle(100)
    harness.write("a.log", kl(201, 301))
    assert 650 < harness.cycle(100).runs()["a"].seconds_left < 900
