"""A follower on a real file, with a clock that the test moves."""

import os
import time

from monitor.sources.follower import Follower
from monitor.sources.position import Position

RESTART = b"<restart>"


def lines(first, last, word="step"):
    return b"".join(f"{n} {word} loss {n * 7919 % 1000}\n".encode() for n in range(first, last))


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def age(path, seconds):
    moment = time.time() - seconds
    os.utime(path, (moment, moment))


class Tail:
    def __init__(self, path, position=None):
        self.now = 0.0
        self.follower = Follower(str(path), position or Position(), lambda: self.now)

    def read(self):
        """All that can be read now, with a mark wherever the content begins anew."""
        text = b""
        while chunk := self.follower.poll():
            text += RESTART * chunk.restart + chunk.data
        return text

    def restarted(self):
        """What is left after the daemon was killed: the position, and no open file."""
        path, position = self.follower.path, self.follower.position
        self.follower = None
        return Tail(path, position)
