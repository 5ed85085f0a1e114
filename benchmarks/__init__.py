"""Measurements of the product. Their made-up runs are kept out of the user's own history."""

import os
import tempfile

_STATE_HOME = tempfile.TemporaryDirectory(prefix="runvitals-benchmarks-")
os.environ["XDG_STATE_HOME"] = _STATE_HOME.name
