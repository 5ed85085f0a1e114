"""Turns the state of a pipeline into JSON-ready data and back.

Only classes marked `@stateful` are rebuilt, and none of their code runs on loading, so a snapshot
is data and not a program. Settings, models and caches are not state: they are passed as `shared`
objects, saved as a name, and looked up again on loading. A snapshot therefore picks up the
settings that are current when it is loaded.
"""

import base64
import functools
import hashlib
from array import array
from collections import deque
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar, cast

from monitor.core.yaml_files import shipped_rules

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}
_READER_RULES = ("signals.yaml", "trainers.yaml", "messages.yaml")
_SCALARS = frozenset({type(None), bool, int, float, str})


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


def dump(root: object, shared: Mapping[str, object]) -> Any:
    """Data for `json.dumps`, which must allow NaN. Each list in it starts with a type tag."""
    names = {id(value): name for name, value in shared.items() if value is not None}
    seen: dict[int, int] = {}

    def each(values: Any) -> list[Any]:
        return [value if type(value) in _SCALARS else one(value) for value in values]

    def one(value: Any) -> Any:
        cls = type(value)
        if cls in _SCALARS:
            return value
        if id(value) in names:
            return ["shared", names[id(value)]]
        if cls in (list, tuple, set, frozenset):
            return [cls.__name__, each(value)]
        if cls is dict:
            return ["dict", each(value), each(value.values())]
        if cls is deque:
            return ["deque", each(value), value.maxlen]
        if cls in (bytes, bytearray):
            return [cls.__name__, base64.b64encode(value).decode()]
        if cls is array:
            return ["array", base64.b64encode(value).decode(), value.typecode]
        if cls not in _NAMES:
            raise TypeError(f"{cls.__qualname__} is neither @stateful nor shared")
        if isinstance(value, Enum):
            return [_NAMES[cls], value.value]
        if isinstance(value, tuple):
            return [_NAMES[cls], each(value)]
        if id(value) in seen:
            return ["again", seen[id(value)]]
        seen[id(value)] = len(seen)
        fields = {name: getattr(value, name) for name in _slots(cast(type, cls))}
        fields.update(getattr(value, "__dict__", ()))
        fields.update(dict.fromkeys(getattr(cls, "TRANSIENT", ())))
        return [_NAMES[cls], list(fields), each(fields.values())]

    return one(root)


def load(data: Any, shared: Mapping[str, object]) -> Any:
    """Rebuild what `dump` saved."""
    seen: list[object] = []
    containers = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}

    def each(values: list[Any]) -> list[Any]:
        return [one(value) if type(value) is list else value for value in values]

    def one(node: list[Any]) -> Any:
        tag, body = node[:2]
        if tag in containers:
            return containers[tag](each(body))
        match tag:
            case "shared":
                return shared[body]
            case "again":
                return seen[body]
            case "dict":
                return dict(zip(each(body), each(node[2]), strict=True))
            case "deque":
                return deque(each(body), node[2])
            case "bytes":
                return base64.b64decode(body)
            case "bytearray":
                return bytearray(base64.b64decode(body))
            case "array":
                return array(node[2], base64.b64decode(body))
        cls = _CLASSES[tag]
        if issubclass(cls, Enum):
            return cls(body)
        if issubclass(cls, tuple):
            return tuple.__new__(cls, each(body))
        instance: object = object.__new__(cls)
        seen.append(instance)
        for name, value in zip(body, each(node[2]), strict=True):
            object.__setattr__(instance, name, value)
        return instance

    try:
        return each([data])[0]
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise SnapshotError(f"{type(error).__name__}: {error}") from None
