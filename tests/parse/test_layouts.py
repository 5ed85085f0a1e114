"""Ways to lay out values in text, and the entries that each gives."""

import math

import pytest

from tests.parse.entries import collect
from tests.support.logs import read


def roles(log):
    return [entry.values() for entry in collect(log).entries if entry.schema.matches]


def column(log, role):
    return [values[role] for values in roles(log) if role in values]


@pytest.mark.parametrize(
    "line",
    [
        "100/5000 loss 2.5",
        "Average loss at step 100: 2.5",
        "Loss after 100 steps: 2.5",
        "Loss after mini-batch   100: 2.5",
        "Cost after iteration 100: 2.5",
        "Step #100 loss=2.5",
        "ep3 it100 loss=2.5",
        "step 100: 2.5 loss, 0.9 acc",
        "**Step 100** loss: **2.5**",
        "step 100 loss → 2.5",
        "step 100 loss: <tf.Tensor: shape=(), dtype=float32, numpy=2.5>",
        "OrderedDict([('step', 100), ('loss', 2.5)])",
        "WARNING:root:step 100 loss 2.5",
        "2026-01-02 03:04:05 - my_test_job - INFO - step 100 loss 2.5",
        "(0/4) batch 100, loss[loss=2.5, over 9 frames], tot_loss[loss=7, over 99 frames]",
        "Loss: 2.5 | Acc: 50.0% (64/128) 100/391",
        "Epoch 3/9 ━━━━━━╺━━━ 100/200 0:00:10 • 0:00:05 9.9it/s loss: 2.5",
        "100/391 [=====>.....] - ETA: 1:03 - loss: 2.5",
        "100/100 - 3s - loss: 2.5 - 3s/epoch - 30ms/step",
        "100/100 - 3s - 30ms/step - loss: 2.5",
        "    100/Unknown - 3s 30ms/step - loss: 2.5",
    ],
)
def test_a_step_and_its_loss(line):
    (values,) = roles(line)
    assert (values["step"], values["loss"]) == (100, 2.5)


@pytest.mark.parametrize(
    "form", ["{} loss: 2.5", "i={} loss=2.5", "{} steps, loss 2.5", "{} {{'loss': 2.5, 'acc': 1}}"]
)
def test_a_number_with_no_name_is_the_step_once_it_rises(form):
    assert column("\n".join(map(form.format, range(6))), "step") == [2, 3, 4, 5]
    assert column("\n".join(map(form.format, [5] * 6)), "step") == []


@pytest.mark.parametrize(
    "log",
    [
        "step 100 | train/val loss: 2.5/2.7",
        "step 100 loss: train 2.5, val 2.7",
        "step 100 loss 2.5\nValidation:\n  loss: 2.7\n  accuracy: 0.5",
        "step 100 loss 2.5\n***** eval metrics *****\n  loss = 2.7",
        "step 100 loss 2.5\nValidation loss at step 100: 2.7",
        "iter 9: loss 2.5, time 5ms\nstep 10: train loss 7.0, val loss 2.7",
        "step 10: train loss 2.5, val loss 2.7",
        "loss: 2.5 val_loss: 2.7: 50%|██| 100/200 [00:01<00:01, 9.1it/s]",
        "step 1 loss 2.5\nEval: 50%|█ | 1/2 [00:01<00:01, 1it/s, loss=9]\r"
        "Eval: 100%|██| 2/2 [00:02<00:00, 1it/s, loss=2.7]",
        "Epoch 1/2\n8/8 [====] - 1s - loss: 2.5\n1/2 [=>..] - ETA: 0s - loss: 9\b\b\b"
        "2/2 [====] - 1s - loss: 2.7",
    ],
)
def test_evaluation_is_read_and_kept_apart(log):
    assert (column(log, "loss"), column(log, "eval_loss")) == ([2.5], [2.7])


@pytest.mark.parametrize(
    "table",
    [
        "step loss lr\n1 2.5 0.1\n2 2.0 0.1",
        "step loss   lr\n1    2.5    0.1\n2    2.0    0.1",
        "step   best   loss\n----   ----   ----\n   1      +    2.5\n   2           2.0",
        "┏━━━━━━┳━━━━━━┓\n┃ step ┃ loss ┃\n┡━━━━━━╇━━━━━━┩\n│ 1    │ 2.5  │\n│ 2    │ 2.0  │",
        "+------+------+\n| step | loss |\n+------+------+\n| 1 | 2.5 |\n| 2 | 2.0 |",
        "12:00:00 INFO step   loss\n12:00:01 INFO    1    2.5\n12:00:02 INFO    2    2.0",
        "12:00:00 INFO step | loss\n12:00:01 INFO 1 | 2.5\n12:00:02 INFO 2 | 2.0",
        "step   loss   lr\n1   2.5   0.1\nSaved 77 files\n2   2.0   0.1",
        "step,loss,seconds\n1,2.5,3\n2,2.0,3\nTOTAL,4.5,6",
        "run,step,loss,seconds\na,1,2.5,3\na,2,2.0,3\nmean,,2.25,3",
        "type,step,key,value\n" + "parameter,0,model,small\n" * 3 + "m,1,loss,2.5\nm,2,loss,2.0",
    ],
)
def test_rows_under_a_header(table):
    assert [(it["step"], it["loss"]) for it in roles(table)] == [(1, 2.5), (2, 2.0)]


