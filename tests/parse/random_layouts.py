"""Prints known curves in a random layout, as a trainer that we have never seen might."""

import random
from typing import NamedTuple

KEYS = {
    "loss": ["loss", "train_loss", "Loss", "train/loss", "lm loss"],
    "reward": ["reward", "mean_reward", "train/reward"],
    "grad_norm": ["grad_norm", "gnorm", "gradient norm"],
    "entropy": ["entropy", "policy/entropy"],
}
PREFIXES = [
    "",
    "2026-03-04 05:{m:02}:{s:02},120 - INFO - ",
    "[05:{m:02}:{s:02}] ",
    "INFO:root: ",
    "(Trainer pid=4711) ",
    "I0304 05:{m:02}:{s:02}.123456 train.py:88] ",
]
STRAYS = [
    "[profiler] step 3 time 1.2s loss 0.0",
    "UserWarning: the loader has 2 workers",
    "Saving model checkpoint to out/checkpoint-7",
    "warm-up ends at step 5",
    "Map: 100%|██████████| 90/90 [00:01<00:00, 80.1 examples/s]",
]


class Log(NamedTuple):
    text: str
    values: dict
    attempts: int


class Layout:
    def __init__(self, chance):
        self.chance = pick = chance
        signals = ["loss", *pick.sample(list(KEYS)[1:], pick.randint(0, 3))]
        pick.shuffle(signals)
        self.keys = {signal: pick.choice(KEYS[signal]) for signal in signals}
        self.style = pick.choice(["text", "text", "text", "dict", "json"])
        self.joint = pick.choice([": ", "=", " ", ":", " = "])
        self.gap = pick.choice([" | ", ", ", " - ", "\t"] + [" "] * (self.joint != " "))
        self.prefix = "" if self.style == "json" else pick.choice(PREFIXES)
        self.counter = pick.choice(["step", "iter", "global_step", "Iteration"])
        self.stride = pick.choice([1, 1, 5, 100])
        self.per_epoch = pick.choice([0, 0, 12, 25]) * (self.counter != "global_step")
        self.ranks = pick.choice([1, 1, 1, 3, 20]) if self.style != "json" else 1
        self.bar = pick.random() < 0.25
        self.evaluation = pick.choice(["", "named", "same words"])
        self.lines = 0

    def entry(self, row, values, rank=0, before=""):
        """The `row`th logged step."""
        epoch, batch = divmod(row - 1, self.per_epoch or 10**9)
        pairs = [("epoch", epoch + 1)] * bool(self.per_epoch)
        pairs += [(self.counter, (batch + 1) * self.stride)]
        return self.line([*pairs, *((before + self.keys[s], v) for s, v in values.items())], rank)

    def line(self, pairs, rank=0):
        self.lines += 1
        minute, second = divmod(self.lines // self.ranks % 3600, 60)
        head = f"[rank{rank}]: " * (self.ranks > 1) + self.prefix.format(m=minute, s=second)
        if self.style == "text":
            return head + self.gap.join(f"{key}{self.joint}{value}" for key, value in pairs)
        text = repr(dict(pairs))
        return text.replace("'", '"') if self.style == "json" else head + text

    def evaluate(self, row):
        if self.evaluation == "named":
            yield self.entry(row, {"loss": 7.5}, before="val_")
        elif self.evaluation:
            epoch = [("epoch", (row - 1) // self.per_epoch + 1)] if self.per_epoch else []
            for batch in range(4):
                yield self.line([*epoch, (self.counter, batch), (self.keys["loss"], 7.5)])


def random_log(seed):
    chance = random.Random(seed)
    layout = Layout(chance)
    lines, values = [], {signal: [] for signal in layout.keys}
    attempts, first = chance.choice([1, 1, 2, 3]), 1
    for _ in range(attempts):
        last = first + chance.randint(30, 60)
        for row in range(first, last + 1):
            logged = {signal: round(chance.uniform(0.5, 3), 4) for signal in layout.keys}
            for signal, value in logged.items():
                values[signal].append(value)
            if layout.bar:
                step, total = row * layout.stride, 900 * layout.stride
                lines.append(f" 4%|▍   | {step}/{total} [00:10<02:00, {2 + row % 3}.50it/s]")
            lines.append(layout.entry(row, logged))
            for rank in range(1, layout.ranks):
                lines.append(layout.entry(row, dict.fromkeys(logged, 4.25 + rank), rank))
            if row % 10 == 9 and row < last and (row - 1) % (layout.per_epoch or 10**9) > 5:
                lines += layout.evaluate(row)
            if chance.random() < 0.05 and row < last:
                lines.append(chance.choice(STRAYS))
        # The next attempt starts over, or resumes from a checkpoint.
        first = chance.choice([1, max(last - chance.randint(6, 25), 1)])
    return Log("".join(line + "\n" for line in lines), values, attempts)
