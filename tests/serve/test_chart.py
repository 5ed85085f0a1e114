import math
import re
from dataclasses import replace

from hypothesis import example, given
from hypothesis import strategies as st

from monitor.model import PredictionInterval
from monitor.report import Report
from monitor.serve.chart import charts
from monitor.serve.html import render_report
from monitor.serve.scale import tick_labels, value_scale
from tests.serve.reports import collapsed, incident, report, signal


def chart_of(values, name="loss", steps=None, **fields):
    signals = {name: signal(values, steps=steps)}
    (chart,) = charts(report(signals=signals, last_step=None, **fields), 64, forecasts=True)
    return chart


def places(path):
    numbers = [float(each) for each in re.findall(r"[^M ]+", path)]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def test_a_million_points_make_a_small_file_that_keeps_its_spikes():
    values = [1.0] * 1_000_000
    values[123_457], values[654_321], values[900_001] = 77.0, -55.0, math.nan
    run = report(signals={"loss": signal(values)}, last_step=999_999)
    page = render_report(Report([run]))
    assert len(page) < 60_000
    for reading in ('"0=1;', ";123457=77;", ";654321=-55;", ";900001=nan;", ';999999=1"'):
        assert reading in page
    assert 'class="nan" d="M90.0 ' in page


def test_a_step_count_that_keeps_going_back_is_still_bounded():
    chart = chart_of([1.0, 2.0] * 5000, steps=[1, 0] * 5000)
    assert len(chart.line + chart.earlier) < 2000


def test_an_earlier_attempt_is_its_own_line():
    chart = chart_of([3.0, 2.0, 9.0, 2.0, 1.0], steps=[0, 50, 80, 50, 100])
    assert {x for x, _ in places(chart.earlier)} == {0, 50, 80}
    assert {x for x, _ in places(chart.line)} == {50, 100}


def test_the_line_breaks_where_a_value_is_not_finite():
    chart = chart_of([1.0, 2.0, math.inf, 3.0, 4.0])
    assert (chart.line.count("M"), chart.not_finite) == (2, [50])


def test_an_incident_is_drawn_from_its_onset_on_its_own_signal_which_comes_first():
    run = collapsed(end_reason="recovered", end_step=180)
    crash = incident(kind="crash", signal=None, step=200, onset_step=200)
    signals = {"loss": signal([1.0] * 201)} | run.signals
    run = replace(run, signals=signals, incidents=[*run.incidents, crash])
    reward, loss = charts(run, 512, forecasts=False)
    assert [span[1:] for span in reward.spans] == [(75, 80, 90), (100, 100, 100)]
    assert [span.incident for span in loss.spans] == [crash]


def test_the_loss_scale_holds_its_level_between_two_messages():
    *_, (_, high), corner, (end, low) = places(chart_of([8.0, 4.0], "loss_scale", [0, 50]).line)
    assert corner == (end, high)
    assert high < low


def test_a_forecast_has_room_of_its_own():
    (chart,) = charts(report(), 512, forecasts=True)
    assert max(x for x, _ in places(chart.line)) == chart.width < 100
    assert chart.interval.median.startswith(f"{chart.width}.00,")


def test_a_log_scale_only_where_a_linear_one_would_hide_the_curve():
    assert not chart_of([11.0, 3.0, 2.0, 2.0]).logarithmic
    assert not chart_of([0.0, 0.1, 0.1, 900.0]).logarithmic
    assert chart_of([0.1, 0.2, 0.1, 900.0]).logarithmic
    scale = chart_of([65536.0, 4096.0], "loss_scale")
    assert [tick.label for tick in scale.y_ticks] == [
        "4,096",
        "8,192",
        "16,384",
        "32,768",
        "65,536",
    ]


@given(st.floats(-1e6, 1e6), st.floats(1e-7, 1e6))
@example(123456.0, 1.0)
@example(1.0, 2e-6)
@example(1e-5, 1e-7)
def test_an_axis_has_marks_that_can_be_told_apart(low, spread):
    labels = tick_labels(value_scale([low, low + spread], False).ticks())
    assert 2 <= len(set(labels)) == len(labels) <= 5


@given(st.lists(st.floats(), min_size=1, max_size=90), st.sampled_from(["kl", "loss_scale"]))
@example([1.7e308, -1.7e308], "kl")
@example([1e-299, 1e-299, 1.7e308], "kl")
@example([5e-324, 1e-323], "kl")
@example([1.0, 1.0 + 1e-15], "loss_scale")
def test_any_values_stay_inside_the_plot(values, name):
    interval = PredictionInterval(0, *[tuple(values[:3])] * 3)
    run = report(signals={name: signal(values, forecast=interval)})
    (chart,) = charts(run, 64, forecasts=True)
    assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in places(chart.line))
    assert "nan" not in chart.interval.outline
