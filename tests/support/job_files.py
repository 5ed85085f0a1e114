"""The files of a made-up job, each kind with the same curve for the same `seed`."""

import json
import random

from tests.parse.files import scalar
from tests.support.trackers import history, run_record, wandb_file


def curve(seed=0, first=1, last=40, nan_from=None):
    noise = random.Random(seed)
    losses = {step: 2 + noise.random() / 4 for step in range(1, last + 1)}
    broken = dict.fromkeys(range(nan_from or last + 1, last + 1), float("nan"))
    return [(step, loss) for step, loss in (losses | broken).items() if step >= first]


def content(name, **options):
    """What a file of this name would hold."""
    points = curve(**options)
    if "tfevents" in name:
        return b"".join(scalar("train/loss", *point) for point in points)
    if name.endswith(".wandb"):
        id_ = name.rpartition("-")[2].removesuffix(".wandb")
        rows = (history({"train/global_step": step, "train/loss": loss}) for step, loss in points)
        return wandb_file(run_record(f"sea-{id_}", id_), *rows)
    if name.endswith("trainer_state.json"):
        rows = [{"step": step, "loss": loss} for step, loss in points]
        state = {"global_step": points[-1][0], "log_history": rows, "max_steps": 1000}
        return json.dumps(state, indent=2).encode()
    if name.endswith(".csv"):
        return b"step,loss\n" + "".join(f"{step},{loss}\n" for step, loss in points).encode()
    return "".join(f"step {step} | loss {loss:.4f}\n" for step, loss in points).encode()


def wandb(id_):
    return f"wandb/run-20270101_120000-{id_}/run-{id_}.wandb"
