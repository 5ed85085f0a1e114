"""The model file: a NumPy `.npz` archive of plain arrays, which holds no pickle.

Version 1 has `version`, `card` (JSON text on how it was trained) and the float32 arrays `weight0`,
`bias0`, `weight1`, ... of a ReLU network. Its last layer also sees the inputs.
"""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from monitor.core.output_file import replace_file
from monitor.errors import UserError
from monitor.forecast.features import INPUTS, OUTPUTS, Floats

VERSION = 1
SHIPPED = Path(__file__).with_name("shipped.npz")
_MOST_BYTES = 64 << 20

#: Each layer is a matrix of shape (in, out) and a bias.
Layers = tuple[tuple[Floats, Floats], ...]


@dataclass(frozen=True, eq=False)
class Weights:
    """A trained network, and the facts of its training."""

    layers: Layers
    card: dict[str, Any]

    @property
    def parameters(self) -> int:
        return sum(matrix.size + bias.size for matrix, bias in self.layers)


def save(weights: Weights, path: Path) -> None:
    """Write the file in one move, so that a daemon never reads half of it."""
    arrays: dict[str, Any] = {"version": VERSION, "card": json.dumps(weights.card)}
    for number, (matrix, bias) in enumerate(weights.layers):
        arrays[f"weight{number}"] = matrix.astype("<f4")
        arrays[f"bias{number}"] = bias.astype("<f4")
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    try:
        replace_file(path, archive.getvalue())
    except OSError as error:
        raise UserError(f"cannot write the model {path}: {error.strerror}") from None


def is_model(file: BinaryIO) -> bool:
    """Of any version. Other archives of arrays are not."""
    try:
        with zipfile.ZipFile(file) as archive:
            return {"version.npy", "card.npy", "weight0.npy"} <= set(archive.namelist())
    except zipfile.BadZipFile:
        return False


def load(path: Path) -> Weights:
    """Read and check a model file."""
    try:
        if path.stat() and not path.is_file():
            raise UserError(f"cannot read the model {path}: it is not a file")
        return _read(path)
    except UserError:
        raise
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise UserError(f"cannot read the model {path}: {error.strerror}") from None
    except Exception:  # zipfile, zlib and NumPy each have their own errors for a damaged file.
        raise UserError(f"the model {path} is damaged, or is not from `runvitals train`") from None


def _read(path: Path) -> Weights:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES or archive.testzip():
            raise ValueError("too large, or a checksum is wrong")
    with np.load(path, allow_pickle=False) as arrays:
        if (version := int(arrays["version"])) != VERSION:
            raise UserError(
                f"the model {path} has format version {version}, and this release reads "
                f"version {VERSION}: upgrade runvitals, or train the model again"
            )
        layers = tuple(
            (arrays[f"weight{number}"].astype(float), arrays[f"bias{number}"].astype(float))
            for number in range(sum(name.startswith("weight") for name in arrays))
        )
        card = dict(json.loads(str(arrays["card"])))
    widths = [len(bias) for _, bias in layers[:-1]]
    shapes = zip([INPUTS, *widths[:-1], widths[-1] + INPUTS], [*widths, OUTPUTS], strict=True)
    for (matrix, bias), shape in zip(layers, shapes, strict=True):
        if matrix.shape != shape or bias.shape != shape[1:]:
            raise ValueError("the layers do not fit together")
        if not (np.isfinite(matrix).all() and np.isfinite(bias).all()):
            raise ValueError("a weight is not finite")
    return Weights(layers, card)
