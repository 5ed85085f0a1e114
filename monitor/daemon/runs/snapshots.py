"""A pipeline as the bytes that are stored, and back."""

import json
import zlib

from monitor.core.model import RunIdentity
from monitor.core.snapshot import SnapshotError
from monitor.pipeline.pipeline import Pipeline, Profile


def pack(pipeline: Pipeline, profile: Profile) -> bytes:
    text = json.dumps(pipeline.snapshot(profile), separators=(",", ":"), check_circular=False)
    return zlib.compress(text.encode(), 1)


def unpack(blob: bytes, profile: Profile, identity: RunIdentity) -> Pipeline:
    """Raises `SnapshotError` if it is of no use."""
    try:
        data = json.loads(zlib.decompress(blob))
    except (zlib.error, ValueError, TypeError):
        raise SnapshotError("it is damaged") from None
    return Pipeline.restore(data, profile, identity)
