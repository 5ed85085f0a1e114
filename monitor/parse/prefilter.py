"""Finds which of many patterns are worth trying on a line, in one pass over it."""

from collections.abc import Iterable
from typing import Generic, TypeVar

import re2

Item = TypeVar("Item")


class Prefilter(Generic[Item]):
    """Each item has an RE2 expression, which is looked for in the line's bytes in lower case."""

    def __init__(self, items: Iterable[tuple[str, Item]]) -> None:
        options = re2.Options()
        options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 4 << 20
        self._set = re2.Set.SearchSet(options)
        self._items: list[Item] = []
        for expression, item in items:
            self._set.Add(expression.encode())
            self._items.append(item)
        self._set.Compile()

    def find(self, text: str) -> list[Item]:
        """The items whose expressions match, in their order."""
        found = self._set.Match(text.encode().lower())
        return [self._items[at] for at in sorted(found)] if found else []
