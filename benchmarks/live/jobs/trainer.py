"""A Hugging Face Trainer job. Broken: its steps take three times as long, and then it freezes."""

import random
import time

import tiny_lm
from common import BROKEN, Throttle
from transformers import Trainer, TrainerCallback, TrainerState, TrainingArguments

STEPS, SLOW_FROM, FREEZE_AT = 300, 120, 200


class Paced(TrainerCallback):
    throttle = Throttle(0.15)

    def on_step_end(self, args: object, state: TrainerState, *_: object, **__: object) -> None:
        if BROKEN and state.global_step == SLOW_FROM:
            self.throttle.seconds *= 3
        if BROKEN and state.global_step == FREEZE_AT:
            time.sleep(45)
            raise SystemExit
        self.throttle.wait()


def example(chance: random.Random) -> dict[str, list[int]]:
    """A walk through the alphabet, by one or two letters at a time."""
    ids = [chance.randrange(26)]
    for _ in range(15):
        ids.append((ids[-1] + chance.choice((1, 2))) % 26)
    tokens = [letter + 2 for letter in ids]
    return {"input_ids": tokens, "labels": tokens}


chance = random.Random(0)
arguments = TrainingArguments(
    output_dir="out",
    max_steps=STEPS,
    learning_rate=3e-3,
    logging_steps=2,
    eval_strategy="steps",
    eval_steps=50,
    save_steps=50,
    report_to="none",
    use_cpu=True,
)
Trainer(
    model=tiny_lm.model(),
    args=arguments,
    train_dataset=[example(chance) for _ in range(2000)],
    eval_dataset=[example(chance) for _ in range(200)],
    callbacks=[Paced()],
).train()
