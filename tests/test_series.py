import math

from hypothesis import given
from hypothesis import strategies as st

from monitor.series import DownsampledSeries


def filled(values, batch, limit=16):
    series = DownsampledSeries("key", limit)
    for at in range(0, len(values), batch):
        part = values[at : at + batch]
        series.extend(list(range(at, at + len(part))), part)
    return series


@given(st.lists(st.integers(-9, 9).map(float), min_size=1, max_size=400), st.integers(1, 90))
def test_it_is_bounded_keeps_the_extremes_and_ignores_batches(values, batch):
    series = filled(values, batch)
    assert (series.count, series.first, series.last) == (len(values), values[0], values[-1])
    assert len(series.points()) <= 16
    assert all(values[step] == value for step, value in series.points())
    assert (min(series.values), max(series.values)) == (min(values), max(values))
    assert list(series.steps) == sorted(set(series.steps))
    assert series.points() == filled(values, 1).points()


def test_one_spike_and_one_nan_in_many_steps_stay():
    values = [1.0] * 100_000
    values[12_345], values[77_777] = 50.0, math.nan
    points = dict(filled(values, 5000).points())
    assert points[12_345] == 50
    assert math.isnan(points[77_777])


def test_without_a_limit_every_point_stays():
    assert len(filled([0.0] * 5000, 700, None).points()) == 5000
