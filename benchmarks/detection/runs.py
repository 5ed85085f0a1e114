"""The labelled runs. Their labels are here; their logs belong to their authors, and are not."""

import gzip
import json
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]
LABELS = Path(__file__).parent / "labels"


class Labelled(NamedTuple):
    label: Json
    path: Path

    def read(self) -> bytes:
        return gzip.decompress(self.path.read_bytes())


def labels(name: str = "*") -> list[Json]:
    """The labels of one set, such as `corpus-2`, or of all."""
    files = sorted(LABELS.glob(f"{name}.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def place(root: Path, label: Json) -> Path:
    return root / label["id"] / f"{label['file']}.gz"


def load(roots: list[Path], prefix: str = "") -> list[Labelled]:
    """The runs whose logs are in these folders."""
    found = [
        Labelled(label, path)
        for root in roots
        for label in labels()
        if label["id"].startswith(prefix) and (path := place(root, label)).is_file()
    ]
    if not found:
        raise SystemExit(f"no labelled logs in {', '.join(map(str, roots))}")
    return found
