"""The simulated logs are repeatable, and the real pipeline finds in them what was put there."""

import pytest

import monitor
from monitor.simulate.trainers import TRAINERS, log
from monitor.simulate.training import KINDS

FAILING = [(name, failure) for name, shows in TRAINERS.items() for failure in shows]


def scanned(tmp_path, trainer, **options):
    path = tmp_path / "train.log"
    path.write_text("".join(log(trainer, **options)), encoding="utf-8")
    (run,) = monitor.scan(path).runs
    return run, [incident for incident in run.incidents if incident.is_alert]


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_seed_decides_the_log(trainer):
    assert list(log(trainer, 20, seed=1)) == list(log(trainer, 20, seed=1))
    assert list(log(trainer, 20, seed=1)) != list(log(trainer, 20, seed=2))


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_healthy_log_is_read_whole_and_raises_no_alert(tmp_path, trainer):
    run, alerts = scanned(tmp_path, trainer, steps=450)
    assert (run.records, run.attempts, alerts) == (450, 1, [])
    if trainer != "jsonl":
        assert (run.format, run.status) == (trainer, "finished")


@pytest.mark.parametrize(("trainer", "failure"), FAILING)
def test_a_failure_is_the_first_alert_and_comes_soon(tmp_path, trainer, failure):
    _, alerts = scanned(tmp_path, trainer, steps=160, failure=failure, onset=110)
    assert [alert.kind for alert in alerts[:1]] == [KINDS.get(failure, failure)]
    assert 108 <= alerts[0].step <= 150


def test_a_failure_that_a_trainer_cannot_show_is_refused():
    with pytest.raises(ValueError, match="kl_blowup cannot be seen"):
        next(log("deepspeed-chat", failure="kl_blowup"))
