"""What a page is given to draw."""

import json
import math
from itertools import accumulate

import httpx

from monitor.reports.report import Report
from monitor.serve.chart import PointLimits, report_limits, run_charts, steps_around
from monitor.serve.html import render_report
from monitor.serve.view import DaemonStatus
from tests.serve.reports import curve, incident, report, signal, sweep


def shown(run, limits=None):
    return json.loads(run_charts(run, limits or PointLimits(), forecasts=True).data)["shown"]


def test_a_report_thins_only_its_longest_curves_and_keeps_their_spikes_and_incidents():
    values = [1.0] * 100_000
    values[12_345], values[65_432], values[65_433] = 77.0, -55.0, math.nan
    alert = incident(signal="loss", onset_step=30_000, step=30_010)
    long = report(signals={"loss": signal(values)}, incidents=[alert])
    short = report(signals={"loss": signal([1.0] * 2000)})
    assert report_limits([long, short]) == PointLimits()
    limits = report_limits([long, short], points=6000)
    assert len(shown(short, limits)[0]["values"]) == 2000
    (data,) = shown(long, limits)
    kept = dict(zip(accumulate(data["steps"]), data["values"], strict=True))
    assert len(kept) < 5000
    assert [kept[step] for step in (12_345, 65_432, 65_433)] == [77, -55, "NaN"]
    assert kept.keys() > {0, *range(29_800, 30_200), *range(99_000, 100_000)}


def test_a_key_that_has_an_incident_is_shown_first():
    others = {"mfu": curve([0.4]), "memory": curve([61.0])}
    run = report(other_curves=others, incidents=[incident(signal="memory")])
    assert [each["title"] for each in shown(run)] == ["memory", "Reward"]


def test_an_incidents_link_shows_as_many_values_however_seldom_they_are_logged():
    run = report(signals={"reward": signal([1.0] * 200, steps=range(0, 20_000, 100))})
    assert steps_around(run, incident(onset_step=9000, step=9300)) == "5100-13200"
    assert not steps_around(run, incident(step=None))
    assert not steps_around(report(signals={}), incident())


def test_without_scripts_a_curve_still_has_its_shape():
    page = render_report(Report([report(signals={"loss": signal([3.0, math.nan, 1.0, 2.0])})]))
    assert 'd="M0 0 66.7 100 100 50h0"' in page
    assert "from 1 to 3 in steps 0 to 3" in page


def test_a_sweep_leaves_out_runs_that_are_gone_and_needs_two(url, fake_daemon):
    fake_daemon.daemon = DaemonStatus(sweeps=[sweep(["lr-10", "lr-11", "lr-gone"])])
    fake_daemon.reports = [report("lr-10"), report("lr-11"), report("alone")]
    with httpx.Client(base_url=url, trust_env=False) as client:
        page = client.get("/sweep?name=lr-11").text
        assert ("Sweep lr-*" in page, "lr-gone" in page) == (True, False)
        assert client.get("/sweep?name=alone").status_code == 404
        del fake_daemon.reports[0]
        assert client.get("/sweep?name=lr-11").status_code == 404
