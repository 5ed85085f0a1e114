"""A job for torchrun: `ranks.py MODE,...`. Rank 1 goes wrong in `load_batch`, and the others wait.

With `slow`, it slows down from step 150 until the file `go` is there. The other modes come after.
With `held`, it stays at step 5 until then.
"""

import ctypes
import datetime
import itertools
import os
import signal
import sys
import threading
import time

import torch
from torch import distributed

MODES = sys.argv[1].split(",")
FAULTS = {
    "raise": ({}.__getitem__, "input_ids"),
    "kill": (signal.raise_signal, signal.SIGKILL),
    "segv": (ctypes.string_at, 0),
}


def load_batch(step):
    while "held" in MODES and step == 5 and not os.path.exists("go"):
        time.sleep(0.05)
    if "slow" in MODES and not os.path.exists("go"):
        time.sleep(0.5 if step >= 150 and distributed.get_rank() == 1 else 0.02)
    elif step > 20 and distributed.get_rank() == 1:
        call, argument = FAULTS.get(MODES[-1], (threading.Event().wait, 600))  # hang or timeout
        call(argument)
    return torch.randn(64, 4)


distributed.init_process_group("gloo")
torch.manual_seed(0)
weights = torch.zeros(4, requires_grad=True)
patience = datetime.timedelta(seconds=3 if "timeout" in MODES else 600)
for step in itertools.count(1):
    loss = (load_batch(step) @ (weights - 1) + torch.randn(64) / 3).square().mean()
    loss.backward()
    if step == 10:  # By now, every rank has started.
        distributed.distributed_c10d._set_pg_timeout(patience)
    distributed.all_reduce(weights.grad)
    weights.data -= 0.01 * weights.grad
    weights.grad = None
    if distributed.get_rank() == 0:
        print(f"step {step}/1000 loss {loss.item():.4f}", flush=True)
