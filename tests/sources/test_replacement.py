import os

import pytest

from monitor.sources.chunk import CHUNK, GONE
from monitor.sources.follower import COPY_WAIT_SECONDS
from monitor.sources.position import Position
from tests.support.tailing import RESTART, Tail, append, lines


def test_appended_bytes_come_once(log, tail):
    append(log, b"half a li")
    assert tail.read() == b"half a li"
    assert tail.read() == b""


def test_overwriting_with_the_same_banner_and_more_bytes(log, tail):
    again = lines(0, 150) + lines(150, 400, "again")
    log.write_bytes(again)
    assert tail.read() == RESTART + again


def test_the_start_of_the_same_text_is_a_rerun_once_it_is_too_slow_for_a_copy(log, tail):
    log.write_bytes(lines(0, 150))
    assert tail.read() == b""
    tail.now += COPY_WAIT_SECONDS
    first = tail.follower.poll()
    assert (first.restart, first.rerun, first.history) == (True, True, True)
    assert first.data + tail.read() == lines(0, 150)


@pytest.mark.parametrize("caught_at", [0, 5, 1000, 3001])
def test_a_log_that_is_copied_over_itself_goes_on(log, tail, caught_at):
    text = lines(0, 300)
    log.write_bytes(text[:caught_at])
    for _ in range(2):
        assert tail.read() == b""
        tail.now += 4
    append(log, text[caught_at:])
    assert tail.read() == lines(200, 300)


def test_the_same_text_is_new_once_the_file_has_stayed_empty(log, tail):
    os.truncate(log, 0)
    for _ in range(2):
        assert tail.read() == b""
        tail.now += 61
    tail = tail.restarted()
    append(log, lines(0, 300))
    assert tail.read() == RESTART + lines(0, 300)


def test_what_a_rollback_keeps_is_history(log, tail):
    log.write_bytes(lines(0, 100) + lines(100, 110, "again"))
    kept, new = iter(tail.follower.poll, None)
    assert (kept.history, kept.rerun, new.history) == (True, True, False)
    assert lines(0, 100).startswith(kept.data)
    assert len(kept.data) > len(lines(0, 95))


def test_a_rewrite_that_changes_only_the_head(log, tail):
    log.write_bytes(b"X" + lines(0, 200)[1:])
    assert tail.read().startswith(RESTART + b"X")


def test_a_new_file_with_the_old_inode(log, tail):
    log.unlink()
    log.write_bytes(lines(0, 400, "other"))
    reused = tail.follower.position._replace(inode=log.stat().st_ino)
    assert Tail(log, reused).read() == RESTART + lines(0, 400, "other")


def test_the_same_log_under_a_new_inode_goes_on(log, tail):
    synced = log.with_name(".synced")
    synced.write_bytes(lines(0, 210))
    synced.replace(log)
    assert tail.read() == lines(200, 210)


def test_a_deleted_log_is_finished_and_then_let_go(log):
    tail = Tail(log)
    tail.read()
    append(log, b"Killed\n")
    log.unlink()
    assert tail.read() == b"Killed\n"
    tail.now += 11
    assert tail.read() == b""
    assert tail.follower.trouble == GONE
    log.write_bytes(b"a new job\n")
    assert tail.read() == RESTART + b"a new job\n"
    assert tail.follower.trouble == ""


def test_a_pipe_in_place_of_the_log_does_not_block(log, tail):
    log.unlink()
    os.mkfifo(log)
    assert tail.read() == b""
    assert tail.follower.trouble == "Not a regular file"


def test_history_ends_at_a_chunk_boundary_and_lag_counts_down(log):
    log.write_bytes(b"x" * (CHUNK + 30))
    follower = Tail(log, Position(history=CHUNK + 10)).follower
    seen = [(len(c.data), c.history, follower.lag) for c in iter(follower.poll, None)]
    assert seen == [(CHUNK, True, 30), (10, True, 20), (20, False, 0)]
