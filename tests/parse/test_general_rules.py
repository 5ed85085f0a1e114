"""Logs of no known trainer, which the reader's general rules must get right."""

import pytest

from monitor.core.events import SeriesStarted
from monitor.parse import Reader, Rows
from monitor.parse.formats.scalars import Scalar
from tests.support.logs import PARSER_CONFIG, Reading, read


def scalars(rows):
    reading = Reading(Reader(PARSER_CONFIG))
    items = [
        Scalar(key, step, value, 0.0)
        for step, row in enumerate(rows, 1)
        for key, value in row.items()
    ]
    reading.items = reading.reader.feed("tracker", Rows("mlflow", items))
    return reading


@pytest.mark.parametrize("times", [1, 6])
@pytest.mark.parametrize("kind", ["text", "scalars"])
def test_a_key_that_has_stopped_gives_way_to_one_that_keeps_coming(kind, times):
    rows = [{"Episode reward": 5.0 + n} for n in range(times)]
    rows += [{"my/shaped_Reward_Mean": n / 7} for n in range(200)]
    text = "".join(
        f"step {n} | {k}: {v}\n" for n, row in enumerate(rows, 1) for k, v in row.items()
    )
    reading = read(text) if kind == "text" else scalars(rows)
    assert reading.values["reward"] == [n / 7 for n in range(200)]


def test_a_better_key_that_comes_seldom_keeps_its_signal():
    rows = [{"reward": n / 9} if n % 80 == 0 else {"my/shaped_reward": n / 7} for n in range(900)]
    assert scalars(rows).traits["reward"].key == "reward"


def test_keys_that_take_turns_do_not_keep_swapping_their_signal():
    items = []
    for turn in range(20):
        episodes, steps = range(turn * 50, turn * 50 + 50), range(turn * 17, turn * 17 + 17)
        items += [Scalar("my/shaped_reward", 10 * n + 10, n / 7, 0.0) for n in episodes]
        items += [Scalar("reward", n + 1, n / 9, 0.0) for n in steps]
    read_items = Reader(PARSER_CONFIG).feed("tracker", Rows("mlflow", items))
    started = [item for item in read_items if isinstance(item, SeriesStarted)]
    keys = [item.traits.key for item in started if item.signal == "reward"]
    assert keys[-1] == "reward"
    assert len(keys) <= 4


def test_a_table_that_is_flushed_just_before_the_console_does_not_take_over():
    reader, mains = Reader(PARSER_CONFIG), set()
    reader.feed("metrics.csv", b"step,loss\n")
    for n in range(1, 60):
        if not n % 10:
            rows = (f"{step},{2 + 1 / step}\n" for step in range(n - 9, n + 1))
            reader.feed("metrics.csv", "".join(rows).encode())
        reader.feed("train.log", f"step {n} loss {2 + 1 / n}\n".encode())
        mains.add(reader.main_stream.id.source)
    assert (mains, reader.records) == ({"train.log"}, 59)


def bar(title, count, total):
    return f"\r{title}: 50%|██  | {count}/{total} [00:01<00:01, 9.5it/s, loss={2 + 1 / count:.4f}]"


