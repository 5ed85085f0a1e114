"""Where an entry belongs: its record, its step and its attempt."""

import pytest

from monitor.events import AttemptStarted, ErrorLogged, JobFinished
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
    assert reading.reader.total_steps == 600
    assert reading.events(JobFinished)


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
