"""What the charts show, in a browser."""

import math
import re
import subprocess
from dataclasses import replace
from itertools import pairwise

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from monitor.core.model import PredictionInterval, RunIdentity
from monitor.core.series import PLOT_POINTS
from monitor.pipeline.pipeline import Pipeline
from monitor.serve.view import DaemonStatus
from tests.serve.charts import Charts, collapsing, log_text, watched
from tests.serve.reports import HTML, collapsed, curve, incident, report, signal, sweep
from tests.support.job import PROFILE
from tests.support.sweeps import lines, rewards


@pytest.fixture
def show(page, url, fake_daemon):
    """Opens a run's live page."""

    def show(run, query=""):
        fake_daemon.reports = [replace(run, run="run")]
        page.open(f"{url}/run?name=run{query}")
        return Charts(page)

    yield show
    assert page.errors() == []


@pytest.fixture(scope="module")
def live_run():
    return watched([collapsing(step) for step in range(1, 2401)])


@pytest.fixture(scope="module")
def scanned(runvitals, tmp_path_factory):
    """The installed command's report of the collapsing run and of a sweep."""
    folder = tmp_path_factory.mktemp("scanned")
    (folder / "collapse.jsonl").write_text(log_text(map(collapsing, range(1, 2001))))
    (folder / "lr").mkdir()
    for seed in range(4):
        values = rewards(seed, top=0.3) if seed == 2 else rewards(seed)
        (folder / f"lr/seed{seed}.log").write_bytes(b"".join(lines(reward=values)))
    command = [runvitals, "scan", ".", "--html", "report.html"]
    subprocess.run(command, cwd=folder, check=False, capture_output=True)
    return (folder / "report.html").as_uri()


def logged(step):
    row = collapsing(step)
    return {key: (str(row[key]), f"at step {step:,}") for key in ("loss", "reward", "kl")}


def of(values, name="loss", steps=None, **fields):
    return report(**{"signals": {name: signal(values, name, steps)}, "last_step": None} | fields)


def test_a_report_reads_any_step_in_all_signals_with_the_logged_digits(page, scanned):
    page.open(scanned)
    charts = Charts(page, "#run-1")
    charts.point("reward", 1737)
    missing = ("not logged", "at step 1,737 (0.7 at 1,500)")
    assert charts.readings == logged(1737) | {"eval_reward": missing}
    assert "thinned" not in charts.each(".chart-group", "e.innerText")[0]
    page.open(f"{scanned}?run-1.steps=300-340")
    charts.point("kl", 317)
    assert charts.readings.items() > logged(317).items()


def test_a_live_run_has_the_steps_of_its_incident_and_says_where_it_is_thinned(show, live_run):
    charts = show(live_run)
    charts.point("reward", 1737)
    assert charts.readings.items() > logged(1737).items()
    assert charts.each(".key") == ["thinned"] * 3 + [""]
    assert "thinned: only the lowest and highest" in charts.each(".legend", "e.innerText")[0]
    charts.point("loss", 600)
    step = int(charts.readings["loss"][1].split()[-1])
    value, note = charts.readings["kl"]
    low, high = map(float, value.split(" to "))
    assert note == f"thinned at step {step}"
    assert low - 1e-5 <= collapsing(step)["kl"] <= high + 1e-5
    for steps, step in (("1700-1770", 1701), ("2250-", 2251)):
        charts = show(live_run, f"&steps={steps}")
        charts.point("loss", step)
        assert charts.readings.items() > logged(step).items()
        assert "thinned" not in charts.each(".chart-group", "e.innerText")[0]


def test_digits_that_only_storage_added_are_left_out(show):
    values = [10.848999977111816, 1234.5 * 0.001, 0.30358253107398525, 1234567168.0, 1.25e-7]
    charts, read = show(of(values)), []
    charts.each(".plot", "e.focus()")
    for _ in values:
        charts.press(Keys.RIGHT)
        read.append(charts.readings["loss"][0])
    assert read == ["10.849", "1.2345", "0.30358253107398525", "1,234,567,168", "1.25e-7"]


