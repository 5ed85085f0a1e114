"""Choosing a range of steps, in Chromium and in Firefox."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from monitor.reports.report import Report
from monitor.serve.notebook import NotebookReport
from tests.serve.charts import Charts, collapsing, watched
from tests.serve.reports import collapsed, report, signal


@pytest.fixture(scope="module")
def run():
    return watched([collapsing(step) for step in range(1401, 2001)])


@pytest.fixture
def charts(any_page, url, fake_daemon, run):
    fake_daemon.reports = [run]
    any_page.open(f"{url}/run?name=run")
    yield Charts(any_page)
    assert any_page.errors() == []


def labelled_steps(charts):
    """The lowest and the highest on each chart's axis."""
    labels = "[...e.querySelectorAll('text.x')].map(t => +t.textContent.replace(',', ''))"
    return [(min(steps), max(steps)) for steps in charts.each("figure", labels)]


def test_a_drag_zooms_every_chart_and_the_url_and_back_keep_up(charts):
    browser = charts.page.browser
    charts.drag("reward", (1800, 1700))
    first, last = zoomed = charts.range
    assert zoomed == pytest.approx([1700, 1800], abs=2)
    assert [first <= low < high <= last for low, high in labelled_steps(charts)] == [True] * 4
    assert charts.address == {"name": ["run"], "steps": [f"{first}-{last}"]}
    browser.refresh()
    assert charts.range == zoomed
    ActionChains(browser, duration=0).double_click(charts.find(".plot")).perform()
    assert (charts.range, charts.address) == ([1401, 2000], {"name": ["run"]})
    browser.back()
    charts.page.wait(lambda: charts.range == zoomed)


def test_a_tap_reads_a_finger_selects_and_two_pinch(charts):
    charts.drag("reward", (1737, 1737), kind="touch")
    assert (charts.readings["kl"][1], charts.range) == ("at step 1,737", [1401, 2000])
    charts.drag("reward", (1600, 1800), kind="touch")
    assert charts.range == pytest.approx([1600, 1800], abs=2)
    charts.drag("reward", (1680, 1620), (1720, 1780), kind="touch")
    assert charts.range == pytest.approx([1675, 1725], abs=3)
    assert charts.address["steps"] == ["{}-{}".format(*charts.range)]


def test_keys_read_zoom_and_move_from_an_incidents_own_steps(charts):
    charts.find(".incident a[data-steps]").send_keys(Keys.ENTER)
    first, last = charts.range
    assert 1690 < first < 1737 < last < 1790
    charts.press(Keys.LEFT, Keys.LEFT, Keys.RIGHT)
    assert charts.readings["loss"] == (str(collapsing(1736)["loss"]), "at step 1,736")
    charts.press("+")
    assert charts.range == pytest.approx([(first + 1736) / 2, (last + 1736) / 2], abs=1)
    charts.press(Keys.HOME, Keys.LEFT)  # The view follows the cursor.
    first, last = charts.range
    assert charts.readings["kl"][1] == f"at step {(first + last) // 2:,}"
    ActionChains(charts.page.browser).key_down(Keys.SHIFT).send_keys(Keys.LEFT).key_up(
        Keys.SHIFT
    ).perform()
    assert charts.range == pytest.approx(
        [first - (last - first) / 3, last - (last - first) / 3], abs=1
    )
    charts.press("0")
    assert charts.range == [1401, 2000]
    charts.page.follow(".incident a[data-steps]")  # As when it is sent to somebody.
    assert 1690 < charts.range[0] < 1737 < charts.range[1] < 1790


def test_buttons_typed_steps_and_the_wheel_zoom_too(page, url, fake_daemon):
    fake_daemon.reports = [report()]
    page.open(f"{url}/run?name=ppo/train&steps=junk&attempt=9&key=none")
    charts, seen = Charts(page), []
    for action in ("in", "earlier", "earlier", "later", "out", "all"):
        charts.find(f"[data-zoom={action}]").click()
        seen.append(charts.range)
    assert seen == [[50, 150], [16, 116], [0, 100], [34, 134], [0, 200], [0, 200]]
    charts.find(".tools input").send_keys(Keys.BACKSPACE, "120", Keys.TAB, "1,000", Keys.ENTER)
    assert charts.range == [120, 200]
    ActionChains(page.browser).key_down(Keys.CONTROL).scroll_from_origin(
        ScrollOrigin.from_element(charts.find(".plot")), 0, -100
    ).key_up(Keys.CONTROL).perform()
    page.wait(lambda: charts.address["steps"] != ["120-"])
    assert 120 < charts.range[0] < charts.range[1] < 200


def test_a_typed_step_may_have_a_unit_and_one_step_in_both_boxes_is_that_step(
    page, url, fake_daemon
):
    loss = signal([n / 8 for n in range(2001)], steps=range(0, 2_000_001, 1000))
    fake_daemon.reports = [report(signals={"loss": loss}, last_step=None)]
    page.open(f"{url}/run?name=ppo/train")
    charts = Charts(page)

    def typed(first, last):
        for box, text in zip(("First", "Last"), (first, last), strict=True):
            charts.find(f"[aria-label='{box} step']").send_keys(
                Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER
            )
        return charts.range

    assert typed("200k", "1.5M") == [200_000, 1_500_000]
    assert typed("3e5", "300,000") == [299_999, 300_001]
    assert charts.readings == {"loss": ("37.5", "at step 300,000")}


def test_an_update_keeps_the_view_the_focus_and_the_cursor(page, url, fake_daemon):
    def grow(steps):
        fake_daemon.reports = [report(signals={"loss": signal([2.5] * steps)}, last_step=steps - 1)]

    grow(200)
    page.open(f"{url}/run?name=ppo/train&steps=100-")
    charts = Charts(page)
    charts.find(".plot").send_keys(Keys.END)
    grow(300)
    page.refresh()
    assert (charts.range, charts.readings) == ([100, 299], {"loss": ("2.5", "at step 199")})
    charts.press(Keys.RIGHT, "+")
    grow(400)
    page.refresh()
    assert (charts.range, charts.readings["loss"][1]) == ([150, 249], "at step 200")


def test_each_run_of_a_report_has_a_range_of_its_own(any_page, saved):
    any_page.open(saved(*(collapsed(f"run{n:02}") for n in range(14))))
    first, last = Charts(any_page, "#run-1"), Charts(any_page, "#run-14")
    first.drag("reward", (50, 100))
    last.find("a[data-steps]").click()  # It is too far down to have been drawn at once.
    assert (first.range, last.range) == ([50, 100], [111, 199])
    address = any_page.browser.current_url
    any_page.reset()
    any_page.open(address)
    any_page.wait(lambda: last.each(".axis") and last.boxes("figure")[0]["top"] < 900)
    assert (first.range, last.range) == ([50, 100], [111, 199])


def test_zoom_works_in_a_notebook(any_page, tmp_path):
    cell = NotebookReport.of(Report([collapsed()]), keep_points=False)._repr_html_()
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{cell}", encoding="utf-8")
    any_page.open((tmp_path / "cell.html").as_uri())
    any_page.browser.switch_to.frame(0)
    charts = Charts(any_page)
    charts.find("a[data-steps]").click()
    assert (charts.range, charts.readings["reward"][1]) == ([111, 199], "at step 150")
    assert any_page.errors() == []
