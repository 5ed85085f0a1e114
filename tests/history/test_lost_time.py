"""Time is lost from the checkpoint to go back to, or else the start, until the job is gone."""

import pytest

from monitor.core.events import JobAlive, JobExited
from monitor.core.model import RunIdentity
from monitor.detect import Rules
from monitor.pipeline.pipeline import Pipeline, Profile
from tests.support.logs import PARSER_CONFIG


class Job:
    """It takes a step every ten seconds, after a minute of starting."""

    def __init__(self, seen=True):
        self.pipeline = Pipeline(RunIdentity("a"), Profile(PARSER_CONFIG, Rules.load()))
        self.now = 1000.0
        if seen:
            self.launch()

    def launch(self):
        self.pipeline.observe(JobAlive(age=0), self.now)
        self.wait(60)

    def wait(self, seconds):
        self.now += seconds
        self.pipeline.tick(self.now)

    def train(self, first, last, saves=(), loss=None):
        for step in range(first, last + 1):
            self.now += 10
            saved = f"Saved checkpoint to out/ckpt-{step}\n" * (step in saves)
            text = f"step {step}/9999 loss {loss or 2 + 3 / step}\n{saved}"
            self.pipeline.feed("a.log", text.encode(), self.now)

    def exit(self, status):
        self.pipeline.observe(JobExited(status=status), self.now)
        self.wait(8 * 3600)
        return self.pipeline.report()


@pytest.mark.parametrize(("saves", "lost"), [((), 20_060), ((500, 1500), 5000)])
def test_a_crash_loses_the_time_since_its_checkpoint_and_none_after_it(saves, lost):
    job = Job()
    job.train(1, 2000, saves)
    report = job.exit(1)
    assert report.lost_seconds == pytest.approx(lost, abs=1)
    assert (report.started_at, report.ended_at) == (1000, 21_060)


@pytest.mark.parametrize(("verb", "step"), [("Saving", 100), ("Saved", 150)])
def test_a_checkpoint_that_a_death_may_have_cut_short_is_not_gone_back_to(verb, step):
    job = Job()
    job.train(1, 150, [100])
    job.pipeline.feed("a.log", f"{verb} checkpoint to out/ckpt-150\n".encode(), job.now)
    report = job.exit(1)
    assert report.incidents[0].checkpoint == f"out/ckpt-{step}"
    assert report.lost_seconds == pytest.approx(10 * (150 - step), abs=1)


def test_a_nan_loses_what_came_after_the_checkpoint_before_it():
    job = Job()
    job.train(1, 150, [100])
    job.train(151, 300, [200, 300], loss="nan")
    assert job.exit(0).lost_seconds == pytest.approx(2000, abs=1)


def test_a_hang_loses_more_for_as_long_as_the_job_lives():
    job = Job()
    job.train(1, 150, [100])
    for _ in range(2):
        job.wait(3600)
    report = job.pipeline.report()
    assert (report.status, report.ended_at) == ("stalled", None)
    assert report.lost_seconds == pytest.approx(500 + 7200, abs=1)


def test_the_night_between_two_attempts_is_neither_lost_nor_run():
    job = Job()
    job.train(1, 150, [100])
    job.exit(1)
    job.launch()
    job.train(101, 300)
    report = job.exit(0)
    assert report.status == "finished"
    assert report.lost_seconds == pytest.approx(500 + 60, abs=10)
    assert report.run_seconds == 60 + 1500 + 60 + 2000


@pytest.mark.parametrize("known_by", ["process", "pace"])
def test_a_job_that_began_before_it_was_watched_is_dated(known_by):
    job = Job(seen=False)
    pace = " step_time 10.{}" * (known_by == "pace")
    text = "".join(f"step {n}/999 loss {2 + 3 / n}{pace.format(n % 2)}\n" for n in range(1, 91))
    job.pipeline.feed("a.log", text.encode(), job.now)
    if known_by == "process":
        job.pipeline.observe(JobAlive(age=900), job.now)
    job.train(91, 100)
    assert job.exit(1).lost_seconds == pytest.approx(1000, abs=15)
