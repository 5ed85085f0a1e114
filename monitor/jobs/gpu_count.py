"""How many GPUs a job has, by the word of Slurm or of its launcher."""

import re
from collections.abc import Mapping, Sequence

_PER_NODE = re.compile(r" --(?:nproc[-_]per[-_]node|num[-_]gpus)[ =](\d{1,5}) ")
_NODES = re.compile(r" --(?:nnodes|num[-_]nodes)[ =](?:\d+:)?(\d{1,5}) ")
_IN_ALL = re.compile(r" --num[-_]processes[ =](\d{1,6}) ")


def count_gpus(command: Sequence[str], variables: Mapping[str, str]) -> int | None:
    """None if neither tells. One process is taken to have one GPU."""
    line, on_node = f" {' '.join(command)} ", variables.get("SLURM_GPUS_ON_NODE", "")
    if on_node.isdecimal() and (nodes := variables.get("SLURM_JOB_NUM_NODES", "1")).isdecimal():
        return int(on_node) * int(nodes)
    if per_node := _PER_NODE.search(line):
        return int(per_node[1]) * (int(found[1]) if (found := _NODES.search(line)) else 1)
    in_all = found[1] if (found := _IN_ALL.search(line)) else variables.get("WORLD_SIZE", "")
    return int(in_all) if in_all.isdecimal() else None
