import gzip
import os
import random
import shutil
import subprocess

import pytest

from tests.support.tailing import RESTART, Tail, age, append, lines


def sibling(log, suffix):
    return log.with_name(log.name + suffix)


def copytruncate(log, suffix=".1"):
    shutil.copy(log, sibling(log, suffix))
    os.truncate(log, 0)


@pytest.mark.parametrize("name", ["train.log.1", "train.log-20270115", "something-else"])
def test_a_renamed_log_is_finished_first(log, tail, name):
    append(log, lines(200, 210))
    log.rename(log.with_name(name))
    log.write_bytes(lines(210, 220))
    assert tail.read() == lines(200, 220)


def test_the_old_file_is_followed_until_the_writer_reopens(log, tail):
    old = log.rename(sibling(log, ".1"))
    assert tail.read() == b""
    assert tail.follower.trouble == ""
    log.touch()
    append(old, lines(200, 210))
    assert tail.read() == lines(200, 210)
    tail = tail.restarted()
    append(old, lines(210, 220))
    append(log, lines(220, 230))
    assert tail.read() == lines(210, 230)


def test_copytruncate_that_regrows_past_the_offset(log, tail):
    append(log, lines(200, 210))
    copytruncate(log)
    append(log, lines(210, 900))
    assert tail.read() == lines(200, 900)


@pytest.mark.parametrize("then", [os.unlink, lambda log: log.rename(sibling(log, ".1"))])
def test_the_copy_is_finished_though_the_truncated_file_is_then_taken_away(log, tail, then):
    append(log, lines(200, 210))
    copytruncate(log, ".2")
    then(log)
    assert tail.read() == lines(200, 210)


def test_an_empty_log_is_not_waited_for_if_ours_was_overwritten_and_rotated(log):
    tail = Tail(log)
    tail.read()
    log.write_bytes(lines(0, 10, "other"))
    log.rename(sibling(log, ".1"))
    log.touch()
    assert tail.read() == RESTART + lines(0, 10, "other")


def test_a_log_that_is_replaced_by_a_longer_copy_and_rotated_is_finished(log, tail):
    (copy := log.with_name("copy")).write_bytes(lines(0, 210))
    copy.replace(log)
    log.rename(sibling(log, ".1"))
    log.write_bytes(lines(210, 220))
    assert tail.read() == lines(200, 220)


def test_a_line_torn_by_rotation_is_whole(log, tail):
    append(log, b"200 step loss 0.")
    copytruncate(log)
    append(log, b"75\n")
    assert tail.read() == b"200 step loss 0.75\n"


def test_a_writer_that_keeps_its_offset_leaves_a_hole(log, tail):
    with open(log, "r+b", buffering=0) as writer:
        writer.seek(0, os.SEEK_END)
        for first in (200, 220):
            writer.write(lines(first, first + 10))
            copytruncate(log, f"-20270{first // 20 - 9}01")
            writer.write(lines(first + 10, first + 20))
            assert tail.read() == lines(first, first + 20)


def test_a_copy_that_lacks_our_last_read_is_not_read_again(log, tail):
    shutil.copy(log, sibling(log, ".1"))
    append(log, lines(200, 210))
    age(log, 0.5)
    assert tail.read() == lines(200, 210)
    log.write_bytes(lines(210, 220))
    assert tail.read() == RESTART + lines(210, 220)


def test_a_copy_of_the_live_file_is_not_read_as_well(log, tail):
    log.rename(sibling(log, ".2"))
    log.write_bytes(lines(200, 210))
    shutil.copy(log, sibling(log, ".1"))  # The truncation has yet to come.
    assert tail.read() == lines(200, 210)


def test_several_rotations_with_compression(log, tail):
    append(log, lines(200, 30_000))
    sibling(log, ".4.gz").write_bytes(gzip.compress(lines(0, 50, "older")))
    sibling(log, ".3.gz").write_bytes(gzip.compress(log.read_bytes()))
    sibling(log, ".2.gz").write_bytes(gzip.compress(lines(30_000, 60_000)))
    sibling(log, ".1").write_bytes(lines(60_000, 60_010))
    sibling(log, ".1.gz").write_bytes(gzip.compress(lines(60_000, 60_010))[:30])
    log.unlink()
    log.write_bytes(lines(60_010, 60_020))
    assert tail.read() == lines(200, 60_020)


@pytest.mark.parametrize("how", [copytruncate, lambda log: log.rename(sibling(log, ".1"))])
def test_a_log_that_was_empty_when_last_seen(log, how):
    log.write_bytes(b"")
    age(log, 1)
    tail = Tail(log)
    assert tail.read() == b""
    tail = tail.restarted()
    append(log, lines(0, 10))
    how(log)
    append(log, lines(10, 20))
    assert tail.read() == lines(0, 20)


def test_a_new_job_with_the_same_banner_starts_anew(log, tail):
    append(log, b"last words\n")
    log.rename(sibling(log, ".1"))
    log.write_bytes(lines(0, 300))
    assert tail.read() == b"last words\n" + RESTART + lines(0, 300)


def test_an_open_log_is_finished_after_moving_to_another_folder(log):
    tail = Tail(log)
    tail.read()
    append(log, lines(200, 210))
    (log.parent / "old").mkdir()
    log.rename(log.parent / "old" / "train.log.1")
    assert tail.read() == lines(200, 210)


@pytest.mark.parametrize(
    "options", ["create", "nocreate", "copytruncate", "create\ncompress", "copytruncate\ncompress"]
)
def test_any_mix_of_logrotate_writes_and_restarts(log, tail, program, options):
    config = log.with_name("rotate.conf")
    config.write_text(f"{log} {{\nrotate 99\nmissingok\n{options}\n}}\n")
    rotate = [program("logrotate"), "-f", "-s", log.with_name("rotate.state"), config]
    rng, text, read, at = random.Random(options), lines(200, 2000), b"", 0
    while at < len(text):
        size = rng.randrange(20, 1500)
        append(log, text[at : at + size])
        at += size
        if rng.random() < 0.3:
            subprocess.run(rotate, check=True)
        if rng.random() < 0.4:
            read += tail.read()
        if rng.random() < 0.3:
            tail = tail.restarted()
    assert read + tail.read() == text


@pytest.mark.parametrize("copies", [1, 2])
def test_copies_that_all_begin_with_what_was_read_before_a_restart(tmp_path, copies):
    log, banner = tmp_path / "train.log", b"=" * 40
    log.write_bytes(banner)
    age(log, 9)
    tail = Tail(log)
    text = tail.read()
    tail = tail.restarted()
    for number in range(copies):
        append(log, lines(number, number + 1))
        copytruncate(log, f".{copies - number}")
        age(sibling(log, f".{copies - number}"), 5 - number)
        append(log, banner)
    append(log, lines(copies, copies + 1))
    text += tail.read().replace(RESTART, b"")
    assert text == b"".join(banner + lines(n, n + 1) for n in range(copies + 1))