@pytest.mark.parametrize("live", [False, True])
def test_recurring_infs_are_separate_marks_and_hide_neither_the_curve_nor_a_spike(show, live):
    values = [1 + math.sin(at) / 9 if at % 100 else math.inf for at in range(1, 30_000)]
    values[7000], values[29_000:] = 40.5, [math.nan] * 999
    run = of(values, "grad_norm", range(20, 600_000, 20))
    if live:
        run.signals["grad_norm"].curve.thin(PLOT_POINTS)
    charts = show(run)
    (axis,), (bar,), crosses = (charts.boxes(each) for each in (".axis", "line.nan", "text.nan"))
    assert bar["width"] == pytest.approx(axis["width"] / 30, abs=8)
    assert 20 < len(crosses) < axis["width"] / 19
    drawn = charts.each(".curve, .band", "e.getAttribute('d')")
    assert "".join(drawn).count("M") < 4
    assert "1,289 NaN or inf in all" in charts.each(".key")[0]
    charts.point("grad_norm", 140_020 + 600, down=0.08)
    assert charts.readings == {"grad_norm": ("40.5", "at step 140,020")}


def test_the_line_breaks_at_a_nan_that_can_be_read(show):
    charts = show(of([1.0, 2.0, -math.inf, 3.0, 4.0]))
    assert charts.each(".curve", "e.getAttribute('d')")[0].count("M") == 2
    charts.point("loss", 2)
    assert charts.readings == {"loss": ("-inf", "at step 2")}


def test_the_loss_scale_reads_what_its_stair_shows(show):
    scale = signal([65536.0, 32768.0, 4096.0], steps=[0, 100, 150])
    charts = show(report(signals={"loss": signal([2.0] * 201), "loss_scale": scale}))
    for over, step, value in (("loss", 99, "65,536"), ("loss_scale", 140, "32,768")):
        charts.point(over, step)
        assert charts.readings["loss_scale"] == (value, f"at step {step}")
    stair, axis = (charts.boxes(f"[data-signal=loss_scale] {it}")[0] for it in (".curve", ".axis"))
    assert stair["width"] == pytest.approx(axis["width"], abs=3)
    assert charts.each("[data-signal=loss_scale] text.y")[::2] == ["4,096", "16,384", "65,536"]


def test_after_a_resume_each_attempt_can_be_read_and_has_its_own_incidents(show):
    def loss(step, diverged=False):
        return round(3 - step / 200 + math.sin(step) / 99 + diverged * max(step - 150, 0) / 5, 3)

    rows = [{"step": step, "loss": loss(step, diverged=True)} for step in range(1, 181)]
    charts = show(watched(rows + [{"step": step, "loss": loss(step)} for step in range(121, 240)]))
    for step, down, attempt in ((60, 0.9, 1), (170, 0.9, 2), (178, 0.1, 1)):
        charts.point("loss", step, down)
        assert charts.readings["loss"] == (
            str(loss(step, diverged=attempt == 1)),
            f"at step {step}, attempt {attempt}",
        )
    assert [box["height"] < 5 for box in charts.boxes(".span rect")] == [True]
    assert charts.boxes(".curve.redone")[0]["left"] == pytest.approx(
        charts.place("loss", 120)[0], abs=3
    )

    charts.find("a[data-steps]").click()
    assert charts.address["attempt"] == ["1"]
    assert [box["height"] > 100 for box in charts.boxes(".span rect")] == [True]
    assert charts.readings["loss"][1].endswith("attempt 1")
    Select(charts.find(".attempts")).select_by_visible_text("Attempt 2 (latest)")
    assert charts.each(".span", "e.matches('.redone')") == [True]


def test_the_curves_of_trials_have_their_names(show):
    steps = "".join(f"step {n}/40 loss {1 + 1 / n}\n" for n in range(1, 41))
    pipeline = Pipeline(RunIdentity("run"), PROFILE)
    pipeline.feed("log", "".join(f"Fold {n}\n{steps}" for n in range(3)).encode())
    charts = show(pipeline.report(points=True))
    assert charts.each(".attempts option") == ["Fold 2 (latest)", "Fold 1", "Fold 0"]
    charts.point("loss", 20, 0.9)
    assert charts.readings["loss"][1] == "at step 20, fold 2"


