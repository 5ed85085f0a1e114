"""One rank of the demo's job that hangs. The demo runs a copy of this file, as `train.py`.

Each line on stdin is one step of the job, which rank 0 logs. It exits when stdin is closed.
"""

import itertools
import os
import sys


def load_batch(step: int) -> None:
    if os.environ["RANK"] == "1" and step == int(sys.argv[1]):
        sys.stdin.read()  # Like a read from a mount that has gone.


def all_reduce() -> str:
    return sys.stdin.readline()


def main() -> None:
    for step in itertools.count(1):
        load_batch(step)
        if not (line := all_reduce()):
            return
        if os.environ["RANK"] == "0":
            print(line, end="", flush=True)


if __name__ == "__main__":
    main()
