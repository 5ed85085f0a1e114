"""The Python interface of `monitor`, under the project's own name."""

from importlib import import_module
from types import ModuleType

from monitor import __version__, scan
from runvitals import errors

__all__ = ["__version__", "errors", "scan"]


def __getattr__(name: str) -> ModuleType:
    if name == "forecast":  # Imported on first use, since it loads NumPy.
        return import_module("runvitals.forecast")
    raise AttributeError(f"module 'runvitals' has no attribute {name!r}")
