"""The labelled logs, which are read where they lie."""

import gzip
import json


def read_log(data, name):
    """The bytes of a labelled log, by its id. `data` holds `corpus/` and `cases/`."""
    (folder,) = data.glob(f"c*/{name}")
    label = json.loads((folder / "label.json").read_text())
    return gzip.decompress((folder / f"{label['file']}.gz").read_bytes())
