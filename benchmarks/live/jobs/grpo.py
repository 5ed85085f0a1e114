"""TRL GRPO, rewarded for using each of the first letters once.

Broken: half way, the learning rate rises 300-fold.
"""

import tiny_lm
import torch
from common import BROKEN, Throttle
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

STEPS = 160
WANTED = set("abcdefgh")


def distinct_letters(completions: list[str], **_: object) -> list[float]:
    return [len(WANTED.intersection(text.split())) / len(WANTED) for text in completions]


class Paced(TrainerCallback):
    throttle = Throttle(0.4)

    def on_step_end(self, *_: object, **__: object) -> None:
        self.throttle.wait()


tiny_lm.model().save_pretrained("start")
arguments = GRPOConfig(
    output_dir="out",
    max_steps=STEPS,
    learning_rate=3e-3,
    beta=0.02,
    per_device_train_batch_size=32,
    num_generations=8,
    max_completion_length=8,
    logging_steps=1,
    save_strategy="no",
    gradient_checkpointing=False,
    report_to="none",
    use_cpu=True,
    bf16=False,
)
trainer = GRPOTrainer(
    model="start",
    reward_funcs=distinct_letters,
    args=arguments,
    train_dataset=Dataset.from_dict({"prompt": [f"{word} z" for word in tiny_lm.WORDS[2:]] * 40}),
    processing_class=tiny_lm.tokenizer(),
    callbacks=[Paced()],
)
trainer.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(
    trainer.create_optimizer(), lambda step: 300 if BROKEN and step >= STEPS // 2 else 1
)
trainer.train()
