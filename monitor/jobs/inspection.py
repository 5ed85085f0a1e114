"""Looks at a live job's stacks and GPUs: on this machine, or through Slurm on all its nodes."""

import ctypes
import json
import os
import re
import sys
from collections.abc import Sequence

import psutil
from pydantic import TypeAdapter

from monitor.core.fallback import fallback
from monitor.core.formatting import counted, some
from monitor.core.grouping import grouped
from monitor.core.inspection import Inspection
from monitor.core.redaction import redact
from monitor.jobs.gpus import describe_gpus
from monitor.jobs.probe import MODULE, NodeState, ProbeRequest
from monitor.jobs.programs import run_program
from monitor.jobs.slurm import ask_from_inside
from monitor.jobs.stacks import group_stacks

_SECONDS, _MOST_LINES = 7.5, 5
_PROBE = (sys.executable, "-P", "-m", MODULE)
#: One task on each node, beside the job's own. srun cuts long lines, and labels each piece.
_SRUN = (
    *("srun", "--overlap", "--ntasks-per-node=1", "--label", "--job-name=runvitals", "--time=1"),
    *("--chdir=/", "--mpi=none", "--kill-on-bad-exit=0", "--wait=0", "--input=none"),
)
#: The job's own layout is not to apply to that step, and our secrets are not to reach it.
_NOT_PASSED = re.compile("SLURM_(?!CONF)|SRUN_|RUNVITALS_")


def inspect_job(request: ProbeRequest, slurm_id: str) -> Inspection:
    """Slurm is used for a job that has no process here, or has `srun`."""
    command: Sequence[str] = _PROBE
    is_spread = slurm_id and (not request.pids or any(map(_has_srun, request.pids)))
    if is_spread and (job := ask_from_inside(slurm_id)):
        command = [*_SRUN, f"--jobid={slurm_id}", f"--nodelist={job.nodes}", *_PROBE]
        request = request._replace(
            pids=[], variables=request.variables or {"SLURM_JOB_ID": slurm_id}
        )
    elif not (request.wants_stacks or _has_driver()):
        return Inspection()
    nodes, problems = _ask([*command, json.dumps(request)])
    unread = ((node.host, each) for node in nodes for each in node.processes if each.problem)
    for why, found in grouped(unread, lambda it: it[1].problem).items():
        names = [f"{host}:{each.pid} ({each.state})" for host, each in found]
        problems.append(f"No stack of {some(names, 2)}: {why}")
    gpus = [f"The GPU driver on {node.host} does not answer" for node in nodes if node.gpus is None]
    gpus += describe_gpus({node.host: node.gpus or () for node in nodes})
    return Inspection(
        stacks=tuple(group_stacks(nodes)),
        gpus=tuple(map(redact, gpus[:_MOST_LINES])),
        gpu_count=sum(it.utilisation is not None for node in nodes for it in node.gpus or ()),
        problems=tuple(map(redact, problems[:_MOST_LINES] * request.wants_stacks)),
    )


@fallback(False, psutil.Error)
def _has_srun(pid: int) -> bool:
    process = psutil.Process(pid)
    return any(each.name() == "srun" for each in (process, *process.children(recursive=True)))


@fallback(False)
def _has_driver() -> bool:
    return bool(ctypes.CDLL("libnvidia-ml.so.1"))


def _ask(command: Sequence[str]) -> tuple[list[NodeState], list[str]]:
    """The answers that come in time, and what is known of the others."""
    environment = {name: it for name, it in os.environ.items() if not _NOT_PASSED.match(name)}
    done = run_program(command, _SECONDS, environment)
    by_task = grouped(re.findall(rb"(?m)^( *\d+: )?(.+)", done.stdout), lambda line: line[0])
    texts = (b"".join(piece for _, piece in lines) for lines in by_task.values())
    nodes = list(filter(None, map(_node, texts)))
    if nodes and len(nodes) == nodes[0].nodes:
        return nodes, []
    why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    hosts = some(sorted(node.host for node in nodes), 8)
    which = (
        f" from {counted(nodes[0].nodes - len(nodes), 'node')} (all but {hosts})" if nodes else ""
    )
    return nodes, [f"No stacks{which}: {why}"]


@fallback(None, ValueError)
def _node(answer: bytes) -> NodeState:
    return TypeAdapter(NodeState).validate_python(json.loads(answer))