def test_an_incident_is_shaded_on_its_own_signal_which_comes_first(show):
    run = collapsed(end_reason="recovered", end_step=180)
    crash = incident(id="c", kind="crash", signal=None, step=200, onset_step=200)
    signals = {"loss": signal([1.0] * 201)} | run.signals
    charts = show(replace(run, signals=signals, incidents=[*run.incidents, crash]))
    assert charts.each("figure", "e.querySelectorAll('.span').length") == [2, 1]
    assert list(charts.readings) == ["reward", "loss"]
    span = charts.boxes(".span rect")[0]
    ends = [charts.place("reward", step)[0] for step in (150, 180)]
    assert [span["left"], span["right"]] == pytest.approx(ends, abs=1)


def test_of_two_onsets_under_the_pointer_a_chart_reads_its_own(show):
    signals = {name: signal([1.0] * 2001) for name in ("reward", "kl")}
    both = [
        incident(id=name, signal=name, onset_step=onset, step=1740)
        for name, onset in (("reward", 1737), ("kl", 1735))
    ]
    charts = show(report(signals=signals, incidents=both, last_step=None))
    for name, onset in (("reward", "1,737"), ("kl", "1,735")):
        charts.point(name, 1736)
        assert charts.readings[name][1] == f"at step {onset}"


def test_the_last_steps_label_makes_way_for_a_forecast_and_meets_no_other(show):
    forecast = PredictionInterval(0, (0.0,), (1.0,), (2.0,))
    each = signal([1.0, 2.0], steps=[1, 50_000], forecast=forecast)
    charts = show(report(signals=dict.fromkeys(("loss", "kl", "reward"), each), last_step=None))
    labels = charts.boxes("figure:first-child text[dy]")
    assert len(labels) > 2
    assert all(a["right"] + 4 < b["left"] for a, b in pairwise(labels))


def test_a_single_point_is_seen_and_so_is_one_between_nans(show):
    signals = {
        "loss": signal([2.5], steps=[7]),
        "kl": signal([math.nan, 1.0, math.nan], steps=[6, 7, 8]),
    }
    charts = show(report(signals=signals, last_step=None))
    assert [box["width"] >= 6 for box in charts.boxes(".dot")] == [True, True]
    charts = show(of([2.5], steps=[7]))
    assert charts.boxes(".dot")[0]["left"] == pytest.approx(charts.place("loss", 7)[0], abs=5)


def test_a_nan_loss_has_no_forecast(show):
    rows = [{"step": step, "loss": 2 + math.sin(step) / 9, "kl": 1 / step} for step in range(1, 99)]
    assert len(show(watched(rows, forecasts=True)).each("polygon.interval")) == 2
    run = watched([*rows, {"step": 99, "loss": math.nan, "kl": 0.01}], forecasts=True)
    assert show(run).each("figure:has(.interval)", "e.dataset.signal") == ["kl"]
    as_zero = replace(run.signals["loss"], last=0.0)
    printed = [incident(kind="nonfinite", signal="loss")]
    run = replace(run, signals=run.signals | {"loss": as_zero}, incidents=printed)
    assert show(run).each("figure:has(.interval)", "e.dataset.signal") == ["kl"]


def test_another_key_is_plotted_read_kept_in_the_url_and_removed(page, scanned):
    page.open(scanned)
    charts = Charts(page, "#run-1")
    Select(charts.find(".keys")).select_by_visible_text("mfu")
    page.browser.refresh()
    charts.point("reward", 1737)
    assert charts.readings["key:mfu"] == (str(collapsing(1737)["mfu"]), "at step 1,737")
    charts.find("[data-signal='key:mfu'] button").click()
    assert ("key:mfu" in charts.readings, charts.address) == (False, {})


def test_a_key_that_is_html_stays_text(show):
    charts = show(report(other_curves={HTML: curve([1.0, 2.0])}))
    Select(charts.find(".keys")).select_by_index(1)
    assert charts.each("figcaption b") == ["Reward", HTML]
    assert charts.page.each("img, #x, #owned") == []


