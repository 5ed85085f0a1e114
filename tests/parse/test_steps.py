"""Where an entry belongs: its record, its step and its attempt."""

import pytest

from monitor.core.events import AttemptStarted, ErrorLogged, JobFinished
from monitor.parse import Reader
from tests.support.logs import PARSER_CONFIG, Reading, expected, read, write

LINE = "step $step loss $loss"


def place(reading):
    return reading.reader.attempts, reading.reader.records, reading.reader.step


def test_a_count_that_goes_back_is_a_new_attempt():
    reading = read(write(LINE) + write(LINE, steps=10))
    assert place(reading) == (2, 70, 10)
    assert [event.step for event in reading.events(AttemptStarted)] == [60]


def test_a_count_that_starts_anew_in_each_epoch_is_counted_on():
    reading = read(write("epoch $epoch step $batch loss $loss"))
    assert reading.steps() == list(range(1, 61))
    assert reading.reader.attempts == 1


def test_an_epoch_that_goes_back_is_a_new_attempt():
    log = write("{'loss': $loss, 'learning_rate': 0.1, 'epoch': $part}")
    assert place(read(log + log))[:2] == (2, 120)


@pytest.mark.parametrize("prefix", ["[rank{}]: ", "{}: ", "(Worker pid=4{}) "])
def test_a_step_that_many_ranks_print_is_one_record(prefix):
    reading = read(write("\n".join(prefix.format(rank) + LINE for rank in range(4))))
    assert place(reading) == (1, 60, 60)
    assert reading.values == expected(LINE)


def test_a_slow_rank_is_no_restart():
    steps = [1, 1, 2, 2, 3, 3, 4, 5, 4, 6, 5, 6]
    assert place(read("".join(f"step {step} loss 1.{step}\n" for step in steps))) == (1, 6, 6)


def test_a_dict_takes_its_step_from_the_bar_that_it_is_glued_to():
    bar = "\r  1%|▏  | ${step}0/600 [00:01<09:00,  2.00s/it]"
    reading = read(write(bar + "{'loss': $loss, 'learning_rate': 0.1, 'epoch': $part}"))
    assert reading.steps() == list(range(10, 601, 10))
    assert reading.values["throughput"][-1] == 0.5
    assert reading.reader.progress.length.total == 600
    assert reading.events(JobFinished)


@pytest.mark.parametrize("skips", [1, 2, 3])
@pytest.mark.parametrize("every", [1, 4, 5, 7, 50])
def test_a_dict_has_its_own_step_under_a_bar_that_skips_steps(every, skips):
    def bar(step):
        return f"\r 4%|▍ | {step}/400 [00:10<02:00, {10 * skips - 4}.50it/s]"

    log = "\r 0%| | 0/400 [00:00<?, ?it/s]"
    for step in range(1, 401):
        log += bar(step) * (step % skips == 0)
        if step % every == 0:
            values = f"{{'loss': 1.{step}1, 'learning_rate': 0.1, 'epoch': {step / 400}}}"
            log += f"\r      \r{values}\n{bar(step)}"
    known = 0 if every == 50 else 2  # Until the bar has shown its pace and the interval.
    assert read(log).steps()[known:] == list(range(every, 401, every))[known:]


def test_the_rate_of_a_resumed_bar_moves_no_dict():
    log = "\r 0%| | 0/900 [00:00<?, ?it/s]" + "".join(
        f"\r 4%|▍ | {step}/900 [00:10<02:00, 99.50it/s]{{'loss': 1.{step}, 'epoch': 0.{step}}}\n"
        for step in range(503, 520)
    )
    assert read(log).steps() == list(range(503, 520))


def test_a_bar_that_is_drawn_many_times_counts_each_step_once():
    bar = "\rEpoch $epoch:  5%|▌  | $batch/20 [00:01<00:20,  2.0it/s, loss=$loss]"
    assert place(read(write(bar * 3))) == (1, 60, 60)


def test_line_numbers_count_newlines_only():
    reading = read("banner\n\r1%\r2%\rstep 1 loss 2\r\nstep 2 loss 1\n")
    assert [item.line for item in reading.items[-2:]] == [2, 3]


def together(**files):
    """Read several files of one run, a line of each in turn."""
    reading = Reading(Reader(PARSER_CONFIG))
    for lines in zip(*(log.splitlines(True) for log in files.values()), strict=True):
        for name, line in zip(files, lines, strict=True):
            reading.items += reading.reader.feed(name, line)
    return reading


def test_the_files_of_two_ranks_are_one_run():
    reading = together(rank0=write(LINE), rank1=write("step $step loss $x"))
    assert place(reading) == (1, 60, 60)
    assert reading.values == expected(LINE)


