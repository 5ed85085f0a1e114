"""A mapping that notes which of its rows have yet to be saved."""

from typing import TypeVar

Key = TypeVar("Key")
Row = TypeVar("Row")


class Table(dict[Key, Row]):
    """Change it with `put` and `remove`. Another thread may `get` from it, or `copy` it."""

    def __init__(self) -> None:
        self.changed: set[Key] = set()

    def put(self, key: Key, row: Row) -> None:
        self[key] = row
        self.changed.add(key)

    def remove(self, *keys: Key) -> None:
        for key in keys:
            self.pop(key, None)
        self.changed.update(keys)
