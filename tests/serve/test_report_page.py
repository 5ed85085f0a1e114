"""The report of `scan` in a browser and on paper."""

import base64
import re
import subprocess
from dataclasses import replace

import pytest

from monitor.reports.report import Report
from monitor.serve.notebook import NotebookReport
from tests.serve.night import lines
from tests.serve.reports import collapsed, incident, report, signal


def in_view(page, selector):
    top = page.each(selector, "e.getBoundingClientRect().top")[0]
    return -1 <= top < page.browser.execute_script("return innerHeight")


def test_a_run_leads_back_to_its_row_and_the_filter_stays(any_page, saved):
    page = any_page
    page.open(saved(*(report(f"run{n}", labels={"seed": str(n % 2)}) for n in range(12))))
    page.filter("seed=1")
    assert page.each("article:not([hidden]) h1") == page.each("tbody tr:not([hidden]) a")
    page.find("#row-12 a").click()
    page.wait(lambda: in_view(page, "#run-12") and not in_view(page, "#row-12"))
    page.find("#run-12 .back").click()
    page.wait(lambda: in_view(page, "#row-12"))
    page.browser.back()
    page.wait(lambda: in_view(page, "#run-12"))
    page.browser.refresh()
    assert page.each("#matches") == ["6 of 12"]
    assert page.errors() == []


def test_a_link_that_was_resolved_before_the_filter_was_typed_keeps_it(any_page, saved):
    page = any_page
    page.open(saved(*(report(f"run{n}") for n in range(3))))
    page.browser.execute_script("""
        const old = document.querySelector("#row-3 a"), link = old.cloneNode(true);
        old.replaceWith(link);
        link.hash;
        const input = document.getElementById("filter");
        input.value = "run2";
        input.dispatchEvent(new Event("input"));
        link.click();
    """)
    page.wait(lambda: page.browser.current_url.endswith("#run-3"))
    assert page.browser.current_url.endswith("?filter=run2#run-3")


def test_the_filter_and_the_way_back_work_in_a_notebook(page, tmp_path):
    runs = [report(f"run{n}") for n in range(3)]
    cell = NotebookReport.of(Report(runs), keep_points=True)._repr_html_()
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{cell}", encoding="utf-8")
    page.open((tmp_path / "cell.html").as_uri())
    page.browser.switch_to.frame(0)
    page.find("#filter").send_keys("n2")
    for link in ("#row-3 a", "#run-3 .back"):
        page.find(link).click()
    page.wait(lambda: page.each("tr:target", "e.id") == ["row-3"])
    assert page.each("article:not([hidden]) h1") == ["run2"]
    assert page.errors() == []


def test_on_paper_alerts_keep_their_advice_and_charts_their_titles(page, saved, program, tmp_path):
    names = ["loss", "reward", "kl", "entropy", "grad_norm", "throughput", "response_length"]
    signals = {name: signal([7.0 + n % 2 for n in range(201)], f"key_{name}") for name in names}
    alerts = [
        incident(id=f"i{n}", advice=(f"Advice {n}.",), end_reason="recovered") for n in range(5)
    ]
    runs = [report(f"run{n}", signals=signals, incidents=alerts[n:]) for n in range(3)]
    page.emulate(1280, "dark")
    page.open(saved(*runs))
    folded = page.each(".incident", "e.open")
    (tmp_path / "a.pdf").write_bytes(base64.b64decode(page.browser.print_page()))
    text = subprocess.check_output([program("pdftotext"), tmp_path / "a.pdf", "-"], text=True)
    assert len(re.findall(r"Advice \d", text)) == 5 + 4 + 3
    assert text.count("key_") == 3 * len(names)
    for sheet in text.split("\f"):  # A chart's key stands above it, and the step 50 at its foot.
        assert sheet.count("key_") == sheet.split().count("50")
    assert not re.search("Back to the list|Zoom to", text)
    assert page.each(".incident", "e.open") == folded
    page.emulate(1280, "dark", media="print")
    assert page.each("body", "getComputedStyle(e).backgroundColor") == ["rgb(255, 255, 255)"]


def test_30_runs_print_on_a_few_sheets_and_a_filter_prints_a_healthy_one(page, saved):
    def sheets():
        return len(re.findall(rb"/Type /Page\b", base64.b64decode(page.browser.print_page())))

    names = ["loss", "reward", "kl", "entropy", "grad_norm", "throughput", "response_length"]
    signals = {name: signal([7.0, 8.0, 6.0], steps=[0, 100, 200]) for name in names}
    runs = [
        report(f"run{n:02}", signals=signals, incidents=[incident()] * (n < 6)) for n in range(30)
    ]
    page.open(saved(*runs))
    assert sheets() <= 8
    page.filter("run29")
    page.emulate(1280, "light", media="print")
    assert [
        name for name in page.each("article h1", "e.checkVisibility() && e.innerText") if name
    ] == ["run29"]


def test_scan_keeps_a_range_of_a_long_run_whole(page, runvitals, tmp_path):
    (tmp_path / "a.log").write_text(lines(range(1, 70_001), lambda step: 2 + step % 7 / 100))
    scan = [runvitals, "scan", "a.log", "--html", "a.html", "--steps", "20k-20.5k"]
    subprocess.run(scan, cwd=tmp_path, check=True, capture_output=True)
    for steps, remarks in (("20000-20500", [""]), ("30000-30500", ["thinned"])):
        page.open(f"{(tmp_path / 'a.html').as_uri()}?run-1.steps={steps}")
        assert page.each(".key") == remarks


@pytest.mark.parametrize("more", [["9-1", "--html", "a.html"], ["5", "--html", "a.html"], ["1-9"]])
def test_steps_that_are_no_range_or_have_no_page_are_refused(runvitals, tmp_path, more):
    command = [runvitals, "scan", "a.log", "--steps", *more]
    scan = subprocess.run(command, cwd=tmp_path, check=False, capture_output=True, text=True)
    assert (scan.returncode, scan.stderr[:18]) == (2, "runvitals: --steps")


def test_a_step_is_written_one_way(page, saved):
    summary = "The job ended at step 31487 of 50000, without saying why"
    ended = collapsed(summary=summary, step=31487, excerpt=(), checkpoint="that at step 31000")
    page.open(saved(replace(ended, last_step=31487, total_steps=50000), report("other")))
    (text,) = page.each("main")
    assert text.count("at step 31,487 of 50,000") == 2
    assert re.findall(r"(?<![\d.])\d{4,}", text) == []


def test_the_page_says_when_older_alerts_are_not_listed(page, saved):
    many = replace(collapsed(), incident_counts={"reward_collapse": 1200, "stall": 2})
    page.open(saved(many, collapsed("other")))
    assert page.each(".unlisted") == [
        "1,201 older alerts are not listed. In all: 1,200 reward_collapse, 2 stall."
    ]
    assert "+1,201 more" in page.each("tbody")[0]
