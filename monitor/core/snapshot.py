"""Turns the state of a pipeline into bytes and back.

Only classes marked `@stateful` are rebuilt, and none of their code runs on loading, so a snapshot
is data and not a program. Settings, models and caches are not state: they are passed as `shared`
objects, saved as a name, and looked up again on loading. A snapshot therefore picks up the
settings that are current when it is loaded.

It is two zlib streams. The first has a line of JSON, and then the contents of the arrays and bytes
in it. The second has the arrays of floats, which are half of a run and would not get smaller.
"""

import functools
import hashlib
import io
import json
import zlib
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, cast

from monitor.core.yaml_files import shipped_rules

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}
_READER_RULES = ("signals.yaml", "trainers.yaml", "messages.yaml", "trials.yaml", "causes.yaml")
_SCALARS = frozenset({type(None), bool, int, float, str})
_BYTES = {"bytes": bytes, "bytearray": bytearray}
_COLLECTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": lambda items: dict(zip(items[::2], items[1::2], strict=True)),
    "deque": lambda items: deque(items[1:], items[0]),
}


class SnapshotError(Exception):
    """The data is damaged, or comes from other code or settings than ours."""


def stateful(cls: Class) -> Class:
    """Allow instances of a class, named tuple or enum in snapshots.

    Attributes that the class names in `TRANSIENT` come back as None.
    """
    name = f"{cls.__module__.removeprefix('monitor.')}.{cls.__qualname__}"
    _CLASSES[name], _NAMES[cls] = cls, name
    return cls


@functools.cache
def version() -> str:
    """A digest of the code and of the key rules, so that no release can forget to raise it."""
    package = Path(__file__).parents[1]
    files = [*sorted(package.rglob("*.py")), *map(shipped_rules, _READER_RULES)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


@functools.cache
def _slots(cls: type) -> tuple[str, ...]:
    return tuple(name for base in cls.__mro__ for name in vars(base).get("__slots__", ()))


def dump(root: object, shared: Mapping[str, object], level: int = 0) -> bytes:
    """`level` is zlib's. In the JSON, each list starts with a type or the index of a shape."""
    names = {id(value): name for name, value in shared.items()}
    seen: dict[int, int] = {}
    shapes: dict[tuple[str, ...], int] = {}  # A class, and the names of its fields.
    binary, floats = io.BytesIO(), io.BytesIO()

    def node(tag: str | int, parts: Iterable[Any]) -> list[Any]:
        return [tag, *[part if type(part) in _SCALARS else one(part) for part in parts]]

    def one(value: Any) -> list[Any]:
        cls = type(value)
        if cls in (list, tuple, set, frozenset):
            return node(cls.__name__, value)
        if cls is dict:
            return node("dict", chain.from_iterable(value.items()))
        if cls is deque:
            return node("deque", (value.maxlen, *value))
        if cls in (array, bytes, bytearray):
            kind = value.typecode if cls is array else cls.__name__
            return ["raw", kind, (floats if kind == "d" else binary).write(value)]
        if id(value) in seen:
            return ["again", seen[id(value)]]
        if id(value) in names:
            return ["shared", names[id(value)]]
        if cls not in _NAMES:
            raise TypeError(f"{cls.__qualname__} is neither @stateful nor shared")
        if isinstance(value, tuple | Enum):
            return node(_NAMES[cls], value if isinstance(value, tuple) else [value.value])
        seen[id(value)] = len(seen)
        fields = {name: getattr(value, name) for name in _slots(cast(type, cls))}
        fields |= getattr(value, "__dict__", {}) | dict.fromkeys(getattr(cls, "TRANSIENT", ()))
        return node(shapes.setdefault((_NAMES[cls], *fields), len(shapes)), fields.values())

    tree = node("list", [root])
    text = json.dumps([version(), list(shapes), tree], separators=(",", ":"), check_circular=False)
    head = zlib.compress(b"%b\n%b" % (text.encode(), binary.getvalue()), level)
    return head + zlib.compress(floats.getvalue(), 0)


def load(data: bytes, shared: Mapping[str, object]) -> Any:
    """Rebuild what `dump` saved. Raises `SnapshotError` if it is of no use."""
    seen: list[object] = []

    def each(nodes: Iterable[Any]) -> list[Any]:
        return [one(*node) if type(node) is list else node for node in nodes]

    def one(tag: Any, *parts: Any) -> Any:
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](each(parts))
        if tag == "raw":
            kind, size = parts
            raw = (floats if kind == "d" else binary).read(size)
            return _BYTES[kind](raw) if kind in _BYTES else array(kind, raw)
        if tag in ("again", "shared"):
            return (seen if tag == "again" else shared)[parts[0]]
        if isinstance(tag, str):
            cls: Any = _CLASSES[tag]
            return cls(*parts) if issubclass(cls, Enum) else tuple.__new__(cls, each(parts))
        class_name, *names = shapes[tag]
        instance: object = object.__new__(_CLASSES[class_name])
        seen.append(instance)
        for name, value in zip(names, each(parts), strict=True):
            object.__setattr__(instance, name, value)
        return instance

    try:
        streams = zlib.decompressobj()
        binary = io.BytesIO(streams.decompress(data))
        written_by, shapes, tree = json.loads(binary.readline())
        if written_by != version():
            raise SnapshotError("it was written by another version")
        floats = io.BytesIO(zlib.decompress(streams.unused_data))
        return one(*tree)[0]
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RecursionError,
        zlib.error,
    ) as error:
        raise SnapshotError(
            f"it is damaged, or of another version: {type(error).__name__}"
        ) from None
