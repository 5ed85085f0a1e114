"""The framing and the protobuf messages of TensorBoard's event files."""

import functools
import struct
from collections.abc import Iterator
from typing import Any

import google_crc32c

from monitor.parse.formats.protobuf import MessageType, Schema

HEADER_BYTES, FOOTER_BYTES = 12, 4
_HEADER = struct.Struct("<QI")
_PACKED = {1: "<f", 2: "<d", 3: "<i", 9: "<q", 19: "<e"}  # By a tensor's dtype.
_BFLOAT16, _FLOAT16 = 14, 19

_SCHEMA: Schema = {
    "Shape": [("dim", 2, "bytes", True)],
    "Tensor": [
        ("dtype", 1, "int32", False),
        ("shape", 2, "Shape", False),
        ("content", 4, "bytes", False),
        ("floats", 5, "float", True),
        ("doubles", 6, "double", True),
        ("ints", 7, "int32", True),
        ("longs", 10, "int64", True),
        ("halves", 13, "int32", True),
    ],
    "Value": [
        ("tag", 1, "bytes", False),
        ("simple", 2, "float", False),
        ("tensor", 8, "Tensor", False),
    ],
    "Summary": [("value", 1, "Value", True)],
    "Event": [
        ("time", 1, "double", False),
        ("step", 2, "int64", False),
        ("summary", 5, "Summary", False),
    ],
}
_EVENT = MessageType(_SCHEMA, "Event", damage="bad_checksum")


def checksum(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@functools.lru_cache(maxsize=256)  # A file has few different lengths.
def payload_length(header: bytes) -> int | None:
    """The length that a record's header gives, or None if it is no header."""
    if len(header) < HEADER_BYTES or header[4:8] != bytes(4):
        return None
    length, crc = _HEADER.unpack_from(header)
    return int(length) if checksum(header[:8]) == crc else None


def payloads(head: bytes) -> Iterator[bytes]:
    """Those of the whole records at the start of a file, unverified."""
    at = 0
    while (length := payload_length(head[at : at + HEADER_BYTES])) is not None:
        start, at = at + HEADER_BYTES, at + HEADER_BYTES + length + FOOTER_BYTES
        if at <= len(head):
            yield head[start : start + length]


def _scalar(tensor: Any) -> float | None:
    listed = [*tensor.floats, *tensor.doubles, *tensor.ints, *tensor.longs]
    if len(listed) == 1:
        return float(listed[0])
    content = tensor.content
    if len(tensor.halves) == 1 and tensor.dtype in (_BFLOAT16, _FLOAT16):
        content = struct.pack("<H", tensor.halves[0] & 0xFFFF)
    form = _PACKED.get(tensor.dtype)
    if tensor.dtype == _BFLOAT16:  # The upper half of a float32.
        form, content = "<f", bytes(2) + content
    if form and len(content) == struct.calcsize(form):
        return float(struct.unpack(form, content)[0])
    return None


def scalars(payload: bytes) -> list[tuple[str, int, float, float]]:
    """Tag, step, value and time of each scalar in an event. It is skipped if it is none."""
    event, found = _EVENT.parse(payload), []
    for value in event.summary.value:
        number = value.simple or (0.0 if value.HasField("simple") else _scalar(value.tensor))
        if number is not None:
            found.append((value.tag.decode(errors="replace"), event.step, number, event.time))
    return found
