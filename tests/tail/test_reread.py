"""Reading a log's rotated copies again."""

import gzip
import os

import pytest

from monitor.tail.position import Position
from monitor.tail.reread import reread


@pytest.mark.parametrize("compress", [False, True])
def test_a_rotation_meanwhile_loses_no_copy(tmp_path, compress):
    def copy(number):
        return tmp_path / f"a.log.{number}"

    for number, text in ((3, "first\n"), (2, "second\n"), (1, "third\n")):
        copy(number).write_text(text)
        os.utime(copy(number), (100 - number,) * 2)
    chunks = reread(str(tmp_path / "a.log"), Position(mtime_ns=100 * 10**9), None, True)
    read = [next(chunks).data]
    for number in (3, 2, 1):
        copy(number).rename(copy(number + 1))
    copy(1).write_text("later\n")
    if compress:
        copy("2.gz").write_bytes(gzip.compress(copy(2).read_bytes()))
        os.utime(copy("2.gz"), (99, 99))
        copy(2).unlink()
    assert read + [chunk.data for chunk in chunks] == [b"first\n", b"second\n", b"third\n"]
