"""Trying again what another program has disturbed."""

import time
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")
_PAUSE_SECONDS = 0.05


def patiently(
    call: Callable[[], _Result],
    passing: type[OSError] | tuple[type[OSError], ...] = BlockingIOError,
    retries: int = 30,
) -> _Result:
    """Only the last try raises an error that is `passing`."""
    for _ in range(retries):
        try:
            return call()
        except passing:
            time.sleep(_PAUSE_SECONDS)
    return call()
