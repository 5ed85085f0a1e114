"""A source that is no byte stream."""

from monitor.core.events import JobFinished
from monitor.core.model import RunIdentity
from monitor.parse import Rows
from monitor.parse.formats.scalars import Scalar
from monitor.pipeline.pipeline import Pipeline, Profile
from tests.support.detection import DEFAULTS, NAN
from tests.support.logs import PARSER_CONFIG


def test_rows_are_read_and_judged_like_any_log():
    pipeline = Pipeline(RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS))
    for step in range(1, 21):
        loss = Scalar("train/loss", step, 2 / step if step < 18 else NAN, 1.7e9 + step)
        pipeline.feed("store.db", Rows("database", [loss]))
    pipeline.feed("store.db", Rows("database", [JobFinished()]))
    report = pipeline.report()
    assert (report.format, report.records, report.status) == ("database", 20, "finished")
    assert [(it.kind, it.onset_step) for it in report.incidents] == [("nonfinite", 18)]
