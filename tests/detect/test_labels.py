"""Series with labels are judged apart, and each has incidents of its own."""

from monitor.core.model import RunIdentity, Sample
from monitor.daemon.runs.backfill import BackfillFilter
from monitor.notify.notification import labels_of
from tests.support.detection import DEFAULTS, NAN, FakeRun


def ranks(run, steps, broken):
    for _ in range(steps):
        run.feed([main := run.sample({"loss": 2.0})])
        for rank in range(4):
            values, labels = {"loss": NAN if rank in broken else 2.0}, (("rank", str(rank)),)
            run.feed([Sample(main.step, main.record, None, values, f"rank {rank}", labels)])
    return run


def test_one_rule_has_an_open_incident_for_each_rank():
    run = ranks(ranks(FakeRun(), 20, ()), 5, (1, 3))
    first, second = run.alerts
    assert [(it.rule, it.labels, it.active) for it in run.alerts] == [
        ("nonfinite", {"rank": "1"}, True),
        ("nonfinite", {"rank": "3"}, True),
    ]
    assert first.id != second.id
    assert second.summary.startswith("Loss (rank 3) has been NaN")
    assert set(second.excerpt) == {"rank 3"}
    assert labels_of(RunIdentity("run"), second)["rank"] == "3"
    assert [it.active for it in ranks(run, 40, (3,)).alerts] == [False, True]


def test_a_reload_keeps_each_ranks_incident():
    run = ranks(ranks(FakeRun(), 20, ()), 5, (1, 3))
    run.evaluator.reconfigure(DEFAULTS, None)
    assert [it.active for it in ranks(run, 5, (1, 3)).alerts] == [True, True]


def test_each_ranks_incident_is_sent_under_its_own_id():
    run = ranks(ranks(FakeRun(), 20, ()), 5, (1, 3))
    assert BackfillFilter().filter(run.changes, False) == run.changes
