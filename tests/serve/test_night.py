"""The pages of a real daemon on the morning after, as the person on call uses them."""

import re
import subprocess
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

import httpx
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from tests.serve import night
from tests.serve.charts import Charts

BR = "/run?name=br[1]"
SEEDS = {seed: night.SWEEP.format(seed).removeprefix("sweep/") for seed in range(1, 5)}


@pytest.fixture(scope="session")
def daemon(runvitals, tmp_path_factory):
    with night.watch(runvitals, tmp_path_factory.mktemp("night")) as daemon:
        daemon.start()
        daemon.token = (daemon.state / "token").read_text().strip()
        daemon.wait(lambda: daemon.records("jump") == 30_000 and daemon.runs()["oom"]["incidents"])
        daemon.wait(lambda: "4 runs, 1 failed" in daemon.get("/").text)
        yield daemon


@pytest.fixture
def write(daemon):
    """Sends a write as a command does. Mutes end with the test."""
    headers = {"Authorization": f"Bearer {daemon.token}"}
    with httpx.Client(base_url=f"{daemon.url}/api/v1/", headers=headers, trust_env=False) as api:
        yield lambda path, **body: api.post(path, json=body).raise_for_status()
        for mute in api.get("mutes").json()["mutes"]:
            api.delete(f"mutes/{mute['id']}")


def mutes(daemon):
    return {it["match"]["run"]: it["until"] for it in daemon.get("/api/v1/mutes").json()["mutes"]}


def unlock(page, daemon, path):
    page.open(f"{daemon.url}{path}#token={daemon.token}")
    page.wait(lambda: page.each("[data-unlocked]"))


def names(page):
    return page.each("tbody tr:not([hidden]) .name > a")


def row(page, name):
    rows = page.each("tbody tr", "[e.querySelector('a').innerText, e.innerText]")
    return " ".join(dict(rows)[name].split())


@pytest.mark.parametrize("width", [1280, 360])
def test_a_double_click_only_acknowledges_and_each_answer_has_an_undo(page, daemon, width):
    page.emulate(width, "light")
    answer_and_undo(page, daemon)


def test_answers_in_firefox(firefox, daemon):
    answer_and_undo(firefox, daemon)
    firefox.reset()


def answer_and_undo(page, daemon):
    def press(label, enabled):
        page.press(label)
        page.wait(lambda: page.enabled(".incident") == enabled)
        assert [box["x"] for box in boxes()] == [box["x"] for box in before]
        assert boxes()[0]["y"] == pytest.approx(before[0]["y"], abs=24)  # A line may be added.
        (incident,) = daemon.runs()["br[1]"]["incidents"]
        return incident["acknowledged"], incident["end_reason"]

    def boxes():
        return page.each(".incident button", "e.getBoundingClientRect().toJSON()")

    unlock(page, daemon, BR)
    before, unanswered = boxes(), ["Acknowledge", "False alarm"]
    assert press("Acknowledge", ["False alarm", "Undo"]) == (True, None)
    ActionChains(page.browser, duration=0).click().perform()  # A slow double click.
    assert press("Undo", unanswered) == (False, None)
    assert press("False alarm", ["Undo"]) == (True, "false_alarm")
    assert press("Undo", unanswered) == (False, None)
    assert page.errors() == []


def test_a_runs_page_leaves_a_wider_mute_alone_and_each_mute_has_an_undo(page, daemon, write):
    write("mutes", match={"run": "*"}, **{"for": "1h"})
    unlock(page, daemon, BR)
    assert page.enabled("#mutes") == []
    assert "run=* · It is not for this run alone" in page.each(".mute")[0]
    page.press("Mute for 12h")
    page.wait(lambda: page.enabled("#mutes") == ["Unmute"])
    assert page.each(".mute span")[-1].strip().endswith(": run=br[1]")
    long = mutes(daemon)["br[[]1]"]
    for label, wait in (("Mute for 2h", "Muted for 2h."), ("Unmute", "Unmuted run=br[1].")):
        page.press(label)
        page.wait(lambda wait=wait: page.each("#done:not([hidden]) span") == [wait])
        assert mutes(daemon).get("br[[]1]", "") < long
        page.find("#undo").click()
        page.wait(lambda: seconds_apart(mutes(daemon).get("br[[]1]"), long) < 120)
        page.refresh()
    page.follow(".mute a")
    page.wait(lambda: page.enabled("#mutes") == ["Unmute"] * 2)
    page.press("Unmute")
    page.wait(lambda: page.each(".mute", "e.ariaDisabled") == ["true", None])  # It keeps its place.
    assert list(mutes(daemon)) == ["br[[]1]"]


def seconds_apart(*moments):
    first, second = (datetime.fromisoformat(each or "2000-01-01T00:00Z") for each in moments)
    return abs((first - second).total_seconds())


