"""The logs of one night, and a real daemon that watches them."""

import math
import random

from tests.serve.charts import log_text
from tests.support.daemon import Watch

SWEEP = "sweep/llama-3.1-8b-instruct_ultrachat_cosine_bf16_seed={}_warmup=500_packing/train"
OOM = """Traceback (most recent call last):
  File "/work/train.py", line 140, in <module>
    main()
  File "/work/model.py", line 88, in forward
    return self.attention(x)
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.
"""
#: No alert comes of how long the tests take.
RULES = """
version: 1
detectors: {crash: {wait_seconds: 0}, stall: {enabled: false}, blind: {enabled: false}}
"""
ERROR = 'Traceback (most recent call last):\n  File "cv.py", line 9, in fit\nKeyError: 7\n'
SCRIPT = 'step = 0\nloss = 0.0\nfor step in range(1000):\n    print(f"step {step} loss {loss}")\n'


def lines(steps, loss=lambda step: 2 + 9 / step):
    return "".join(f"step {step} loss {loss(step):.4f}\n" for step in steps)


def sibling(seed):
    """The third has the lowest loss, until that turns NaN."""
    noise = random.Random(seed)
    for step in range(1, 401):
        loss = 2 + seed / 200 + (1 + (seed == 3) / 5) * (math.exp(-step / 40) - 1)
        loss = math.nan if seed == 3 and step > 200 else round(loss + noise.gauss(0, 0.01), 4)
        yield {"step": step, "loss": loss, "mfu": 0.3 + seed / 100, "grad_norm": 1 + step % 3}


def rl(step):
    noise = math.sin(step * step) / 50
    parts = {"format": 0.9 + noise, "accuracy": 0.5 + noise if step < 80 else 0.0}
    keys = {f"rewards/{name}_reward/mean": round(value, 4) for name, value in parts.items()}
    return {"step": step, "reward": round(sum(parts.values()), 4), "kl": 0.02} | keys


def fold(number):
    """The second dies, and the job goes on."""
    heading = f"Fold {number}/3: lr=0.{number}\n"
    return heading + lines(range(1, 41), lambda step: number + 9 / step) + ERROR * (number == 2)


def jumping(step):
    """It is so noisy that the alert comes over 1,000 steps after the jump."""
    level = 2 + 4 * math.exp(-step / 3000) + 0.7 * (step > 20_000)
    return abs(random.Random(step).gauss(level, 0.5))


def logs():
    wide = {f"layer_{number}/act": 1.5 for number in range(598)}
    return {
        "br[1].log": lines(range(1, 45), lambda step: 3 - step / 99 if step < 40 else math.nan),
        "oom.log": lines(range(1, 60)) + OOM,
        "fine.log": lines(range(1, 60)),
        "jump.log": lines(range(1, 30_001), jumping),
        "train.py": SCRIPT,
        "notes.md": "Last night's run began so:\n\n" + lines(range(1, 4)),
        "exp7/metrics.jsonl": log_text({"step": n, "loss": 9 / n} | wide for n in range(1, 9)),
        "folds.log": "".join(map(fold, range(1, 4))),
        "grpo.jsonl": log_text(map(rl, range(1, 161))),
        **{f"{SWEEP.format(seed)}.jsonl": log_text(sibling(seed)) for seed in range(1, 5)},
    }


def watch(command, folder):
    """An earlier daemon has seen `gone.log` crash, and that log has since been deleted."""
    for name, text in (logs() | {"gone.log": lines(range(1, 900)) + OOM}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "rules.yaml").write_text(RULES)
    env = {"RUNVITALS_RULES": "rules.yaml", "XDG_STATE_HOME": str(folder / ".home"), "TZ": "UTC"}
    with Watch(command, folder, "gone.log", env=env).start() as earlier:
        earlier.wait(lambda: "FIRING" in earlier.output)
        earlier.stop()
    (folder / "gone.log").unlink()
    paths = [name for name in logs() if not name.startswith("sweep/")]
    return Watch(command, folder, *paths, "sweep", env=env, interval=0.5)
