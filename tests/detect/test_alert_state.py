"""The phases of an alert, which every detector shares."""

from monitor.detect.alert import AlertState, Finding, Healthy, Relapse

WARNING, CRITICAL = Finding("warning", "bad", 1), Finding("critical", "worse", 1)


def play(verdicts, pending_for=1):
    alert, story = AlertState(), []
    for verdict in verdicts:
        news = alert.advance(verdict, pending_for)
        story.append((news, "firing" if alert.is_open else "pending" if alert.finding else "ok"))
    return story


def test_a_finding_is_pending_until_it_has_held():
    assert play([WARNING, None, Healthy(9), WARNING, None, None], pending_for=3) == [
        (None, "pending"),
        (None, "pending"),
        (None, "ok"),
        (None, "pending"),
        (None, "pending"),
        (WARNING, "firing"),
    ]


def test_only_a_higher_severity_is_news():
    news = [news for news, _ in play([WARNING, WARNING, CRITICAL, WARNING, CRITICAL])]
    assert news == [WARNING, None, CRITICAL, None, None]


def test_a_relapse_restarts_the_recovery():
    assert play([WARNING, Healthy(2), Relapse(), Healthy(2), None, Healthy(2)])[1:] == [
        (None, "firing"),
        (None, "firing"),
        (None, "firing"),
        (None, "firing"),
        ("recovered", "ok"),
    ]


def test_a_relapse_may_keep_part_of_the_recovery():
    verdicts = [WARNING, *[Healthy(5)] * 4, Relapse(kept=0.5), *[Healthy(5)] * 3]
    assert [phase for _, phase in play(verdicts)][-2:] == ["firing", "ok"]


def test_a_transient_finding_leaves_nothing_open():
    spike = WARNING._replace(transient=True)
    assert play([spike], pending_for=5) == [(spike, "ok")]