def test_a_link_unlocks_the_browser_which_keeps_no_token(any_page, daemon, url):
    page, stored = any_page, "return [document.cookie, ...Object.values(localStorage)].join('')"
    page.open(daemon.url + BR)
    page.browser.execute_script("localStorage.clear(), sessionStorage.clear()")
    page.refresh()
    assert (page.enabled("main .actions"), len(page.each("#locked"))) == ([], 1)
    unlock(page, daemon, "/")  # The link that `status` prints.
    assert "token" not in page.browser.current_url
    with page.new_tab():
        page.open(f"{daemon.url}{BR}#token=wrong")
        page.wait(lambda: "Acknowledge" in page.enabled(".incident"))
        key = page.browser.execute_script(stored)
        page.open(url)  # Another port.
        assert page.browser.execute_script(stored) == ""
    assert key
    assert daemon.token not in key
    page.errors()


def test_a_sweep_marks_a_nan_run_and_never_ranks_it_best(page, daemon):
    page.open(daemon.url)
    assert "(4 runs, 1 failed)" in page.each(".sweeps")[0]
    page.follow(".sweeps a[href*=seed]")
    assert names(page) == [SEEDS[seed] for seed in (1, 2, 4, 3)]
    assert page.each("tbody tr:has(.name .pill.ok) a") == [SEEDS[1]]
    assert row(page, SEEDS[3]).endswith("NaN 400 running nonfinite")
    assert page.each(".curve", "e.matches('.failed')") == [False, False, False, True]
    assert page.each(".picked") == []


def compare_mfu(page, within):
    charts = Charts(page, within)
    Select(charts.find(".keys")).select_by_visible_text("mfu")
    page.wait(lambda: len(charts.each("[data-signal='key:mfu'] .curve")) == 4)
    assert charts.each("tr.picked a") == [SEEDS[2]]
    assert charts.each(".curve.picked", "e.closest('figure').dataset.signal") == ["loss", "key:mfu"]
    charts.find("[data-signal='key:mfu'] .plot").send_keys(Keys.END)
    value, note = charts.readings["key:mfu"]
    assert (value, note.split()[-1]) == ("0.32", "0.33")
    return charts


def test_any_key_is_compared_across_siblings_with_ones_own_run_picked_out(any_page, daemon):
    any_page.open(f"{daemon.url}/run?name={quote(SEEDS[2])}")
    any_page.follow(".vitals a")
    charts = compare_mfu(any_page, "main")
    charts.find("[data-signal='key:mfu'] button").click()
    assert list(charts.readings) == ["loss"]
    assert any_page.errors() == []


def test_on_a_phone_a_long_name_leaves_the_seed_and_the_value_and_buttons_fit_a_finger(
    page, daemon
):
    page.emulate(360, "light")
    page.open(f"{daemon.url}/sweep?name={quote(SEEDS[2])}")
    charts = Charts(page)
    charts.find(".plot").send_keys(Keys.END)
    is_whole = "e.scrollWidth <= e.clientWidth && e.textContent"
    assert charts.each(".who", is_whole) == ["…seed=2_…"]
    assert float(*charts.each("output", is_whole)) == pytest.approx(1.01, abs=0.02)
    (card,), (label,) = charts.boxes("figure"), charts.boxes("text.named")
    assert card["left"] < label["left"] < label["right"] < card["right"]
    assert "seed=3" in charts.each("text.named")[0]
    for path in (BR, "/history"):
        page.open(daemon.url + path)
        heights = page.each("button, input, nav a", "e.getBoundingClientRect().height")
        assert min(filter(None, heights)) >= 44
        assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]


@pytest.fixture(scope="module")
def scanned(runvitals, daemon):
    command = [runvitals, "scan", "sweep", "train.py", "notes.md", "--html", "report.html"]
    return subprocess.run(command, cwd=daemon.folder, check=False, capture_output=True, text=True)


@pytest.mark.usefixtures("scanned")
def test_a_report_compares_any_key_and_a_link_to_a_hidden_run_ends_the_filter(page, daemon):
    page.open((daemon.folder / "report.html").as_uri())
    page.filter("seed=2")
    page.find("article:not([hidden]) a[data-compare]").click()
    compare_mfu(page, "#sweep-1")
    page.find("#sweep-1 tbody tr:last-child a").click()
    page.wait(lambda: page.each("article:target:not([hidden]) h1") == [SEEDS[3]])
    assert abs(*page.each("article:target", "e.getBoundingClientRect().top")) < 30
    assert page.errors() == []


def test_code_and_notes_are_not_ok_on_the_page_in_status_or_in_scan(
    page, daemon, scanned, runvitals
):
    page.open(daemon.url)
    for name in ("train", "notes"):
        assert re.match(f"no data {name} By its name, it is code.* unknown format", row(page, name))
    command = [runvitals, "status", "--state-dir", daemon.state]
    status = subprocess.check_output(command, text=True, env=daemon.env)
    assert len(re.findall(r"^(train|notes) +unknown format", status, re.MULTILINE)) == 2
    assert "2 with no data" in status
    assert (scanned.returncode, scanned.stdout.count("unknown format")) == (2, 2)


