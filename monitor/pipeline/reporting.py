"""A run as others see it: its report, and the summary that its siblings are compared with."""

from collections.abc import Mapping

from monitor.core.model import PredictionInterval
from monitor.core.run_summary import RunSummary
from monitor.core.series import PLOT_POINTS, Curve
from monitor.core.signals import COMPONENT, RAW_KEY, SIGNALS, family, member_labels, public_name
from monitor.detect import RuleEvaluator
from monitor.detect.series import Series
from monitor.parse import Reader
from monitor.pipeline.charts import ChartPoints
from monitor.pipeline.timeline import Timeline
from monitor.reports.failures import last_failure
from monitor.reports.report import RunReport, SignalReport


def run_report(
    reader: Reader,
    evaluator: RuleEvaluator,
    forecasts: Mapping[str, PredictionInterval],
    charts: ChartPoints | None,
    last_step_at: float | None,
    timeline: Timeline,
) -> RunReport:
    """With `charts`, it has the run's curves."""
    identity, signals = evaluator.identity, _signals(evaluator)
    shown = {series.traits.key for series in signals}  # A source may have changed.
    unused = [key for key in reader.inventory.unused() if key not in shown]
    others = {key: key for key in unused} | rule_keys(evaluator)
    curves = charts.others if charts else {}
    status, seconds = evaluator.status, timeline.seconds
    is_over = status not in ("running", "stalled") and not evaluator.run.job.alive
    lost = timeline.lost_seconds(last_failure(evaluator.incidents, status))
    trials, trial_outcome, lost_in_trials = evaluator.trials.shown(status)
    return RunReport(
        run=identity.name,
        aliases=list(identity.aliases),
        path=reader.main_source,
        paths=list(reader.sources),
        labels=identity.labels,
        format=reader.format,
        status=status,
        ending=evaluator.ending,
        attempts=reader.attempts,
        records=reader.records,
        last_step=reader.step,
        total_steps=reader.progress.length.total,
        last_step_at=last_step_at,
        started_at=timeline.started_at,
        ended_at=timeline.alive_at if is_over else None,
        seen_at=timeline.alive_at,
        run_seconds=round(seconds, 1) if seconds else None,
        lost_seconds=round(min(lost + lost_in_trials, seconds), 1) if seconds else None,
        trials=trials,
        trial_outcome=trial_outcome,
        overflows=evaluator.run.skipped,
        signals={
            series.signal: _signal_report(series, forecasts.get(series.signal), charts)
            for series in signals
            if series.logged
        },
        unused_keys=unused,
        keys_left_out=reader.inventory.left_out,
        reward_functions={
            dict(member_labels(name))[COMPONENT]: series.traits.key
            for name, series in evaluator.run.series[()].items()
            if family(name) == COMPONENT
        },
        other_curves={name: curves[key].copy() for name, key in others.items() if key in curves},
        armed=evaluator.armed(),
        unmatched_rules=evaluator.unmatched(),
        incidents=evaluator.incidents,
        incident_counts=dict(evaluator.counts),
        skipped_input=dict(reader.skipped),
    )


def run_summary(reader: Reader, evaluator: RuleEvaluator) -> RunSummary:
    signals = _signals(evaluator)
    curves = {
        series.signal: series.means.curve(series.traits.key)
        for series in signals
        if series.means and (series.signal != "loss" or series.traits.supervised)
    }
    keys = (*(series.traits.key for series in signals), *reader.inventory.unused())
    path = reader.main_source or ""
    return RunSummary(evaluator.identity, path, keys, reader.progress.length.total, curves)


def rule_keys(evaluator: RuleEvaluator) -> dict[str, str]:
    """The logged keys of reward functions and of the user's rules, by the names of their curves."""
    return {
        series.traits.key if family(name) == COMPONENT else public_name(name): series.traits.key
        for name, series in evaluator.run.series[()].items()
        if name.startswith((RAW_KEY, COMPONENT))
    }


def _signals(evaluator: RuleEvaluator) -> list[Series]:
    signals = [series for name, series in evaluator.run.series[()].items() if name in SIGNALS]
    for series in signals:
        series.settle()
    return signals


def _signal_report(
    series: Series, forecast: PredictionInterval | None, charts: ChartPoints | None
) -> SignalReport:
    curve = (series.curve or Curve()).copy() if charts else None
    points = curve.outline(charts.retention.points and PLOT_POINTS) if charts and curve else None
    key, derived = series.traits.key, series.traits.derived
    return SignalReport(
        key, series.logged, series.first, series.last, points, forecast, curve, derived
    )
