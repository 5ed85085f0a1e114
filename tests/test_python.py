"""`import runvitals`, and a report in a notebook."""

import html
import pickle
import re

import monitor
import runvitals
from monitor.errors import UserError
from monitor.forecast import Forecaster
from monitor.scanner import scan_paths


def test_both_names_give_the_same_objects():
    assert all(getattr(runvitals, name) is getattr(monitor, name) for name in monitor.__all__)
    assert (runvitals.forecast.Forecaster, runvitals.errors.UserError) == (Forecaster, UserError)


def test_a_report_draws_its_curves_and_keeps_a_name_as_text(tmp_path):
    for name in ("a.log", "<b>.log"):
        (tmp_path / name).write_text("".join(f"step {n} loss {9 / n}\n" for n in range(1, 50)))
    report = runvitals.scan(tmp_path)
    page = html.unescape(
        re.fullmatch('<iframe .* srcdoc="([^"]*)"></iframe>', report._repr_html_())[1]
    )
    with_points = html.unescape(runvitals.scan(tmp_path, series=True)._repr_html_())
    without = html.unescape(pickle.loads(pickle.dumps(report))._repr_html_())
    assert page.count("<path") == with_points.count("<path") > without.count("<path")
    assert "&lt;b&gt;" in page
    assert 'href="about:srcdoc#run-1"' in page
    assert report.to_json() == scan_paths(tmp_path).to_json()