def test_a_second_file_gives_its_own_signals_and_events():
    reading = together(out=write(LINE), err=write("step $step grad_norm $norm"))
    reading.items += reading.reader.feed(
        "err", b"srun: error: n1: task 0: Exited with exit code 1\n"
    )
    assert reading.values == expected(LINE + " $norm")
    assert (reading.reader.records, reading.reader.main_source) == (60, "out")
    assert reading.events(ErrorLogged)


def lines(steps, template="step {} loss 1.{}\n"):
    return "".join(template.format(step, step) for step in steps)


@pytest.mark.parametrize(
    "stray",
    [
        "step 3 loss 0.0\n",
        "step 99999 loss 0.0\n",
        "[profiler] step 3 time 1.2s loss 0.0\n",
        lines(range(1, 6)),
    ],
)
def test_a_stray_line_or_a_short_loop_is_no_restart(stray):
    reading = read(lines(range(1, 31)) + stray + lines(range(31, 61)))
    assert place(reading) == (1, 60, 60)
    assert reading.values == read(lines(range(1, 61))).values


def test_a_long_inner_loop_is_mistaken_for_a_restart_only_once():
    epochs = (lines(range(start, start + 100)) + lines(range(1, 31)) for start in (1, 101, 201))
    assert read("".join(epochs)).reader.attempts == 2


def test_a_loop_with_the_same_words_at_the_end_of_each_epoch_is_no_restart():
    log = "".join(
        f"epoch {epoch} step {step} loss 1.{step}\n"
        for epoch in range(1, 5)
        for step in (*range(1, 21), *range(1, 4))
    )
    assert read(log).steps()[:80] == list(range(1, 81))


def test_after_an_error_a_lower_step_is_a_restart_at_once():
    reader = Reader(PARSER_CONFIG)
    reader.feed("log", (lines(range(1, 31)) + "Killed\n" + lines([1])).encode())
    assert (reader.attempts, reader.step) == (2, 1)


def test_a_restart_from_the_last_checkpoint_but_one_step():
    assert place(read(lines(range(1, 31)) + lines(range(29, 41)))) == (2, 42, 40)


def test_two_models_keep_their_own_counts():
    log = "".join(
        f"[teacher] step {step // 10} loss 9.{step}\n" * (step % 10 == 0)
        + f"[student] step {step} loss 1.{step}\n"
        for step in range(10, 200)
    )
    reading = read(log)
    assert place(reading) == (1, 190, 199)
    assert reading.values["loss"] == [float(f"1.{step}") for step in range(10, 200)]


def test_a_step_whose_total_grows_is_an_epoch_and_a_batch():
    log = "".join(f"Batch {e}/{b} loss 1.{b}\n" for e in range(3) for b in range(0, 500, 100))
    assert place(read(log)) == (1, 15, 1400)


def test_a_better_key_brings_its_history():
    late = "{'step': %d, 'aux_loss': 9.%d}\n{'iter': %d, 'loss': 1.%d}\n"
    reading = read(
        lines(range(1, 9), "step {} aux_loss 9.{}\n"), *(late % ((n,) * 4) for n in range(9, 30))
    )
    assert reading.values["loss"] == [float(f"1.{n}") for n in range(9, 30)]


@pytest.mark.parametrize("ranks", [2, 40])
@pytest.mark.parametrize("name", ["rank{}.log", "log{}.txt"])
def test_any_number_of_ranks_that_flush_in_turn(ranks, name):
    reading = Reading(Reader(PARSER_CONFIG))
    for start in range(1, 65, 8):
        for rank in (*range(start % ranks, ranks), *range(start % ranks)):
            text = lines(range(start, start + 8)).encode()
            reading.items += reading.reader.feed(name.format(rank), text)
    assert place(reading) == (1, 64, 64)
    assert reading.values == read(lines(range(1, 65))).values


def test_a_signal_comes_from_the_file_that_is_furthest():
    reading = Reading(Reader(PARSER_CONFIG))
    saved = "".join(f'{{"step": {step}, "train/loss": 1.{step}}}\n' for step in range(1, 21))
    reading.items += reading.reader.feed("saved.jsonl", saved.encode())
    reading.items += reading.reader.feed("train.log", lines(range(1, 41)).encode())
    assert place(reading) == (1, 40, 40)
    assert reading.values == read(lines(range(1, 41))).values


def test_a_bar_that_comes_long_after_the_values():
    bar = "\r 4%|▍ | {}/5000 [00:10<02:00, 2.50it/s]"
    log = "".join(
        f"{{'loss': 1.{step}, 'learning_rate': 0.1, 'epoch': {step / 5000}}}\n"
        + ("".join(map(bar.format, range(step - 248, step + 2))) + "\n") * (step % 250 == 0)
        for step in range(10, 1000, 10)
    )
    assert read(log).steps()[25:] == list(range(260, 1000, 10))
