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
    reading = slowing("{when} step {step} loss 1.5 tokens/s {ms}")
    assert reading.values["throughput"][:2] == [3000, 6000]
    assert not reading.traits["throughput"].derived


def test_a_constant_is_no_signal_until_it_moves():
    line = "step {} loss 1.5 grad_norm {} entropy 0\n"
    constant = "".join(line.format(step, 1.0) for step in range(1, 41))
    assert read(constant).values.keys() == {"loss", "entropy"}
    assert read(constant + line.format(41, "nan")).values["grad_norm"][:40] == [1.0] * 40


def test_a_constant_speed_gives_way_to_the_clock():
    reading = slowing("{when} step {step} loss 1.5 tokens/s 900")
    assert reading.values["throughput"][-1] == pytest.approx(1 / 12, rel=0.06)


@pytest.mark.parametrize("key", ["step_time", "time"])
def test_a_duration_that_only_accumulates_is_elapsed_time(key):
    reading = slowing(f"step {{step}} loss 1.5 {key} {{passed}}")
    assert "step_time" not in reading.values
    assert reading.values["throughput"][-1] == pytest.approx(1 / 12, rel=0.06)


def test_a_clock_that_is_set_back_after_the_warm_up_is_still_a_clock():
    passed = (2.125 * (step if step <= 10 else step - 10) for step in range(1, 60))
    reading = read("".join(f"step {n} loss 1.5 time {t}\n" for n, t in enumerate(passed, 1)))
    assert "step_time" not in reading.values
    assert reading.values["throughput"][-1] == pytest.approx(1 / 2.125)


def test_the_first_rates_of_a_resumed_bar_are_not_the_speed():
    bar = "\r 50%|▌ | {}/900 [00:01<10:00, {:.2f}it/s, loss=1.5]"
    rates = [2 + 400 * 0.7**n for n in range(80)]
    reading = read("".join(bar.format(501 + n, rate) for n, rate in enumerate(rates)))
    assert max(reading.values["throughput"][1:]) < 2.1
    assert len(reading.values["throughput"]) > 40


def test_a_bar_that_shows_its_mean_since_the_epoch_began():
    bar = "\rEpoch 0:  1%|▏ | {step}/900 [{span}<10:00,  {mean:.2f}it/s, v_num=0, loss=1.5]"
    assert slowing(bar).values["throughput"][-1] == pytest.approx(1 / 12, rel=0.06)
