"""`scipy.special`, imported in less time and memory."""

import importlib.util
import sys

import numpy

# SciPy touches every part of NumPy, and so would import these two, which it does not use.
for _name in ("numpy.f2py", "numpy.testing"):
    _spec = None if _name in sys.modules else importlib.util.find_spec(_name)
    if _spec and _spec.loader:
        _module = sys.modules[_name] = importlib.util.module_from_spec(_spec)
        importlib.util.LazyLoader(_spec.loader).exec_module(_module)
        setattr(numpy, _name.removeprefix("numpy."), _module)

from scipy import special  # noqa: E402

__all__ = ["special"]
