"""What the training jobs share. Each is run as `python JOB.py [--broken]` and logs as usual."""

import sys
import time

import torch

BROKEN = "--broken" in sys.argv

torch.set_num_threads(1)
torch.manual_seed(0)


class Throttle:
    """Holds each step to a fixed length, as a GPU would.

    Without it, any other work on the machine is a true slowdown of a job meant to be healthy.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._last = time.monotonic()

    def wait(self) -> None:
        time.sleep(max(self._last + self.seconds - time.monotonic(), 0))
        self._last = time.monotonic()
