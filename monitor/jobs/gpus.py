"""The state of a job's GPUs, from NVML, and what of it is worth telling."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

import psutil

from monitor.core.formatting import counted, some

#: By NVML's field: what it means if it is not 0. Corrected errors are normal.
_FAULTS = {
    230: "needs a reset or a reboot, by the driver's word",
    4: "has had uncorrectable memory errors",
    145: "has bad memory that could not be remapped",
    144: "needs a reset to remap bad memory",
    31: "needs a reset to retire bad memory",
}
#: By a bit of the reasons for its clock's speed. The power cap is normal under load.
_THROTTLING = {0x40: "by heat", 0x80: "by its power brake", 0x20: "by heat", 0x08: "by hardware"}
#: By the error that any call gives.
_GONE = {15: "has fallen off the bus", 16: "needs a reset"}
#: Utilisation in percent: below the first it is idle, and above the second it is at work or spins.
_IDLE, _BUSY = 10, 50
_MOST_NAMED = 4


class GpuState(NamedTuple):
    number: int
    utilisation: int | None  #: None unless the job has a process on it.
    faults: list[str]


def read_gpus(pids: Set[int]) -> list[GpuState]:
    """Those that the processes use; if there are none, all that they could. It may hang."""
    import pynvml

    try:
        pynvml.nvmlInit()
        gpus = [_read(pynvml, number, pids) for number in range(pynvml.nvmlDeviceGetCount())]
    except pynvml.NVMLError:
        return []
    if any(gpu.utilisation is not None for gpu in gpus):
        gone = set(_GONE.values())  # Such a GPU lists no process.
        return [it for it in gpus if it.utilisation is not None or {*it.faults} & gone]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return [gpu for gpu in gpus if str(gpu.number) in visible] or gpus


def _read(nvml: Any, number: int, pids: Set[int]) -> GpuState:
    """A reading that a GPU does not support is unknown, and the others still count."""
    utilisation, faults = None, list[str]()

    @contextlib.contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except nvml.NVMLError as error:
            faults[:] = [_GONE[error.value]] if error.value in _GONE else faults

    with reading():
        gpu = nvml.nvmlDeviceGetHandleByIndex(number)
        with reading():
            users = {each.pid for each in nvml.nvmlDeviceGetComputeRunningProcesses(gpu)}
            # In a container, NVML gives the host's ids.
            if pids and (users & pids or not all(map(psutil.pid_exists, users))):
                utilisation = nvml.nvmlDeviceGetUtilizationRates(gpu).gpu
        with reading():
            fields = nvml.nvmlDeviceGetFieldValues(gpu, list(_FAULTS))
            faults += [_FAULTS[it.fieldId] for it in fields if it.value.uiVal and not it.nvmlReturn]
        with reading():
            reasons = nvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu)
            whys = [why for bit, why in _THROTTLING.items() if reasons & bit]
            faults += [f"is throttled {why}" for why in whys[:1]]
    return GpuState(number, utilisation, faults)


def describe_gpus(by_host: Mapping[str, Sequence[GpuState]]) -> list[str]:
    """Faults first, and then which are idle."""
    gpus = {f"GPU {it.number} on {host}": it for host, known in by_host.items() for it in known}
    lines = [f"{name} {' and '.join(gpu.faults)}" for name, gpu in gpus.items() if gpu.faults]
    if gpus and not lines:
        lines = [f"No fault or throttling is reported on {counted(len(gpus), 'GPU')}"]
    used = {name: gpu.utilisation for name, gpu in gpus.items() if gpu.utilisation is not None}
    idle = [name for name, percent in used.items() if percent < _IDLE]
    if idle and (busy := sum(percent > _BUSY for percent in used.values())):
        lines.append(f"Idle: {some(idle, _MOST_NAMED)}. Busy or spinning: {busy} of {len(used)}")
    elif used:
        span = " to ".join(map(str, sorted({min(used.values()), max(used.values())})))
        lines.append(f"The job's GPU utilisation is {span}%")
    return lines