def test_a_sweep_is_one_chart_with_the_laggard_marked(page, scanned):
    page.open(scanned)
    assert page.each(".sweeps") == ["Sweep: lr/seed* (4 runs, 1 behind)"]
    assert page.each("#run-2 .vitals a", "e.hash") == page.each(".sweeps a", "e.hash")
    charts = Charts(page, page.each(".sweeps a", "e.hash")[0])
    assert charts.each(".curve", "e.matches('.behind')") == [False, False, False, True]
    assert charts.each("text.behind") == ["lr/seed2 is behind"]
    assert (
        charts.each("tbody a", "document.querySelector(e.hash + ' h1').innerText")[0] == "lr/seed2"
    )
    charts.drag("reward", (200, 280))
    assert charts.range == pytest.approx([200, 280], abs=1)
    charts.point("reward", 240, down=0.9)
    value, note = charts.readings["reward"]
    assert float(value) < float(note.split()[-1]) / 2
    assert charts.each(".who") == ["lr/seed2"]
    charts.press(Keys.UP)
    assert charts.each(".who")[0] in ("lr/seed0", "lr/seed1", "lr/seed3")
    assert page.errors() == []


def test_the_daemon_leads_to_a_sweep_which_updates(page, url, fake_daemon):
    names = ["a", "b", HTML]
    fake_daemon.reports = [report(name) for name in names]
    fake_daemon.daemon = DaemonStatus(sweeps=[sweep(names, label=f"sweep={HTML}")])
    page.open(f"{url}/run?name=b")
    page.follow(".vitals a")
    assert page.each(".heading", "e.innerText.split('\\n')") == [
        [f"Sweep sweep={HTML}", "3 runs", "none behind"]
    ]
    note = incident(kind="behind_siblings", severity="info")
    fake_daemon.reports[2] = report(HTML, incidents=[note])
    page.refresh()
    assert page.each(".curve", "e.matches('.behind')") == [False, True, False]  # b is on top.
    page.find("tbody tr:last-child a").send_keys("")
    assert page.each(".who") == page.each("tbody tr:last-child a")
    assert page.each("img, #x, #owned") == page.errors() == []
    page.open(url)
    page.follow(".sweeps a")
    assert len(page.each("tbody tr")) == 3


@pytest.mark.parametrize("width", [340, 1280])
def test_labels_fit_and_differ_whatever_the_values(page, saved, width):
    extremes = [
        [-123456.7, -123456.1],
        [1.23456e-7, 1.23462e-7],
        [1.5e12, 1.500006e12],
        [31000.0, 31487.0],
        [1.7e308, -1.7e308],
        [1e-299, 1e-299, 1.7e308],
        [5e-324, 1e-323],
        [1.0, 1.0 + 1e-15],
        [0.0, 0.0],
    ]
    forecast = PredictionInterval(0, (0.0,), (1.0,), (math.inf,))
    runs = [
        report(
            f"run{n}",
            signals={
                name: signal(values, "long/" * 30, steps, forecast) for name in ("kl", "loss_scale")
            },
            last_step=None,
        )
        for n, values in enumerate(extremes)
        for steps in [[31 * 10**n + 487 * at for at in range(len(values))]]
    ]
    page.emulate(width, "light")
    page.open(saved(*runs))
    label = "t => ({...t.getBoundingClientRect().toJSON(), text: t.textContent})"
    texts = f"[...e.querySelectorAll('%s')].map({label})"
    parts = f"[e.getBoundingClientRect().toJSON(), {texts % 'text.x'}, {texts % 'text.y'}]"
    figures = page.each("figure", parts)
    assert len(figures) == 18
    for card, steps, values in figures:
        assert steps
        assert all(a["right"] < b["left"] for a, b in pairwise(steps))
        assert len({label["text"] for label in values}) == len(values) > 0
        for label in (*steps, *values):
            assert card["left"] < label["left"] < label["right"] < card["right"], label
            assert not re.match(r"-?\d{4}|.*NaN", label["text"])
    assert "NaN" not in "".join(page.each(".curve", "e.getAttribute('d')"))
    assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]
    assert page.errors() == []


def test_a_log_scale_only_where_a_linear_one_would_hide_the_curve(show):
    values = {
        "loss": [11.0, 3.0, 2.0],
        "kl": [0.0, 0.1, 0.1, 900.0],
        "grad_norm": [0.1, 0.2, 900.0],
    }
    charts = show(report(signals={name: signal(each, name) for name, each in values.items()}))
    assert charts.each(".key") == ["", "", "log scale"]
