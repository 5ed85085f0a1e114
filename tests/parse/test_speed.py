"""The current speed, from logs that give only clocks or means since the start."""

from datetime import datetime, timedelta

import pytest

from tests.support.logs import read

MIDNIGHT_SOON = datetime(2026, 3, 4, 23, 58)


def slowing(line):
    """Steps take 3 s, and from step 100 on 12 s. The mean speed never shows how bad that is."""
    lines = []
    for step in range(1, 141):
        passed = 3 * min(step, 100) + 12 * max(step - 100, 0)
        when = MIDNIGHT_SOON + timedelta(seconds=passed)
        fields = {"passed": passed, "ms": passed * 1000, "mean": step / passed, "when": when}
        lines.append(line.format(step=step, span=timedelta(seconds=passed), **fields) + "\n")
    return read("".join(lines))


@pytest.mark.parametrize(
    "line",
    [
        "{when} step {step} loss 1.5",
        "step {step} loss 1.5 elapsed {passed}",
        "step {step} loss 1.5 elapsed {span}",
        "step:{step}/900 train_loss:1.5 train_time:{ms}ms",
        "step {step} loss 1.5 avg_samples_per_sec {mean:.6f}",
        "step {step} loss 1.5 fps {mean:.6f}",
        '{{"step": {step}, "loss": 1.5, "timestamp": "{when}"}}',
    ],
)
def test_the_speed_is_that_of_the_latest_steps(line):
    reading = slowing(line)
    speeds = reading.values["throughput"]
    assert (speeds[1], speeds[-1]) == pytest.approx((1 / 3, 1 / 12), rel=0.06)
    assert reading.traits["throughput"].derived
    assert "step_time" not in reading.values


def test_a_key_for_the_speed_itself_needs_no_clock():
    reading = slowing("{when} step {step} loss 1.5 tokens/s 900")
    assert set(reading.values["throughput"]) == {900}
    assert not reading.traits["throughput"].derived


def test_a_bar_that_shows_its_mean_since_the_epoch_began():
    bar = "\rEpoch 0:  1%|▏ | {step}/900 [{span}<10:00,  {mean:.2f}it/s, v_num=0, loss=1.5]"
    assert slowing(bar).values["throughput"][-1] == pytest.approx(1 / 12, rel=0.06)
