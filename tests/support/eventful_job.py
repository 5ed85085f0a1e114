"""A made-up job that fails, is run again and rolled back, and counts its own failures."""

import os
import random
import time
from collections import Counter, defaultdict

_DEATH = "[rank0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"
_HEADER = "step,loss\n"
#: Steps that a rerun has in common with the job before, and that it takes to get over a NaN.
_SAME_SEED, _RECOVERY = 25, 60


class EventfulJob:
    """It writes `train.log`, and if it is `joined`, the same values to `history.csv`."""

    def __init__(self, folder, joined, buffered=False):
        """A `buffered` table gets its rows with the log's next ones."""
        folder.mkdir(parents=True)
        self.log, self.table = folder / "train.log", folder / "history.csv" if joined else None
        self.failures = Counter()
        self.dead = False
        self._buffered, self._buffer = buffered, ""
        self._launch = 0
        self._losses = []
        self._lines = []  # Of the live log, each with the step that it follows or shows.
        self._rotations = 0
        self._rewrite()

    @property
    def step(self):
        return len(self._losses)

    @property
    def ends_on_nan(self):
        """Its silence would then be no stall."""
        return self._losses[-1] == "nan"

    @property
    def may_go_nan(self):
        """A NaN that keeps coming back is held to more, so there are two at most."""
        return not self.dead and self._losses.count("nan") < 6 and self._is_well(self.step)

    def train(self, count):
        steps = range(self.step + 1, self.step + count + 1)
        seeds = (f"{self.log.parent.name} {n} {self._launch * (n > _SAME_SEED)}" for n in steps)
        self._log([f"{2 + random.Random(seed).random() / 50:.4f}" for seed in seeds])
        self.dead = False

    def go_nan(self):
        self._log(["nan"] * 3)
        self.failures["nonfinite"] += 1

    def die(self):
        """If it is dead already, it is resubmitted first."""
        self._launch += 1
        self._say(f"Resuming from checkpoint-{self.step}\n" * self.dead + _DEATH)
        self.failures["crash"] += 1
        self.dead = True

    def flush(self):
        rows, self._buffer = self._buffer, ""
        _write(self.table, rows)

    def rerun(self):
        self._go_back(0)

    def checkpoints(self):
        """The steps that it can be rolled back to."""
        first = self._lines[0][0] if self._lines else self.step
        deaths = [step for step, line in self._lines if line.endswith(_DEATH)]
        return [
            step
            for step in range(first + _RECOVERY, self.step - _RECOVERY, 10)
            if self._is_well(step) and not any(0 <= step - at < _RECOVERY for at in deaths)
        ]

    def roll_back(self, step):
        self._go_back(step)

    def copy_over(self, share, meanwhile):
        """Write the log over itself, as `cp` does, with a pause at this share of it."""
        text = self.log.read_text()
        _write(self.log, text[: int(share * len(text))], "w")
        meanwhile()
        _write(self.log, text[int(share * len(text)) :])

    def rotate(self):
        self._rotations += 1
        self.log.rename(f"{self.log}.20270115-{self._rotations:06}")
        _write(self.log, "")
        self._lines = []

    def _is_well(self, step):
        return step >= _RECOVERY and "nan" not in self._losses[step - _RECOVERY : step]

    def _go_back(self, step):
        self._launch += 1
        self._losses = self._losses[:step]
        self._lines = [(at, line) for at, line in self._lines if at <= step and step]
        self._rewrite()
        self.train(_RECOVERY)

    def _rewrite(self):
        _write(self.log, "".join(line for _, line in self._lines), "w")
        if self.table:
            self._buffer = ""
            _write(self.table, _HEADER + _rows(1, self._losses), "w")

    def _log(self, losses):
        first = self.step + 1
        self._losses += losses
        lines = [(n, f"step {n} | loss {loss}\n") for n, loss in enumerate(losses, first)]
        self._lines += lines
        _write(self.log, "".join(line for _, line in lines))
        if self.table:
            rows = _rows(first, losses)
            _write(self.table, self._buffer if self._buffered else rows)
            self._buffer = rows

    def _say(self, text):
        self._lines.append((self.step, text))
        _write(self.log, text)


def _write(path, text, mode="a"):
    with path.open(mode) as file:
        file.write(text)
    os.utime(path, (time.time(),) * 2)  # A test may have moved the clock.


def _rows(first, losses):
    return "".join(f"{step},{loss}\n" for step, loss in enumerate(losses, first))


def kind_of(alert):
    """A job that is rolled back three times is in a loop, which is none of its own crashes."""
    is_loop = "keeps being restarted" in alert["annotations"]["summary"]
    return "loop" if is_loop else alert["labels"]["kind"]


def heard(hook, run):
    """By id: an alert's kind, and the last word on it."""
    alerts = (alert for alert in hook.alerts() if alert["labels"]["run"] == run)
    return {alert["fingerprint"]: (kind_of(alert), alert["status"]) for alert in alerts}


def disagreements(job, told, believed, uncounted=()):
    """`told` is as `heard` gives it, and `believed` has the ids of the daemon's open alerts."""
    ids = defaultdict(set)
    for id_, (kind, _) in told.items():
        ids[kind].add(id_)
    faults = [
        f"{job.failures[kind]} times {kind}, and {len(ids[kind])} alerts"
        for kind in (job.failures.keys() | ids.keys()) - {"stall", *uncounted}
        if job.failures[kind] != len(ids[kind])
    ]
    firing = {id_ for id_, (_, status) in told.items() if status == "firing"}
    if firing != set(believed):
        faults.append(f"the receiver has {firing} as firing, and the daemon {set(believed)}")
    return faults