def test_a_row_that_ends_in_a_tqdm_bar():
    log = (
        "  Epoch  GPU_mem  box_loss  Size\n"
        "    2/9    3.2G      1.25   640:  50%|██  | 30/60 [00:09<00:09, 3.5it/s]\n"
        "    all      128       929   0.5"
    )
    assert roles(log) == [
        {"epoch": 2, "epochs": 9, "loss": 1.25, "step": 30, "total": 60, "rate": 3.5}
    ]


def test_a_key_on_each_line_counts_below_a_step():
    listed = "  policy_stats/surprise_loss: 2.5\n  | > grad_norm_1: 0.5  (0.7)"
    assert roles("=== METRICS STEP 7 ===\n" + listed) == [{"loss": 2.5}, {"grad_norm": 0.5}]


@pytest.mark.parametrize(
    ("text", "value"), [(".nan", math.nan), (".inf", math.inf), ("-.inf", -math.inf)]
)
def test_yaml_has_its_own_words_for_what_is_not_finite(text, value):
    log = f"Step 3\nactor:\n  grad_norm: {text}"
    assert column(log, "grad_norm") == pytest.approx([value], nan_ok=True)


def test_source_code_at_the_top_is_not_read():
    code = (
        "import os\nimport torch\ndef main():\n    step = 77\n    loss = 77\n    if step == 77:\n"
    )
    assert collect(code + "step 1 loss 2.5").rows == [{"step": 1, "loss": 2.5}]
    assert collect("  def forward(ctx):\nloss = 2.5").rows == [{"loss": 2.5}]


@pytest.mark.parametrize(
    ("line", "scale"),
    [
        ("Found inf or nan, current scale is: 1024.0, decrease to: 1024.0*0.5", 512),
        ("Overflow in gradients, skipping this update. New loss scale: 512", 512),
        ("Check overflow, downscale loss scale to 512.0", 512),
        ("GradScaler: loss scale reduced from 1024 to 512", 512),
        ("Non-finite gradient norm at step 7, skipping optimizer step", None),
        ("Skipping batch 12 due to NaN loss", None),
        ("WARNING: NaN detected, skip this iteration", None),
        ("step 7 skipped (inf in gradients)", None),
    ],
)
def test_a_skipped_step_is_known_by_its_sense(line, scale):
    assert [numbers.get("scale") for numbers in collect(line).skips] == [scale]


@pytest.mark.parametrize(
    "line",
    [
        "step 7 loss 2.5 | skipped: 0 | nan: 0",
        "loss 2.5 | number of skipped iterations: 0 | number of nan iterations: 0",
        "skip_nan_grad: 1, overflow_check=1",
        "--skip-nan-loss   skip a step if the loss is NaN",
        "Steps with a NaN gradient would be skipped",
        "No overflow in the gradients, nothing skipped",
        "Skipping 3 invalid samples while updating the cache",
        "loss is nan, skipping checkpoint",
        "Skipping the first 100 batches",
        "Reducing learning rate scale to 0.5",
        "Grad scale is small: 0.001",
    ],
)
def test_talk_of_skipping_is_no_skip(line):
    assert collect(line).skips == []


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("Saved checkpoint in 2.3s", ""),
        ("Checkpoint saved in 12 seconds", ""),
        ("Saved checkpoint in 0:00:12", ""),
        ("Checkpoint saved in 2.3s to out/step-3", "out/step-3"),
    ],
)
def test_a_duration_is_no_name_of_a_checkpoint(line, name):
    assert [event.name for event in read(line + "\n").events()] == [name]


@pytest.mark.parametrize(
    ("signal", "line"),
    [
        ("reward", "Ep. {n}, Ret: {v}, Len: {k}"),
        ("reward", "Epi: {n}, Rew: {v}, Steps: {k}"),
        ("reward", " train   E: {n}    I: {n},000    R: {v}    S: 0.0    T: 0:01:{n:02}"),
        ("reward", "Game {n} Score {v} Record: 80"),
        ("reward", "Episodio {n}: recompensa total = {v}"),
        ("reward", "Episode {n} ended with a total reward of {v}"),
        ("reward", "Episode {n}, sum of rewards {v}"),
        ("reward", "frame {n}00: mean_100_reward {v}, eps 0.02"),
        ("reward", "Iter {n} | Rollout reward mean/std: {v}/1.20"),
        ("reward", "Run: {n}, exploration: 0.5, score: {v}"),
        ("reward", "-- Episode {n} --\nSteps taken: {k}\nReward obtained: {v}"),
        (
            "reward",
            "Num timesteps: {n}000\nBest mean reward: 9 - Last mean reward per episode: {v}",
        ),
        ("loss", "Epoch {n} MSE: {v}"),
        ("loss", "Epoch {n} BCE={v} dice=0.7"),
        ("loss", "Epoch {n} ... training error {v}"),
        ("loss", "avg_train_loss_per_epoch: {v}"),
    ],
)
def test_the_words_of_a_loop_of_ones_own(signal, line):
    values = {n: round(2 + 1 / n, 3) for n in range(1, 30)}
    text = "".join(line.format(n=n, v=v, k=n * 37 % 90) + "\n" for n, v in values.items())
    assert read(text).values[signal] == list(values.values())
