"""A Hugging Face Trainer on its default settings: it logs a loss only every 500 steps."""

import random

import tiny_lm
from common import Throttle
from transformers import Trainer, TrainerCallback, TrainingArguments


class Paced(TrainerCallback):
    throttle = Throttle(0.05)

    def on_step_end(self, *_: object, **__: object) -> None:
        self.throttle.wait()


starts = random.Random(0).choices(range(26), k=1600)
rows = [[(start + at) % 26 + 2 for at in range(8)] for start in starts]
Trainer(
    model=tiny_lm.model(),
    args=TrainingArguments(output_dir="out"),
    train_dataset=[{"input_ids": row, "labels": row} for row in rows],
    callbacks=[Paced()],
).train()
