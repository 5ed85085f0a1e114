"""What an NFS client may show, made with local files and with errors from the system calls."""

import errno
import os

import pytest

from monitor.sources.follower import NUL_WAIT_SECONDS, SIZE_WAIT_SECONDS
from tests.support.tailing import RESTART, Tail, age, append, lines


def fill(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize(
    ("call", "code"), [("pread", errno.ESTALE), ("open", errno.ESTALE), ("open", errno.EACCES)]
)
def test_an_error_is_named_and_loses_nothing(log, tail, monkeypatch, call, code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    append(log, lines(200, 210))
    with monkeypatch.context() as patch:
        patch.setattr(os, call, fail)
        during = tail.read()
    assert tail.follower.trouble == os.strerror(code)
    assert during + tail.read() == lines(200, 210)
    assert tail.follower.trouble == ""


def test_a_stale_size_is_not_truncation(log, tail):
    log.write_bytes(lines(0, 100))
    age(log, 30)
    assert tail.read() == b""
    tail.now += 60
    assert tail.read() == b""
    append(log, lines(100, 210))
    assert tail.read() == lines(200, 210)


def test_a_file_that_stays_shorter_is_read_again(log, tail):
    log.write_bytes(lines(0, 100))
    age(log, 30)
    assert tail.read() == b""
    tail.now += SIZE_WAIT_SECONDS
    assert tail.read() == RESTART + lines(0, 100)


def test_nuls_that_turn_into_data(log, tail):
    late = lines(210, 220)
    append(log, lines(200, 210) + bytes(len(late)) + lines(220, 230))
    assert tail.read() == lines(200, 210)
    fill(log, len(lines(0, 210)), late)
    assert tail.read() == lines(210, 230)


def test_nuls_at_the_start_of_a_new_file(log):
    log.write_bytes(bytes(len(lines(0, 10))) + lines(10, 20))
    tail = Tail(log)
    assert tail.read() == b""
    fill(log, 0, lines(0, 10))
    assert tail.read() == lines(0, 20)


def test_nuls_in_place_of_what_was_read(log, tail):
    fill(log, log.stat().st_size - 50, bytes(50))
    assert tail.read() == b""
    fill(log, 0, lines(0, 210))
    assert tail.read() == lines(200, 210)


def test_nuls_that_stay_are_waited_for_once(log, tail):
    append(log, b"\0\0\0a\n\0\0\0b\n")
    assert tail.read() == b""
    tail.now += NUL_WAIT_SECONDS
    assert tail.read() == b"\0\0\0a\n\0\0\0b\n"


@pytest.mark.parametrize("data", [b"\x18" + bytes(7) + b"\x1a\rbrain", "loss 1".encode("utf-16")])
def test_binary_formats_are_not_waited_for(log, data):
    log.write_bytes(data + bytes(40))
    assert Tail(log).read() == data + bytes(40)
