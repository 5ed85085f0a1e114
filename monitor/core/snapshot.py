"""Turns the state of a pipeline into JSON-ready data and back.

Only classes marked `@stateful` are rebuilt, and none of their code runs on loading, so a snapshot
is data and not a program. Settings, models and caches are not state: they are passed as `shared`
objects, saved as a name, and looked up again on loading. A snapshot therefore picks up the
settings that are current when it is loaded.
"""

import functools
import hashlib
import itertools
from array import array
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar, cast

from monitor.core.yaml_files import shipped_rules

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}
_READER_RULES = ("signals.yaml", "trainers.yaml", "messages.yaml")
_SCALARS = frozenset({type(None), bool, int, float, str})
#: How each built-in type is taken apart, and is put together again from those parts.
_BUILT_IN: dict[type, tuple[Callable[[Any], Iterable[Any]], Callable[..., Any]]] = {
    list: (tuple, lambda *items: list(items)),
    tuple: (tuple, lambda *items: items),
    set: (tuple, lambda *items: set(items)),
    frozenset: (tuple, lambda *items: frozenset(items)),
    dict: (lambda it: (*it, *it.values()), lambda *items: _paired(items)),
    deque: (lambda it: (it.maxlen, *it), lambda size, *items: deque(items, size)),
    bytes: (lambda it: [_text(it)], b64decode),
    bytearray: (lambda it: [_text(it)], lambda text: bytearray(b64decode(text))),
    array: (lambda it: (it.typecode, _text(it)), lambda code, text: array(code, b64decode(text))),
}
_BUILDERS = {cls.__name__: build for cls, (_, build) in _BUILT_IN.items()}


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


def _text(data: Any) -> str:
    return b64encode(data).decode()


def _paired(items: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(items[: len(items) // 2], items[len(items) // 2 :], strict=True))


def dump(root: object, shared: Mapping[str, object]) -> Any:
    """Data for `json.dumps`, which must allow NaN: the shapes of its objects, and then the root.

    A shape is a class and the names of its fields. A list starts with a type or a shape's index.
    """
    known: dict[int, list[Any]] = {id(value): ["shared", name] for name, value in shared.items()}
    shapes: dict[tuple[str, ...], int] = {}

    def node(tag: str | int, parts: Iterable[Any]) -> list[Any]:
        return [tag, *[part if type(part) in _SCALARS else one(part) for part in parts]]

    def one(value: Any) -> list[Any]:
        cls = type(value)
        if cls in _BUILT_IN:
            return node(cls.__name__, _BUILT_IN[cls][0](value))
        if id(value) in known:
            return known[id(value)]
        if cls not in _NAMES:
            raise TypeError(f"{cls.__qualname__} is neither @stateful nor shared")
        if isinstance(value, tuple | Enum):
            return node(_NAMES[cls], value if isinstance(value, tuple) else [value.value])
        known[id(value)] = ["again", next(numbers)]
        fields = {name: getattr(value, name) for name in _slots(cast(type, cls))}
        fields |= getattr(value, "__dict__", {}) | dict.fromkeys(getattr(cls, "TRANSIENT", ()))
        return node(shapes.setdefault((_NAMES[cls], *fields), len(shapes)), fields.values())

    numbers = itertools.count()
    tree = node("list", [root])
    return [list(shapes), tree]


def load(data: Any, shared: Mapping[str, object]) -> Any:
    """Rebuild what `dump` saved."""
    seen: list[object] = []
    builders = _BUILDERS.copy()
    builders.update(shared=shared.__getitem__, again=seen.__getitem__)

    def each(nodes: Sequence[Any]) -> list[Any]:
        return [one(*node) if type(node) is list else node for node in nodes]

    def one(tag: Any, *parts: Any) -> Any:
        if tag in builders:
            return builders[tag](*each(parts))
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
        shapes, tree = data
        return one(*tree)[0]
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise SnapshotError(f"{type(error).__name__}: {error}") from None
