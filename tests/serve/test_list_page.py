"""The list in a browser: its filter, Back, updates in place, and signing in."""

import time
from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains

from monitor.serve.server import Server
from tests.serve.reports import collapsed, incident, report


def names(page):
    return page.each("tbody tr:not([hidden]) a")


def scrolled(page):
    return page.browser.execute_script("return Math.round(scrollY)")


@pytest.fixture
def three(page, url, fake_daemon):
    fake_daemon.reports = [report(name) for name in "abc"]
    page.open(url)


def test_the_filter_matches_labels_and_all_that_a_row_shows_and_counts(page, url, fake_daemon):
    fake_daemon.reports = [
        collapsed("a"),
        report("b", labels={"team": "rlhf", "seed": "1"}, format="megatron", last_step=31487),
        report("c", labels={"team": "sft", "seed": "10"}, status="finished"),
    ]
    page.open(url)
    for text, found in {
        "team=rl": "a",
        "team=r": "ab",
        "seed=1": "b",
        "MEGA 31487": "b",
        "31,487": "b",
        "reward fell": "a",
        "collapse": "a",
        "finished": "c",
        "no such": "",
    }.items():
        page.filter(text)
        assert (names(page), page.each("#matches")) == ([*found], [f"{len(found)} of 3"])
        assert page.each("#unmatched", "e.checkVisibility()") == [not found]
    fake_daemon.reports.append(report("no/such"))
    page.refresh()
    assert (names(page), page.each("#matches")) == (["no/such"], ["1 of 4"])
    assert page.errors() == []


def test_the_filter_is_in_the_url_and_outlasts_back_with_the_scroll_position(
    any_page, url, fake_daemon
):
    page, teams = any_page, ("rl", "sft")
    fake_daemon.reports = [report(f"run{n:03}", labels={"team": teams[n % 2]}) for n in range(120)]
    page.open(url)
    page.filter("team=rl")
    assert page.browser.current_url == f"{url}/?filter=team%3Drl"
    page.each("#row-run080", "e.scrollIntoView({block: 'center'})")
    before = scrolled(page)
    assert before > 1000
    page.find("#row-run080 a").click()
    page.wait(lambda: page.each("h1") == ["run080"])
    page.browser.back()
    page.wait(lambda: scrolled(page) == before)
    assert page.each("#filter", "e.value") == ["team=rl"]
    assert page.each("#matches") == ["60 of 120"]
    assert page.errors() == []


@pytest.mark.usefixtures("three")
@pytest.mark.parametrize("failing", "bc")
def test_focus_and_a_selection_stay_on_their_run_while_it_updates(page, fake_daemon, failing):
    page.each("#row-b a", "(e.focus(), getSelection().selectAllChildren(e))")
    fake_daemon.reports = [(collapsed if name == failing else report)(name) for name in "abc"]
    page.refresh()
    assert names(page)[0] == failing
    assert page.each(".health .pill") == ["critical", "ok", "ok"]
    assert page.each(":focus", "[e.innerText, getSelection().toString()]") == [["b", "b"]]


@pytest.mark.usefixtures("three")
def test_an_update_in_the_middle_of_a_click_does_not_swallow_it(page, fake_daemon):
    ActionChains(page.browser, duration=0).click_and_hold(page.find("#row-a a")).perform()
    fake_daemon.reports[2] = collapsed("c")
    page.browser.execute_script("live.took = null; refresh()")
    page.wait(lambda: page.browser.execute_script("return live.took"))
    ActionChains(page.browser, duration=0).release().perform()
    page.wait(lambda: page.each("h1") == ["a"])


def test_a_card_stays_folded(page, url, fake_daemon):
    fake_daemon.reports = [collapsed()]
    page.open(f"{url}/run?name=ppo/train")
    page.find(".incident summary").click()
    fake_daemon.reports = [replace(collapsed(), last_step=201)]
    page.refresh()
    assert page.each(".incident", "e.open") == [False]


def two_alerts(**first):
    later = incident(id="b", kind="stall", severity="warning", summary="No step for an hour")
    return report("both", incidents=[incident(**first), later])


def test_an_alert_that_nobody_has_answered_comes_first(page, url, fake_daemon):
    fake_daemon.reports = [collapsed("answered", acknowledged=True), two_alerts(acknowledged=True)]
    page.open(url)
    assert names(page) == ["both", "answered"]
    assert page.each(".name p")[0] == "No step for an hour +1 more"


@pytest.mark.parametrize("answer", [{"acknowledged": True}, {"end_reason": "false_alarm"}])
def test_an_answered_card_keeps_its_place_while_it_is_in_use(page, url, fake_daemon, answer):
    fake_daemon.reports = [two_alerts()]
    page.open(f"{url}/run?name=both")
    page.find(".incident button").send_keys("")
    fake_daemon.reports = [two_alerts(**answer)]
    page.refresh()
    assert page.each(".incident", "e.id") == ["run-3f9c", "run-b"]
    page.find("h1").click()
    page.refresh()
    assert page.each(".incident", "e.id") == ["run-b", "run-3f9c"]


def test_an_alerts_advice_stays_in_view_after_it_has_ended(page, url, fake_daemon):
    fake_daemon.reports = [collapsed(end_reason="recovered", ended_at=time.time() - 3600)]
    page.open(f"{url}/run?name=ppo/train")
    (advice,), (charts,) = (
        page.each(it, "e.checkVisibility() && e.getBoundingClientRect().top")
        for it in (".incident li", ".charts")
    )
    assert 0 < advice < charts


def test_an_error_goes_when_its_cause_does(page, server, url, fake_daemon):
    fake_daemon.reports, fake_daemon.made_token = [collapsed()], "right"
    page.open(f"{url}/run?name=ppo/train#token=wrong")
    page.wait(lambda: "refuses this browser's token" in page.each("#refused")[0])
    page.refresh()
    assert page.each(".banners > :not([hidden])", "e.id") == ["refused"]
    page.open(f"{url}/run?name=ppo/train#token=right")
    page.wait(lambda: page.enabled(".incident"))

    server.stop()
    page.press("Acknowledge")
    page.wait(lambda: page.each(".banners > :not([hidden])", "e.id") == ["offline", "refused"])
    again = Server(server.address, fake_daemon)
    again.start()
    page.refresh()
    again.stop()
    assert page.each(".banners > :not([hidden])") == []


def test_a_refused_token_is_not_a_dead_daemon_and_one_can_sign_in_again(
    any_page, server, fake_daemon
):
    page = any_page
    fake_daemon.reports = [report(), report("other")]
    server.set_token("first")
    page.open(f"http://me:first@{server.address}/")
    page.filter("ppo")
    assert page.browser.current_url.endswith("/?filter=ppo")
    page.find("tbody tr:not([hidden]) a").click()
    page.wait(lambda: page.each("h1") == ["ppo/train"])
    fake_daemon.reports = [collapsed()]
    page.refresh()
    assert page.each(".heading .pill") == ["critical"]

    server.set_token("second")
    page.refresh()
    assert page.each("#offline span")[0].startswith("The daemon refuses this browser's token.")
    assert page.browser.title.startswith("Out of date")
    page.sign_in("#sign-in", "second")
    page.refresh()
    assert page.each("#offline", "e.hidden") == [True]

    server.stop()
    page.refresh()
    assert page.each("#offline span")[0].startswith("The daemon does not answer.")
    assert page.each("#sign-in", "e.hidden") == [True]
