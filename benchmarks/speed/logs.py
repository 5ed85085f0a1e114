"""The logs that speed is measured on."""

import gzip
import json
from pathlib import Path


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
