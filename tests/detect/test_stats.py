import pytest
from scipy import stats

from monitor.detect.stats import change_point, t_quantile


@pytest.mark.parametrize("rate", [0.1, 1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("freedom", [16, 40, 128])
def test_limits_are_quantiles_of_students_distribution(rate, freedom):
    assert t_quantile(rate, freedom) == pytest.approx(stats.t.isf(rate, freedom), rel=0.01)


def test_a_change_point_spans_a_stray_value_but_not_an_old_dip():
    assert change_point([1, 0, 1, 1, 1, 0, 0, 0, 0, 1, 0, 0], 0.5) == 7