def test_the_list_marks_muted_runs_and_filters_by_status_and_cause(page, daemon, write):
    write("mutes", match={"run": "fine"}, **{"for": "1h"})
    write("mutes", match={"run": "jump", "kind": "stall"}, **{"for": "1h"})
    page.open(daemon.url)
    assert row(page, "fine").startswith("ok fine muted ")
    assert "crashed gpu_memory" in row(page, "oom")
    for words, found in {
        "muted": {"fine", "jump"},
        "partly muted": {"jump"},
        "failed crashed": {"oom"},
        "failed nonfinite": {"br[1]", SEEDS[3]},
    }.items():
        page.filter(words)
        assert set(names(page)) == found


def test_every_step_around_a_jump_in_a_backlog_is_kept(page, daemon):
    (alert,) = daemon.runs()["jump"]["incidents"]
    assert alert["step"] > 21_000
    page.open(f"{daemon.url}/run?name=jump&steps=19901-20100")
    charts = Charts(page)
    assert charts.each(".band") == []
    logged = (daemon.folder / "jump.log").read_text().splitlines()
    for step, key in ((19_901, Keys.HOME), (20_100, Keys.END)):
        charts.find(".plot").send_keys(key)
        value, note = charts.readings["loss"]
        assert (float(value), note) == (float(logged[step - 1].split()[-1]), f"at step {step:,}")


def test_the_history_has_a_run_whose_log_is_gone_with_its_cause_and_chart(any_page, daemon):
    page = any_page
    page.open(daemon.url)
    assert "gone" not in names(page)
    page.find("nav [href=history]").click()
    page.wait(lambda: page.each("h1")[0].startswith("Last 24 h: 12 runs"))
    page.follow(".periods a:nth-child(2)")
    assert "Failures by cause: " in page.each("main")[0]
    page.filter("oom")
    assert set(names(page)) == set(page.each(".failure:not([hidden]) a")) == {"gone", "oom"}
    page.follow("tbody a[href*=gone]")
    for _ in ("by its id", "by the link in its alert"):
        assert (page.each("h1"), page.each("main [data-path]")) == (["gone"], [])
        assert page.each(".cause dd")[:2] == ["gpu_memory", "forward (model.py:88)"]
        assert "CUDA out of memory" in page.each(".cause pre")[0]
        assert (Charts(page).range, page.each(".key")) == ([1, 899], ["thinned"])
        page.open(f"{daemon.url}/run?name=gone")
    assert page.errors() == []


def test_times_are_in_the_readers_zone_also_after_an_update(page, daemon):
    runs = daemon.get("/api/v1/history").json()["runs"]
    (run,) = (each for each in runs if each["run"] == "gone")
    moments = (datetime.fromisoformat(run[name]) for name in ("started_at", "ended_at"))
    local = [f"{each.astimezone(ZoneInfo('Asia/Kolkata')):%b %-d, %H:%M}" for each in moments]
    page.browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
    page.open(f"{daemon.url}/history")
    assert page.each(f"#row-{run['id']} time") == local
    page.refresh()
    assert page.each(f"#row-{run['id']} time") == local


def test_each_reward_function_has_a_chart_and_the_dead_one_its_incident(page, daemon):
    page.open(f"{daemon.url}/run?name=grpo")
    shaded = dict(page.each("figure", "[e.querySelector('b').innerText, e.matches(':has(.span)')]"))
    assert (shaded["Reward: accuracy_reward"], shaded["Reward: format_reward"]) == (True, False)


def test_a_job_of_several_trials_lists_them_and_each_leads_to_its_alert(page, daemon):
    page.open(daemon.url)
    assert "1 of 3 folds failed" in row(page, "folds")
    page.follow("tbody a[href$=folds]")
    assert page.each(".trials .pill") == ["finished", "failed", "running"]
    assert page.each(".trials tbody tr")[0].split() == ["1", "finished", "1.225", "lr=0.1"]
    page.find(".trials a").click()
    assert page.each(".incident:target summary p")[0].startswith("Fold 2 (lr=0.2)")


def test_a_lone_metrics_file_is_named_after_its_folder_and_says_which_keys_it_drops(
    page, daemon, write
):
    write("mutes", match={"run": "metrics"}, **{"for": "1h"})
    page.open(daemon.url)
    assert row(page, "exp7/metrics").startswith("ok exp7/metrics muted ")
    page.follow("a[href*=exp7]")
    Select(page.find(".keys")).select_by_value("layer_450/act")
    assert Charts(page).readings["key:layer_450/act"][0] == "1.5"
    assert page.each(".left-out")[0].startswith("At least 100 more of its keys cannot be plotted")
