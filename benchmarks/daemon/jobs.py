"""Made-up jobs, each with a console log, a table, a TensorBoard file and a process."""

import os
import subprocess
from pathlib import Path

from monitor.simulate import training
from monitor.simulate.trainers import lines
from tests.parse.files import scalar

FILES = ("train.log", "metrics.csv", "tb/events.out.tfevents.1700000000.host.1.0")
#: What a trainer calls its loss, gradient norm and learning rate in a table and in TensorBoard.
_USUAL_KEYS = ("train/loss", "train/grad_norm", "train/learning_rate")
_KEYS = {
    "megatron": ("lm loss", "grad-norm", "learning-rate"),
    "verl": ("actor/pg_loss", "actor/grad_norm", "actor/lr"),
}
_RL = ("deepspeed-chat", "trl", "verl")

#: What one step adds to each of `FILES`.
Step = tuple[bytes, bytes, bytes]


def simulated(trainer: str, count: int, seed: int) -> list[Step]:
    """The first steps of a job that plans twice as many."""
    keys = _KEYS.get(trainer, _USUAL_KEYS)
    steps, header = [], ",".join(("step", *keys)) + "\n"
    for step in training.steps(2 * count, seed, None, range(0)):
        if step["number"] > count:
            break
        number = step["number"] - (trainer == "deepspeed-chat")
        values = (step["policy_loss" if trainer in _RL else "loss"], step["grad_norm"], 2e-5)
        console = "".join(f"{line}\n" for line in lines(trainer, step))
        row = header * (not steps) + ",".join(map(str, (number, *values))) + "\n"
        events = (scalar(k, number, v) for k, v in zip(keys, values, strict=True))
        steps.append((console.encode(), row.encode(), b"".join(events)))
    return steps


class Job:
    """Its process holds the files open and sleeps. We write for it, as 1,000 Pythons do not fit."""

    def __init__(self, folder: Path, steps: list[Step], program: Path) -> None:
        (folder / "tb").mkdir(parents=True)
        self.name, self.done, self._steps = f"{folder.name}/train", 0, steps
        self._flushed = 0
        self._paths = [str(folder / name) for name in FILES]
        console, *others = (os.open(path, os.O_WRONLY | os.O_CREAT) for path in self._paths)
        self._process = subprocess.Popen(
            [program, "1800"],
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            pass_fds=others,
        )
        for fd in (console, *others):  # Or this process would be seen to write every job's.
            os.close(fd)

    def write(self, count: int = 1, last_words: bytes = b"", flush: bool = True) -> None:
        """Unless it is to `flush`, the files other than the console get these steps later."""
        first, self.done = self.done, self.done + count
        if flush:
            for file in (1, 2):
                self._append(file, self._flushed)
            self._flushed = self.done
        self._append(0, first, last_words)

    def _append(self, file: int, first: int, more: bytes = b"") -> None:
        fd = os.open(self._paths[file], os.O_WRONLY | os.O_APPEND)
        os.write(fd, b"".join(step[file] for step in self._steps[first : self.done]) + more)
        os.close(fd)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
