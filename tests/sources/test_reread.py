"""Reading a log's rotated copies again, while it is rotated further."""

import gzip
import os

import pytest

from monitor.sources import rotated
from monitor.sources.chunk import CHUNK
from monitor.sources.follower import COPY_WAIT_SECONDS
from tests.support.tailing import RESTART, Tail, age, lines

PARTS = [lines(first, first + 50) for first in (0, 50, 100)]
LIVE = lines(150, 20_000)


class RotatedLog:
    """It has three copies, and has been read to its end."""

    def __init__(self, folder):
        self.path = folder / "a.log"
        for number, text in zip((3, 2, 1, 0), (*PARTS, LIVE), strict=True):
            self.copy(number).write_bytes(text)
            age(self.copy(number), 1000 + 10 * number)
        self.tail = Tail(self.path)
        assert self.tail.read() == LIVE
        assert len(LIVE) > 2 * CHUNK
        self.tail.follower.rewind(history=True)

    def copy(self, number):
        return self.path.with_name(f"a.log.{number}") if number else self.path

    def begin(self, chunks):
        return b"".join(self.tail.follower.poll().data for _ in range(chunks))

    def copy_and_truncate(self):
        for number in (3, 2, 1):
            self.copy(number).rename(self.copy(number + 1))
        self.copy(1).write_bytes(self.path.read_bytes())
        self.path.write_bytes(b"")

    def compress(self, number):
        plain, packed = self.copy(number), self.copy(f"{number}.gz")
        packed.write_bytes(gzip.compress(plain.read_bytes(), 1))
        os.utime(packed, ns=(plain.stat().st_mtime_ns,) * 2)
        plain.unlink()


@pytest.fixture
def log(tmp_path):
    return RotatedLog(tmp_path)


@pytest.mark.parametrize("chunks", [1, 3, 4])
@pytest.mark.parametrize("compress", [None, 1, 2])
def test_a_rotation_meanwhile_loses_nothing(log, chunks, compress):
    read = log.begin(chunks)
    log.copy_and_truncate()
    if compress:
        log.compress(compress)
    log.path.write_bytes(lines(20_000, 40_000))
    assert read + log.tail.read() == b"".join(PARTS) + LIVE
    assert log.tail.read() == lines(20_000, 40_000)


def test_a_copy_over_the_log_meanwhile_is_waited_for(log):
    read = log.begin(4)
    log.path.write_bytes(LIVE[:1000])
    assert log.tail.read() == b""
    log.path.write_bytes(LIVE)
    assert read + log.tail.read() == b"".join(PARTS) + LIVE


@pytest.mark.parametrize("in_place", [True, False])
def test_a_rerun_is_waited_for_once_and_not_for_each_copy(log, in_place):
    if not in_place:
        log.path.rename(log.path.parent.with_suffix(".moved"))
        log.tail = log.tail.restarted()
        log.tail.follower.rewind(history=True)
    log.path.write_bytes(LIVE[:1000])
    assert log.tail.read() == b""
    log.tail.now += COPY_WAIT_SECONDS
    assert log.tail.read() == b"".join(PARTS)
    assert log.tail.read() == RESTART + LIVE[:1000]


def test_a_rotation_between_listing_and_looking_hides_no_copy(log, monkeypatch):
    def stat(path, real=os.stat, **options):
        if "a.log." in str(path):
            monkeypatch.undo()
            log.copy_and_truncate()
        return real(path, **options)

    monkeypatch.setattr(os, "stat", stat)
    assert log.tail.read() == b"".join(PARTS) + LIVE
    assert log.copy(4).exists()


def test_a_copy_that_is_deleted_meanwhile_costs_no_other(log):
    read = log.begin(1)
    log.copy(2).unlink()
    assert read + log.tail.read() == PARTS[0] + PARTS[2] + LIVE


def test_a_damaged_copy_costs_no_other(log):
    log.copy(2).write_bytes(lines(50, 5000))
    age(log.copy(2), 1020)
    log.compress(2)
    packed = log.copy("2.gz")
    packed.write_bytes(packed.read_bytes()[:-4000])
    age(packed, 1020)
    assert log.tail.read() == PARTS[0] + PARTS[2] + LIVE


def test_following_finds_a_copy_that_is_renamed_as_it_is_opened(log, monkeypatch):
    def opened(*arguments):
        monkeypatch.undo()
        log.copy(1).rename(log.copy(9))
        return rotated.FileHandle(*arguments)

    log.tail.read()
    with log.path.open("ab") as file:
        file.write(b"the last line\n")
    log.copy_and_truncate()
    tail = log.tail.restarted()
    monkeypatch.setattr(rotated, "FileHandle", opened)
    assert tail.follower.poll().data == b"the last line\n"