def test_a_bar_whose_total_grows():
    text = "".join(bar("Training", n, 100 + n // 10) for n in range(1, 91))
    assert read(text).steps() == list(range(1, 91))


def test_epochs_of_different_lengths_whose_bars_are_never_drawn_full():
    epochs = enumerate((40, 43, 38), 1)
    reading = read(
        "".join(bar(f"Epoch {e}", n, total) for e, total in epochs for n in range(1, total - 9))
    )
    assert (len(reading.values["loss"]), reading.reader.attempts) == (91, 1)


def test_a_bar_that_is_drawn_seldom_keeps_its_rate_in_later_epochs():
    text = "".join(bar(f"Epoch {e}", n, 600) for e in range(1, 9) for n in (1, 200, 400, 600))
    assert read(text).values["throughput"] == [9.5] * 32


def test_values_on_an_outer_bar():
    text = "".join(bar("Episode [1/20]", n, 240) + "\n" for n in range(1, 31))
    assert read(text).steps() == list(range(1, 31))


def test_steps_that_are_rounded_to_thousands():
    text = "".join(f"step:{round(n / 5)}K loss:{2 + 1 / n:.4f}\n" for n in range(5, 55))
    assert len(read(text).values["loss"]) == 50


def test_a_table_with_several_keys_in_a_row():
    row = "Step {0}/90 done\n╒════╤════╕\n│ actor/loss │ {0}.5 │ grad_norm │ 0.{0} │\n╘════╧════╛\n"
    values = read("".join(row.format(n) for n in range(1, 9))).values
    assert (values["loss"][-1], values["grad_norm"][-1]) == (8.5, 0.8)


@pytest.mark.parametrize(("span", "seconds"), [("1m 13s", 73), ("1m13.5s", 73.5), ("2h 1m", 7260)])
def test_a_duration_in_several_units(span, seconds):
    text = "".join(
        f"Step {n} | Step time: {span} | Loss: 2.{n} | Truncation 4.0%\n" for n in range(9)
    )
    values = read(text).all_values
    assert (values["step_time"][-1], values["truncated_ratio"][-1]) == (seconds, 0.04)


@pytest.mark.parametrize(
    ("key", "signal"),
    [
        ("eval_return_mean", "eval_reward"),
        ("avg_ep_rews", "reward"),
        ("train_loss_epoch", "loss"),
        ("kl_mean", "kl"),
        ("meankl", "kl"),
        ("info/kl", "kl"),
        ("perf/step_s", "step_time"),
        ("time_metrics/end_to_end(s)", "step_time"),
        ("train/tokens/train_per_sec_per_gpu", "throughput"),
        ("train/mean_gen_tokens_per_sample", "response_length"),
        ("val-core/gsm8k/acc/mean@1", "eval_reward"),
    ],
)
def test_a_key_is_known_by_its_words(key, signal):
    assert [match.signal for match in PARSER_CONFIG.schema((key,), "scalar").matches] == [signal]


@pytest.mark.parametrize(
    ("keys", "signal", "source"),
    [
        (["policy/response_length", "generate/avg_num_tokens", "loss"], "response_length", 1),
        (["train/reward", "validation/accuracy"], "eval_reward", 1),
        (["train/loss", "validation/accuracy"], "eval_reward", None),
        (["train/loss", "train/rewards/chosen", "train/kl"], "kl", None),
    ],
)
def test_which_key_feeds_a_signal(keys, signal, source):
    reading = scalars([dict.fromkeys(keys, 1 + n % 7 / 9) for n in range(40)])
    key = reading.traits[signal].key if signal in reading.all_values else None
    assert key == (source and keys[source])


@pytest.mark.parametrize("sign", [1, -1])
def test_an_entropy_loss_is_entropy_with_either_sign(sign):
    reading = scalars(
        [{"train/loss": 1 / n, "train/entropy_loss": sign * 0.4 / n} for n in (1, 2, 4)]
    )
    assert (reading.values["entropy"], reading.reader.trainer) == ([0.4, 0.2, 0.1], None)


@pytest.mark.parametrize(
    ("line", "signal"),
    [
        ("Episode {n} finished after 2{n} timesteps with reward 1.{n}", "reward"),
        ("Mean reward over last 10 episodes: 1.{n}", "reward"),
        ("| train | E: {n} | S: {n}00 | R: 1.{n} | D: 3.1 s", "reward"),
        ("The loss of epoch {n} is 1.{n}", "loss"),
        ("E{n} train_loss=1.{n}", "loss"),
        ("Epoch {n} ==> loss ==> 1.{n}", "loss"),
        (
            "iter {n} || Loss: 1.{n} || /srv/a.py:3: UserWarning: this is of no use to the reader",
            "loss",
        ),
    ],
)
def test_values_in_a_loop_that_was_written_by_hand(line, signal):
    text = "".join(line.format(n=n) + "\n" for n in range(1, 10))
    assert read(text).values[signal] == [float(f"1.{n}") for n in range(1, 10)]
