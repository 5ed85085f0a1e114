"""Made-up logs, whose verdicts are beyond doubt."""

import json
import random

#: The reward is lost from the first of these steps, and is back at the second.
ONSET, RECOVERY = 150, 220


def steps(first, last, seed=0):
    """JSON Lines with every released signal."""
    lines = []
    for step in range(first, last):
        noise = random.Random(seed * 10_000 + step).gauss
        values = {
            "loss": 2 - step / 1000,
            "reward": 0.1 if ONSET <= step < RECOVERY else 0.9,
            "kl": 0.02,
            "approx_kl": 0.004,
            "entropy": 1.5,
            "grad_norm": 0.8,
            "tokens_per_second": 450,
            "step_time": 2,
            "response_length": 300,
            "disk_free": 70,
        }
        noisy = {key: round(value * noise(1, 0.02), 5) for key, value in values.items()}
        lines.append(json.dumps({"step": step, "loss_scale": 4096} | noisy) + "\n")
    return "".join(lines)


def healthy(seed=0):
    return steps(1, ONSET, seed)


def collapse(seed=0):
    """It follows `healthy`."""
    return steps(ONSET, RECOVERY, seed)


def recovery(seed=0):
    """It follows `collapse`."""
    return steps(RECOVERY, RECOVERY + 200, seed)


def append(folder, run, text):
    path = folder / "logs" / run / "train.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)
    return path


def write_assorted(folder):
    """Runs that between them give a value to nearly every field of a report."""
    append(folder, "collapsed", healthy(1) + collapse(1))
    append(folder, "recovered", healthy(2) + collapse(2) + recovery(2))
    planned = [f"iteration {n}/ 500 | lm loss: {3 - n / 100:.2f} |\n" for n in range(1, 60)]
    saved = "Saving model checkpoint to out/checkpoint-59\n"
    broken = [f"iteration {n}/ 500 | lm loss: nan |\n" for n in range(60, 66)]
    fatal = "[rank0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"
    append(folder, "crashed", "".join([*planned, saved, *broken, fatal]))
    append(folder, "damaged", steps(1, 20, 3) + "x" * (2 << 20) + "\n" + steps(20, 40, 3))
    return {
        "collapsed/train": 219,
        "recovered/train": 419,
        "crashed/train": 65,
        "damaged/train": 39,
    }
