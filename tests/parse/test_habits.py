"""Habits of hand-written training scripts that once hid a signal, or made one up."""

import random

import pytest

from monitor.core.events import StepsSkipped
from monitor.parse import ParserConfig
from monitor.parse.formats.text.table import find_header
from tests.support.logs import PARSER_CONFIG, STEPS, expected, read, write

HABITS = [
    "Episode $step, Step 2$batch, Reward $reward",
    "Episode $step/$total, timesteps 2$batch, Reward $reward",
    '{"episode": $step, "step": 2$batch, "reward": $reward}',
    "Episode $epoch, Step $batch, Reward $reward",
    "Ep $step | R: $reward | eps $y",
    "step $step | loss $loss | P: $y | R: $y",
    "step $step | avg_r $reward | kl $kl | loss $loss",
    "step $step | loss $loss | grad $norm",
    "step $step | loss $loss | g_norm $norm",
    '{"step": $step, "losses": {"total": $loss, "ce": $x}}',
    '{"step": $step, "loss": $loss, "tok_s": $rate}',
    "<epoch: $epoch, iter: $step,000, lr:2e-04> l_pix: $loss",
    "第 $step 轮 训练损失: $loss 验证损失: $x",
    "$step: $loss avg loss",
    "| WARNING  | __main__:train:12 - step $step loss $loss",
    "[vit_test] (main.py 22): INFO Train: [$epoch/3][$batch/20] loss $loss ($x)",
    "Loss after $samples examples: $loss",
    "step $step loss_ema $x loss_raw $loss",
    "[test_run] step $step loss $loss",
    "step $step pg_loss $x rl_loss $y tot_loss $loss",
    '{"step": $step, "loss": $loss, "rank": 8, "lora_alpha": 16}',
    "step $step pg_loss $x\nstep $step total_loss $loss",
    "step $step total_loss $x\nstep $step pg_loss $loss\nstep $step value_loss $y",
    "step $step episodic_return $reward\nstep $step value_loss $loss\nstep $step kl $akl",
]


@pytest.mark.parametrize("template", HABITS)
def test_every_value_is_read_in_one_attempt(template):
    reading = read(write(template))
    assert reading.values == expected(template)
    assert reading.reader.attempts == 1


def test_a_line_that_is_cut_before_its_best_counter_is_a_step_like_the_others():
    template = "step:$step - pg_loss:$loss - grad_norm:$norm - global_step:$step"
    lines = write(template).splitlines()
    lines[9::10] = [line.rpartition(b" - ")[0] for line in lines[9::10]]
    assert read(b"\n".join(lines)).values == expected(template)


def test_one_line_for_each_epoch_gives_a_step_time():
    times = read(write("Epoch [$step][14/14] time: $secs loss: $loss")).values["step_time"]
    assert len(times) > STEPS - 5


def test_a_mapped_key_is_taken_whatever_its_values_do():
    log = write("step $step loss $loss kl 0.5 step_time $elapsed")
    assert read(log).values.keys().isdisjoint(("kl", "step_time"))
    values = read(log, config=ParserConfig.load({"kl": "kl", "step_time": "step_time"})).values
    assert (values["kl"], len(values["step_time"])) == ([0.5] * STEPS, STEPS)


def test_sampled_text_skips_no_step():
    words = """the a of and to in is it that so then he they step skip skipped skipping overflow
        loss scale update invalid infinite number answer first next water bucket find sum"""
    choose = random.Random(0).choices
    prose = "".join(" ".join(choose(words.split(), k=20)) + ".\n" for _ in range(500))
    prose += "They skip the step where the bucket would overflow.\n"
    prose += "The sum is infinite, so the update rule skips nothing and the kids skip rope.\n"
    assert read(write("step $step loss $loss", tail=prose)).events(StepsSkipped) == []


@pytest.mark.parametrize(
    "line", ["So we take the profit, loss, and then the tax", "first, step, then the next one"]
)
def test_a_sentence_with_commas_is_no_header(line):
    assert find_header(line, PARSER_CONFIG) is None


def test_a_notebook_table_that_lost_its_tabs():
    reading = read(write("$step $loss 77", head="Step Training Loss Validation Loss\n"))
    assert reading.values == expected("$loss")
    assert reading.all_values["eval_loss"] == [77] * STEPS


def test_a_step_that_is_printed_again_with_the_next_epoch_is_the_same_step():
    log = "".join(
        f"epoch {e} step {s} loss 2\n" for e in range(3) for s in range(e * 9, e * 9 + 10)
    )
    assert read(log).steps() == list(range(28))


def test_a_loss_among_evaluation_results_is_not_the_first_step():
    results = {"mmlu_loss": 77} | {f"mmlu_eval_accuracy_{name}": 0.3 for name in "abcd"}
    bar = " 100%|██| 900/900 [00:09<00:00, 9.1it/s]"
    step = " 1%|█ | $step/5000 [00:09<10:00, 9.1it/s]\n{'loss': $loss, 'epoch': $part}"
    assert read(write(step, head=f"{bar}\n{results}\n")).steps() == list(range(1, STEPS + 1))


def test_a_kl_in_a_profile_is_a_duration():
    profile = "setup: 0.01, gather: 0.02, kl_divergence: 0.03, backward: 0.04, teardown: 0.05\n"
    assert "kl" not in read(write("step $step reward $reward", tail=profile)).values
