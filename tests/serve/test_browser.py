"""The daemon's pages and the report of `scan`, in headless browsers."""

import subprocess

import pytest
from selenium.webdriver import ActionChains

from monitor.core.inspection import Inspection, StackGroup
from tests.serve.reports import HTML, all_html, collapsed, report
from tests.serve.stack import Stack
from tests.support.daemon import Watch


def test_the_list_leads_to_a_run_with_its_curve_incident_forecast_and_advice(
    page, url, fake_daemon
):
    fake_daemon.reports = [report("a/healthy"), collapsed("ppo/train")]
    page.open(url)
    assert [" ".join(text.split()) for text in page.each("tbody tr:last-child td")] == (
        ["ok", "a/healthy", "running", "200", "\N{EN DASH}", "5 min ago", "verl", "2 armed"]
    )
    page.filter("RL heal")
    assert page.each("tbody tr", "e.checkVisibility()") == [False, True]
    page.follow("tbody a")
    assert page.each("h1") == ["ppo/train"]
    assert page.each(".incident li") == ["Go back to the last checkpoint."]
    curve, span, interval = (
        page.each(f".plot {shape}", "e.getBoundingClientRect().toJSON()")[0]
        for shape in (".curve", ".span rect", ".interval")
    )
    assert curve["width"] > 500
    assert span["left"] == pytest.approx(curve["left"] + curve["width"] * 150 / 200, abs=3)
    assert interval["left"] == pytest.approx(curve["right"], abs=3)
    assert interval["height"] > 50
    pointer = ActionChains(page.browser, duration=0)
    pointer.w3c_actions.pointer_action.move_to_location(round(span["left"]), round(span["top"] + 9))
    pointer.perform()
    assert page.each("figcaption .where") == ["at step 150"]
    assert page.errors() == []


def test_with_a_token_a_page_updates_by_itself_and_says_when_it_cannot(page, server, fake_daemon):
    fake_daemon.reports = [report()]
    server.set_token("s3cret")
    page.open(f"http://me:s3cret@{server.address}/run?name=ppo/train")
    assert page.each(".pill") == ["ok"]
    fake_daemon.reports = [collapsed()]
    page.wait(lambda: page.each(".heading .pill") == ["critical"])
    assert page.each("#offline", "e.checkVisibility()") == [False]
    server.stop()
    page.refresh()
    assert page.each("#offline", "e.checkVisibility()") == [True]
    assert page.each("h1") == ["ppo/train"]


def test_html_in_names_and_log_lines_stays_text(page, url, fake_daemon, saved):
    def check(*selectors):
        for selector in selectors:
            assert page.each(selector, "e.textContent")[0] == HTML
        assert page.each("img, #x, #owned") == []
        assert page.errors() == []

    fake_daemon.reports = [all_html()]
    page.open(url)
    check("tbody a", ".name p", ".armed p")
    page.follow("tbody a")
    check("h1", "pre", ".incident li", ".key")
    fake_daemon.reports = []
    page.refresh()
    fake_daemon.reports = [all_html()]
    page.errors()  # The run was not found.
    page.refresh()
    check("h1", "pre")
    page.open(saved(all_html(), report()))
    check("tbody a", "article h1", "pre", "main .notice")


def test_the_report_needs_nothing_but_itself(any_page, saved):
    page = any_page
    page.open(saved(report("healthy"), collapsed()))
    assert page.each("tbody a", "document.querySelector(e.hash + ' h1').innerText") == (
        ["ppo/train", "healthy"]
    )
    assert page.each(".curve", "e.getBoundingClientRect().width > 500") == [True, True]
    assert page.browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert page.errors() == []


def test_every_view_fits_a_phone_and_follows_its_colours(page, url, fake_daemon, saved):
    long = "a_name_without_a_break_" * 8
    fake_daemon.reports = [collapsed(long, excerpt=(long,)), report()]
    for address in (url, f"{url}/run?name={long}", saved(*fake_daemon.reports)):
        page.open(address)
        shades = {}
        for scheme in ("light", "dark"):
            page.emulate(340, scheme)
            assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]
            (colour,) = page.each("body", "getComputedStyle(e).backgroundColor.match(/\\d+/g)")
            shades[scheme] = int(colour[0])
        assert shades["dark"] < 64 < 192 < shades["light"]


def test_the_real_commands_show_a_crash_whose_name_and_log_are_html(page, runvitals, tmp_path):
    name, line = "<img src=x onerror=alert(1)>", f"RuntimeError: CUDA out of memory {HTML}"
    log, saved = tmp_path / "logs" / f"{name}.log", tmp_path / "report.html"
    log.parent.mkdir()
    steps = [f"step {step} loss {2 + 50 / step:.3f}" for step in range(1, 60)]
    log.write_text("\n".join([*steps, "Traceback (most recent call last):", line, ""]))

    def check():
        assert page.each("h1", "e.textContent") == [name]
        assert line in page.each("pre span", "e.textContent")
        assert page.each("figure", "e.dataset.signal") == ["loss"]
        assert page.each("img, #x, #owned") == page.errors() == []

    scan = subprocess.run([runvitals, "scan", log.parent, "--html", saved], check=False)
    assert scan.returncode == 1
    page.open(saved.as_uri())
    check()
    with Stack(tmp_path) as stack:
        rules = tmp_path / "rules.yaml"
        rules.write_text("{version: 1, detectors: {crash: {wait_seconds: 0}}}")
        url = f"http://{stack.watch(runvitals, log.parent, '--rules', rules)}"
        stack.wait(lambda: "pill critical" in stack.http.get(url).text)
        page.open(url)
        page.follow("tbody a")
        check()


def test_a_configured_token_unlocks_the_buttons_as_a_password(page, runvitals, tmp_path):
    lines = (f"step {n} loss {3 - n / 100 if n < 40 else 'nan'}\n" for n in range(44))
    (tmp_path / "a.log").write_text("".join(lines))
    with Watch(runvitals, tmp_path, ".", env={"RUNVITALS_TOKEN": "s3cret"}).start() as daemon:
        daemon.wait(lambda: "FIRING" in daemon.output)
        page.open(daemon.url.replace("//", "//me:s3cret@") + "/run?name=a")
        page.press("Acknowledge")
        page.wait(lambda: "· acknowledged" in page.each("main")[0])


def test_a_stall_shows_its_stacks_whole_and_once(page, saved):
    frames = [f"call_{n} (ddp.py:{n})" for n in range(9)]
    groups = tuple(
        StackGroup(ranks=(n,), frames=own, who=f"rank {n}", doing="", state="paused", processes=())
        for n, own in ((1, (HTML, *frames)), (0, ("backward (ddp.py:30)",)))
    )
    lines = Inspection(stacks=groups, gpus=("GPU 0: idle",)).lines
    page.open(saved(collapsed(kind="stall", signal=None, stacks=groups, observations=lines)))
    assert [text[:6] for text in page.each(".stacks summary")] == ["Rank 1", "Rank 0"]
    assert page.each(".stacks pre span") == [HTML, *frames, "backward (ddp.py:30)"]
    assert page.each(".evidence li") == ["GPU 0: idle", "Go back to the last checkpoint."]
    assert page.each("img, #x, #owned") == page.errors() == []
