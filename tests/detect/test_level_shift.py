"""The principles that hold of every detector that is built on `LevelShift`."""

import random

import pytest

from tests.support.detection import FakeRun, jittered, ramp

#: The signal, its healthy level, and failed levels from mild to severe.
KINDS = {
    "length_collapse": ("response_length", 400.0, [16.0, 8.0, 3.0, 1.0]),
    "length_cap": ("truncated_ratio", 0.05, [0.93, 0.96, 0.99, 1.0]),
    "entropy_collapse": ("entropy", 1.0, [0.07, 0.03, 0.005, 0.0]),
    "entropy_explosion": ("entropy", 0.5, [2.2, 4.0, 8.0, 12.0]),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def found(kind, levels, seed=0, noise=0.05):
    signal = KINDS[kind][0]
    values = jittered(levels, noise, seed)
    if signal == "truncated_ratio":  # Its noise shrinks at both ends.
        values = [x + (v - x) * (1 - x) for x, v in zip(levels, values, strict=True)]
    return [it for it in FakeRun().log(**{signal: values}).incidents if it.kind == kind]


@every_kind
def test_a_worse_failure_is_never_later_and_may_come_at_any_age(kind):
    _, healthy, failed = KINDS[kind]
    for seed, at in enumerate([4, 5, 7, 8, 9, 12, 30, 131, 300]):
        incidents = [found(kind, [healthy] * at + [level] * 20, seed) for level in failed]
        steps = [incident.step for (incident,) in incidents]
        assert steps == sorted(steps, reverse=True)
        assert at + 1 < steps[-1] < steps[0] <= at + 8
        assert all(at - 4 <= incident.onset_step <= at + 1 for (incident,) in incidents)


@every_kind
def test_a_bad_stretch_never_becomes_the_baseline(kind):
    _, healthy, failed = KINDS[kind]
    halfway = (healthy * failed[0]) ** 0.5 * (1.2 if failed[0] > healthy else 0.8)
    for seed in range(5):
        levels = [healthy] * 20 + [halfway] * random.Random(seed).randrange(2, 400)
        (incident,) = found(kind, levels + [failed[1]] * 300, seed)
        assert len(levels) < incident.step <= len(levels) + 8
        assert incident.active


@every_kind
def test_the_onset_is_where_a_slow_decline_began(kind):
    _, healthy, failed = KINDS[kind]
    for seed in range(5):
        levels = [healthy] * 100 + ramp(healthy, failed[2], 60) + [failed[2]] * 20
        (incident,) = found(kind, levels, seed)
        assert 95 <= incident.onset_step <= 120


@every_kind
def test_noise_and_single_outliers_are_no_shift(kind):
    _, healthy, failed = KINDS[kind]
    assert not found(kind, ([healthy] * 9 + [failed[-1]]) * 100, noise=0.3)


@every_kind
def test_it_recovers_and_can_fire_again(kind):
    _, healthy, failed = KINDS[kind]
    first, second = found(kind, ([healthy] * 200 + [failed[2]] * 30) * 2)
    assert (first.end_reason, second.active) == ("recovered", True)
