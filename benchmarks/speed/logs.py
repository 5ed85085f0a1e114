"""The logs that speed is measured on."""

import gzip
import json
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path

from tests.support.corpus import read_log


def corpus(data: Path, folder: Path) -> list[Path]:
    """Unpacks each labelled log into a folder of its own."""
    logs = []
    for label in sorted(data.glob("corpus/*/label.json")):
        name = json.loads(label.read_text())["file"]
        logs.append(folder / label.parent.name / name)
        logs[-1].parent.mkdir(parents=True)
        logs[-1].write_bytes(gzip.decompress(label.with_name(f"{name}.gz").read_bytes()))
    return logs


def repeated(text: bytes, size: int) -> bytes:
    return (text * (size // len(text) + 1))[:size]


def prose(data: Path, lines: int) -> Iterator[str]:
    """One line in a hundred is a step. Each other is a new stretch of real sampled completions."""
    text = read_log(data, "tinker-rl-1").decode(errors="replace")
    completions = re.findall(r"\x1b\[31m([^\x1b\n]*)", text)  # They are printed in red.
    words = " ".join(completions).split()
    chance = random.Random(0)
    for line in range(lines):
        if line % 100:
            start = chance.randrange(len(words))
            yield " ".join(words[start : start + chance.randint(4, 40)]) + "\n"
        else:
            yield f"step {line // 100} | loss {2 + chance.random() / 4:.4f}\n"


def changing_keys(lines: int) -> Iterator[str]:
    """Each step has a loss, and three keys that no other step has."""
    chance = random.Random(0)
    for step in range(lines):
        names = ("".join(chance.choices(string.ascii_lowercase, k=8)) for _ in range(3))
        others = "".join(f" | task/{name} {chance.random():.3f}" for name in names)
        yield f"step {step} | loss {2 + chance.random() / 4:.4f}{others}\n"
