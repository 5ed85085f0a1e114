"""Looks at a job on one machine: `python -m monitor.jobs.probe REQUEST` prints a `NodeState`.

It is a program of its own, so that `srun` can start it on each node, and so that a process or a
driver that hangs can hold up nothing else. Both its request and its answer are JSON.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import sys
import sysconfig
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from statistics import mode
from typing import Any, NamedTuple

import psutil

from monitor.core.fallback import fallback
from monitor.jobs.gpus import GpuState, read_gpus
from monitor.jobs.processes import describe, is_gone, ptrace_scope, world
from monitor.jobs.programs import run_program

MODULE = "monitor.jobs.probe"
_SECONDS, _MOST_FRAMES = 5.0, 200
_SAMPLES, _SAMPLE_SECONDS = 5, 0.04
#: The first of these that is set is the rank. A launcher's outranks the scheduler's.
_RANKS = ("RANK", "LOCAL_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
_STATES = {"running": "computing", "disk-sleep": "stuck in I/O", "stopped": "paused"}
_CAPABILITY = "let runvitals have CAP_SYS_PTRACE and call process_vm_readv"
_BY_PTRACE_SCOPE = {
    1: "start the job with `runvitals run` and keep its PYTHONPATH, "
    f"or set `sysctl kernel.yama.ptrace_scope=0`, or {_CAPABILITY}",
    3: "the machine must start with a `kernel.yama.ptrace_scope` below 3",
}


class ProbeRequest(NamedTuple):
    """The job is these processes, the other ranks of their launch, and all that they started."""

    pids: list[int]
    variables: dict[str, str]  #: Any process that has one of these is the job's too.
    wants_stacks: bool


class ProcessStack(NamedTuple):
    """Of its main thread. No variable's value is ever read."""

    pid: int
    parent: int
    rank: int | None
    state: str
    frames: list[tuple[str, str, int]]  #: Function, path and line; innermost first.
    problem: str  #: Why there are none.


class NodeState(NamedTuple):
    host: str
    nodes: int  #: That were asked.
    processes: list[ProcessStack]
    gpus: list[GpuState] | None  #: None if the driver hangs.


def probe(request: ProbeRequest) -> NodeState:
    """What has not answered in time is given up."""
    deadline, members = time.monotonic() + _SECONDS, _members(request)
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 2)
    gpus = pool.submit(read_gpus, {process.pid for process in members})
    pythons = list(filter(_is_python, members)) if request.wants_stacks else []
    stacks = [pool.submit(_stack, process, deadline) for process in pythons]
    wait(list[Future[Any]]([gpus, *stacks]), deadline + 0.5 - time.monotonic())
    return NodeState(
        os.environ.get("SLURMD_NODENAME") or socket.gethostname(),
        int(os.environ.get("SLURM_STEP_NUM_NODES", 1)),
        [each.result() for each in stacks if each.done() and not each.exception()],
        gpus.result() if gpus.done() else None,
    )


def _members(request: ProbeRequest) -> list[psutil.Process]:
    """Oldest first, so that ranks come before their workers."""
    worlds, members = set(map(world, request.pids)) - {""}, dict[int, psutil.Process]()
    everyone = psutil.process_iter(["ppid", "create_time"])
    for process in sorted(everyone, key=lambda each: (each.info["create_time"] or 0, each.pid)):
        is_member = (
            process.pid in request.pids
            or process.info["ppid"] in members
            or (worlds and world(process.pid) in worlds)
            or (request.variables and _has(process, request.variables))
        )
        if is_member and process.pid != os.getpid():
            members[process.pid] = process
    return list(members.values())


@fallback(False, psutil.Error)
def _has(process: psutil.Process, variables: dict[str, str]) -> bool:
    """Another probe has the job's variables from srun, and a rank too, but is no part of it."""
    return variables.items() <= process.environ().items() and MODULE not in process.cmdline()


@fallback(False, psutil.Error)
def _is_python(process: psutil.Process) -> bool:
    """A process may have given itself any name, and another user's program cannot be seen."""
    known, path = describe(process.pid), process.as_dict(["exe"])["exe"]
    if not known or not known.may_be_job or is_gone(known):
        return False
    return "python" in os.path.basename(path or known.name)


def _stack(process: psutil.Process, deadline: float) -> ProcessStack:
    states = []
    for _ in range(_SAMPLES):
        states.append(_STATES.get(process.status(), "sleeping"))
        time.sleep(_SAMPLE_SECONDS)
    frames, problem = _dump(process, deadline)
    # Reading the environment takes the same lock as reading the stack.
    variables = frames and process.as_dict(["environ"])["environ"]
    ranks = (variables[name] for name in _RANKS if variables and name in variables)
    rank = next((int(each) for each in ranks if each.isdecimal()), None)
    return ProcessStack(process.pid, process.ppid(), rank, mode(states), frames, problem)


def _dump(process: psutil.Process, deadline: float) -> tuple[list[tuple[str, str, int]], str]:
    """The process is never paused, so a stack that is changing may take several tries."""
    program = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or "py-spy"
    command = [program, "dump", "--nonblocking", "--json", "--pid", str(process.pid)]
    for _ in range(3):
        done = run_program(command, deadline - time.monotonic())
        if threads := not done.returncode and json.loads(done.stdout):
            main = next((it for it in threads if it["os_thread_id"] == process.pid), threads[-1])
            frames = [(it["name"], it["filename"], it["line"]) for it in main["frames"]]
            return frames[:_MOST_FRAMES], ""
        said = done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("Error: ")
        if re.search("permission|not permitted", said, re.IGNORECASE) or _is_hidden(process):
            return [], f"it is not permitted. To permit it, {_permission(process)}"
    return [], f"py-spy failed: {said}"


def _is_hidden(process: psutil.Process) -> bool:
    """Raises `FileNotFoundError` if it has ended meanwhile, so that it is left out."""
    with contextlib.suppress(PermissionError):
        return not os.readlink(f"/proc/{process.pid}/exe")
    return True


def _permission(process: psutil.Process) -> str:
    if process.uids().real != os.getuid():
        return f"run runvitals as the user {process.username()}, or {_CAPABILITY}"
    return _BY_PTRACE_SCOPE.get(ptrace_scope(), _CAPABILITY)


if __name__ == "__main__":
    print(json.dumps(probe(ProbeRequest(*json.loads(sys.argv[1])))), flush=True)
    os._exit(0)  # A thread may hang.
