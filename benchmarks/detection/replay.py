"""Parse a labelled log once, and judge it many times."""

from collections import Counter
from typing import NamedTuple

from benchmarks.detection.runs import Json, Labelled
from benchmarks.detection.score import judge_alerts
from monitor.core.events import InputEnded, Item
from monitor.core.model import Incident, RunIdentity
from monitor.detect import RuleEvaluator, Rules
from monitor.forecast import Forecaster
from monitor.parse import ParserConfig, Reader


class Parsed(NamedTuple):
    label: Json
    items: list[Item]
    reader: Reader

    def incidents(self, rules: Rules, forecaster: Forecaster | None = None) -> list[Incident]:
        evaluator = RuleEvaluator(RunIdentity(self.label["id"]), rules, forecaster)
        evaluator.feed(self.items)
        return evaluator.incidents


def parse(runs: list[Labelled]) -> list[Parsed]:
    vocabulary, parsed = ParserConfig.load(), []
    for run in runs:
        reader = Reader(vocabulary)
        items = [*reader.feed(run.label["file"], run.read()), *reader.close_all()]
        items.append(InputEnded())
        parsed.append(Parsed(run.label, items, reader))
    return parsed


def tally(
    runs: list[Parsed], rules: Rules, forecaster: Forecaster | None = None
) -> tuple[Counter[str], list[str]]:
    """The scorer's figures for detection, and its disagreements with the labels."""
    total: Counter[str] = Counter()
    disagreements = []
    for run in runs:
        report = {
            "records": run.reader.records,
            "last_step": run.reader.step,
            "incidents": [
                {key: getattr(incident, key) for key in ("kind", "severity", "step", "record")}
                for incident in run.incidents(rules, forecaster)
            ],
        }
        counts, notes = judge_alerts(run.label, report)
        total.update(counts)
        disagreements += [f"{run.label['id']}: {note}" for note in notes]
    return total, disagreements
