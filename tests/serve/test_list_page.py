"""The list in a browser: its filter, Back, updates in place, and signing in."""

from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains

from tests.serve.reports import collapsed, report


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
    assert page.each("tbody .pill") == ["critical", "ok", "ok"]
    assert page.each(":focus", "[e.innerText, getSelection().toString()]") == [["b", "b"]]


@pytest.mark.usefixtures("three")
def test_an_update_in_the_middle_of_a_click_does_not_swallow_it(page, fake_daemon):
    ActionChains(page.browser, duration=0).click_and_hold(page.find("#row-a a")).perform()
    fake_daemon.reports[2] = collapsed("c")
    page.browser.execute_script("live.took = null; refresh()")
    page.wait(lambda: page.browser.execute_script("return live.took"))
    ActionChains(page.browser, duration=0).release().perform()
    page.wait(lambda: page.each("h1") == ["a"])


def test_a_card_stays_folded_and_a_button_never_becomes_another(page, url, fake_daemon):
    fake_daemon.reports = [collapsed()]
    page.open(f"{url}/run?name=ppo/train#token=any")
    page.each(".incident button", "e.innerText === 'Acknowledge' && e.focus()")
    assert page.each("button:focus") == ["Acknowledge"]
    fake_daemon.reports = [collapsed(acknowledged=True)]
    page.refresh()
    assert (page.each(".incident button"), page.each("button:focus")) == (["False alarm"], [])

    page.find(".incident button").click()
    page.wait(lambda: "refuses this browser's token" in page.each("#refused")[0])
    assert page.each("#offline", "e.hidden") == [True]

    page.find(".incident summary").click()
    fake_daemon.reports = [replace(collapsed(), last_step=201)]
    page.refresh()
    assert page.each(".incident", "e.open") == [False]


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
