import os
import time

import pytest

from monitor.sources.pipe import PipeReader


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def received(reader, size):
    deadline = time.monotonic() + 20
    while reader.received < size:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return b"".join(chunk.data for chunk in iter(reader.poll, None))


def test_a_named_pipe_has_one_writer_after_another(fifo):
    reader = PipeReader(str(fifo))
    fifo.write_bytes(b"one\n")
    assert received(reader, 4) == b"one\n"
    time.sleep(0.2)
    fifo.write_bytes(b"two\n")
    assert (received(reader, 8), reader.ended) == (b"two\n", False)


@pytest.mark.parametrize("end", [b"\n", b"\r"], ids=["lines", "a bar"])
def test_in_a_hurry_a_backlog_is_passed_over_but_for_its_last_whole_lines(fifo, end):
    lines = [b"step %d loss 0.125" % step for step in range(50_000)]
    reader = PipeReader(str(fifo))
    reader.hurries = True
    given = received(reader, fifo.write_bytes(end.join(lines))).split(end)
    assert 1000 < len(given) < 10_000
    assert given == [b"", *lines[1 - len(given) :]]
