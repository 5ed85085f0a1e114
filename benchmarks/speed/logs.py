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
    for label in sorted(data.glob("corpus*/*/label.json")):
        name = json.loads(label.read_text())["file"]
        logs.append(folder / label.parent.name / name)
        logs[-1].parent.mkdir(parents=True)
        logs[-1].write_bytes(gzip.decompress(label.with_name(f"{name}.gz").read_bytes()))
    return logs


def repeated(text: bytes, size: int) -> bytes:
    return (text * (size // len(text) + 1))[:size]
