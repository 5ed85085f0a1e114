"""A report that draws itself in a notebook."""

import html
import re
from dataclasses import replace

from monitor.reports.report import Report, RunReport


def _without_curves(run: RunReport, keep_points: bool) -> RunReport:
    signals = {
        name: replace(signal, curve=None, points=signal.points if keep_points else None)
        for name, signal in run.signals.items()
    }
    return replace(run, signals=signals, other_curves={})


class NotebookReport(Report):
    @staticmethod
    def of(plotted: Report, keep_points: bool) -> "NotebookReport":
        """It draws the curves of `plotted`, even if its own signals are to have no points."""
        runs = [_without_curves(run, keep_points) for run in plotted.runs]
        report = NotebookReport(
            runs,
            plotted.errors,
            plotted.ignored,
            plotted.explanations,
            plotted.unread,
            passed_over=plotted.passed_over,
        )
        vars(report)["_plotted"] = plotted
        return report

    def _repr_html_(self) -> str:
        """The page of `scan --html`, in a frame that keeps its style from the notebook's."""
        from monitor.serve.html import render_report

        page = render_report(vars(self).get("_plotted", self))
        # A bare fragment would lead to the notebook's own address.
        page = re.sub(r'(<a [^>]*?href=")#', r"\1about:srcdoc#", page)
        return (
            '<iframe title="runvitals report" sandbox="allow-scripts" '
            f'style="width:100%;height:720px;border:0" srcdoc="{html.escape(page)}"></iframe>'
        )
