"""The speed of a log that tells none, from when its steps arrive."""

import random

from tests.support.job import Job


def train(job, seconds, pace, more=""):
    noise, until = random.Random(job.step), job.now + seconds
    while job.now < until:
        job.step += 1
        job.now += (took := pace(job.step) * noise.uniform(0.8, 1.2))
        job.write(f"step {job.step} | loss {3 + 1 / job.step}{more.format(took)}\n")
        job.pipeline.time_step(job.now, job.now)
    return job


def test_a_young_run_that_slows_down_is_told():
    job = train(Job(), 3, lambda _: 0.05)
    assert 17 < job.pipeline.report().signals["throughput"].last < 25
    assert train(job, 27, lambda _: 0.3).story == [("throughput_drop", None)]


def test_pauses_and_a_slow_minute_are_no_drop_but_a_lasting_one_is():
    job = train(Job(), 600, lambda step: 0.1 if step % 10 else 2)
    train(train(job, 60, lambda _: 0.5), 60, lambda _: 0.1)
    assert job.story == []
    assert train(job, 240, lambda _: 0.5).story == [("throughput_drop", None)]


def test_the_logs_own_speed_takes_over():
    job = train(train(Job(), 3, lambda _: 0.05), 3, lambda _: 0.05, " | step_time {:.4f}")
    assert job.pipeline.report().signals.keys() == {"loss", "step_time"}
