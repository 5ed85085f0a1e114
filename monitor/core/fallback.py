"""For questions to the system, to which a failure is an answer too."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Default = TypeVar("_Default")


def fallback(
    default: _Default, *errors: type[Exception]
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result | _Default]]:
    """The function gives `default` if it raises `OSError` or one of the other `errors`."""
    caught: tuple[type[Exception], ...] = (OSError, *errors)

    def decorate(ask: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result | _Default]:
        @functools.wraps(ask)
        def asking(*values: _Arguments.args, **named: _Arguments.kwargs) -> _Result | _Default:
            try:
                return ask(*values, **named)
            except caught:
                return default

        return asking

    return decorate
