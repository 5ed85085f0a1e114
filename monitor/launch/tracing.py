"""What lets the watching process take the job's stacks under Yama's `ptrace_scope=1`.

That allows it only to an ancestor, which py-spy never is, or to whom a process has named.
"""

import os
from collections.abc import Mapping
from pathlib import Path


def traceable(environment: Mapping[str, str], tracer: int) -> dict[str, str]:
    """The variables with which each Python process names `tracer`."""
    folders = str(Path(__file__).with_name("traceable")), environment.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders)), "RUNVITALS_TRACER": str(tracer)}
