"""Numbers that are not training signals stay out, before the first step and between steps."""

import pprint

import pytest

from tests.support.logs import expected, read, write

LOOKALIKES = [
    "step $step | eval_loss 77 | eval_reward 77",
    "Validation step $step: loss 77",
    "[val] iter $step loss=77 reward=77",
    "Test: [$step/100] Loss 77 (77)",
    "Evaluating:  50%|█████     | $step/100 [00:01<00:01, 9.1it/s, loss=77]",
    " validation loss at iteration $step | lm loss value: 7.7E+01 | lm loss PPL: 7.7E+01 |",
    "Validation results:\n  loss: 77\n  reward: 77",
    '{"mode": "val", "step": $step, "loss": 77}',
    "{'eval_loss': 77, 'eval_runtime': 3.1, 'eval_samples_per_second': 77, 'epoch': 1.0}",
    "step $step: reward_std=77 reward_max=77 kl_coef=77 entropy_coef=77 loss_weight=77",
    "step $step: target_kl=77 max_grad_norm=77 best_reward=77 clip_fraction=77",
    "step $step: rewards/chosen=77 rewards/rejected=77 rewards/margins=77",
    "Namespace(kl=77, loss_scale=77, reward=77, seed=1)",
    "config: {'loss': 77, 'kl': 77, 'entropy': 77}",
    "{'seed': 1, 'output_dir': 'out', 'warmup': 5, 'kl': 77, 'loss_scale': 77}",
    "Arguments:\n  loss_scale: 77\n  kl: 77",
    "  loss_scale ...................... 77",
    "Completion: to keep the loss 77 we take step 3 and find a reward: 77",
    "{'prompt': 'step 5 loss: 77', 'completion': 'the reward = 77'}",
    "The shop made a loss of 77 dollars in its first year, and so the answer must be lower.",
    "Nothing changed in the module, skipping build step...\n3, 77",
    "Loading checkpoint shards:  50%|█████     | 1/2 [00:01<00:01, 77it/s]",
    "Map: 100%|██████████| 500/500 [00:01<00:00, 77 examples/s]",
    '  File "train.py", line 77, in step\n    loss = 77 * x',
    "Avg prompt throughput: 77 tokens/s, Avg generation throughput: 77 tokens/s, Running: 3 reqs",
    "model saved with best loss: 77",
]
STEP = "step $step | loss $loss | reward $reward"


@pytest.mark.parametrize("line", LOOKALIKES)
def test_alone_it_is_no_signal(line):
    assert 77 not in {value for values in read(write(line)).values.values() for value in values}


@pytest.mark.parametrize("line", LOOKALIKES)
@pytest.mark.parametrize("step", [STEP, "{'loss': $loss, 'reward': $reward, 'epoch': $part}"])
def test_between_steps_it_changes_nothing(line, step):
    reading = read(write(f"{line}\n{step}"))
    assert reading.values == expected(step)
    assert (reading.reader.records, reading.reader.attempts) == (60, 1)


def test_a_loss_mentioned_before_training_does_not_hide_the_timer():
    timer = "global_step=$step, RunningAvgSamplesPerSec=$x, CurrSamplesPerSec=$rate"
    reading = read(write(timer, head="chosen: 0.0, rejected: 0.0, loss: 0.69\n"))
    assert reading.reader.step == 60
    assert reading.values["throughput"][-50:] == expected(timer)["throughput"][-50:]


def test_a_duration_told_once_does_not_hide_the_time_stamps():
    line = "2026-03-04 $clock step $step loss $loss"
    first, rest = write(line).split(b"\n", 1)
    reading = read(first + b"\nelapsed: 12.5\n" + rest)
    assert reading.values["throughput"][-1] == pytest.approx(1 / 7)


def test_a_better_key_that_comes_late_takes_the_signal_over():
    reading = read("step 1 box_loss 9\nstep 2 box_loss 8 loss 2\nstep 3 box_loss 7 loss 1\n")
    assert (reading.traits["loss"].key, reading.values["loss"]) == ("loss", [2, 1])
    assert reading.reader.inventory.unused() == ["box_loss"]


def test_traits_tell_a_supervised_loss_from_a_policy_loss():
    assert read(write("step $step loss $loss")).traits["loss"].supervised
    assert not read(write(STEP)).traits["loss"].supervised
    assert read(write("step $step running_reward $reward")).traits["reward"].smoothed


def test_a_config_that_names_a_count_is_no_step():
    config = {
        "data": {"seed": 1, "num_workers": 8},
        "optim": {"warmup": 5, "weight_decay": 0.1},
        "reward_model": {"enable": False, "nodes": 77},
        "trainer": {"nodes": 1, "total_training_steps": 700},
    }
    head = pprint.pformat(config, width=30) + "\n"
    assert read(head).reader.records == 0
    assert read(write(STEP, head=head)).values == expected(STEP)
