"""Lets `runvitals run` take this process's stack where Yama allows that only to its ancestors.

The permission is not inherited, so each of the job's Python processes must give it: this folder
is first on their PYTHONPATH. It runs in the job's own Python, of any version, and must never fail.
"""

import contextlib
import os
import sys

_PR_SET_PTRACER, _ANY = 0x59616D61, -1

with contextlib.suppress(Exception):
    import ctypes

    # It is given to a process and its descendants. What Slurm starts descends from none of ours.
    _tracer = _ANY if "SLURM_STEP_ID" in os.environ else int(os.environ["RUNVITALS_TRACER"])
    _prctl, _arguments = ctypes.CDLL(None).prctl, (_PR_SET_PTRACER, ctypes.c_long(_tracer), 0, 0, 0)
    _prctl(*_arguments)
    os.register_at_fork(after_in_child=lambda: _prctl(*_arguments))

# Python now imports the module of this name that it would have found without us.
sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
_ours = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    sys.modules[__name__] = _ours
    if error.name != __name__:
        raise
