"""Groups a job's processes by their stacks, with the one that holds up the others first."""

import functools
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from statistics import mode
from typing import Any, NamedTuple

from monitor.core.formatting import some
from monitor.core.grouping import grouped
from monitor.core.inspection import StackGroup
from monitor.core.redaction import redact
from monitor.core.yaml_files import read_yaml, shipped_rules
from monitor.jobs.probe import NodeState, ProcessStack

_LIBRARY = re.compile(r"/(?:site|dist)-packages/")
_STANDARD = re.compile(r"^<frozen |/lib(?:64)?/python\d[\d.t]*/(?!(?:site|dist)-packages/)")
#: Where a process of `multiprocessing` begins. A forked one has its parent's frames beyond that.
_CHILD_BEGINS = re.compile(r"/multiprocess(?:ing)?/process\.py:.*_bootstrap$")
#: The likeliest to hold up the others first. One that waits on a GPU spins, as if it computed.
_STATES = ("paused", "stuck in I/O", "sleeping", "computing")
#: The same for what they wait for. Last of all come the workers that nothing waits for.
_WAITS = ("", "workers", "ranks")
_MOST_GROUPS, _MOST_FRAMES, _MOST_NAMED = 16, 40, 8


class _Frame(NamedTuple):
    function: str
    path: str
    line: int

    def __str__(self) -> str:
        return redact(f"{self.function} ({os.path.basename(self.path)}:{self.line})")

    def matches(self, pattern: str | re.Pattern[str]) -> bool:
        return bool(re.search(pattern, f"{self.path}:{self.function}"))

    @property
    def is_standard(self) -> bool:
        return self.matches(_STANDARD)

    @property
    def is_users(self) -> bool:
        return not (self.is_standard or self.matches(_LIBRARY))


class _Busy(NamedTuple):
    """A process that has work of its own."""

    host: str
    process: ProcessStack
    frames: tuple[_Frame, ...]
    doing: str  #: As in "is in load (train.py:9)".
    waits_for: str  #: `ranks`, `workers` or nothing.


@functools.cache
def _rules() -> dict[str, Any]:
    return read_yaml(shipped_rules("stacks.yaml"))


def group_stacks(nodes: Sequence[NodeState]) -> list[StackGroup]:
    """Those that wait come after those that do not, and small groups before large ones."""
    found = (_busy(node.host, process) for node in nodes for process in node.processes)
    busy = {(each.host, each.process.pid): each for each in found if each}
    # A worker has its parent's rank. Ranks that `mp.spawn` numbers have none, or all the same one.
    owners = {
        key: parent
        for key, each in busy.items()
        if (parent := busy.get((each.host, each.process.parent)))
        and parent.process.rank == each.process.rank
    }
    claims = Counter(each.process.rank for key, each in busy.items() if key not in owners)

    def likeness(each: _Busy) -> tuple[int, bool, tuple[_Frame, ...]]:
        owner = owners.get((each.host, each.process.pid))
        is_aside = owner and owner.waits_for != "workers"
        return len(_WAITS) if is_aside else _WAITS.index(each.waits_for), bool(owner), each.frames

    groups = [
        (tier, _group(members, is_worker, claims))
        for (tier, is_worker, _), members in grouped(busy.values(), likeness).items()
    ]
    groups.sort(key=lambda it: _order(*it))
    return [group for _, group in groups[:_MOST_GROUPS]]


def _order(tier: int, group: StackGroup) -> tuple[object, ...]:
    """A process that waits and has no rank is likely to be a script that started the others."""
    size = len(group.ranks or group.processes)
    return tier > 0 and not group.ranks, tier, size, _STATES.index(group.state), group.ranks


def _busy(host: str, process: ProcessStack) -> _Busy | None:
    every = map(_Frame._make, process.frames)
    frames = list(takewhile(lambda frame: not frame.matches(_CHILD_BEGINS), every))
    own = [frame for frame in frames if not frame.is_standard]
    inner = list(takewhile(lambda frame: frame.is_standard, frames))
    if not own or any(it.matches(idle) for it in (*inner, own[0]) for idle in _rules()["idle"]):
        return None
    # Of the standard library, only the call is kept: a loop in it would part like stacks.
    shown = (*inner[-1:], *own)
    called = list(takewhile(lambda frame: not frame.is_users, frames))
    user = next((frame for frame in own if frame.is_users), own[0])
    for row in _rules()["waits"]:
        if frame := next((each for each in called[::-1] if each.matches(row["frame"])), None):
            doing = f"waits {row['words'].format(redact(frame.function))}"
            doing += f" in {user}" * (row["for"] == "workers")
            return _Busy(host, process, shown, doing, row["for"])
    doing = f"is in {own[0]}" + f", under {user}" * (user is not own[0])
    return _Busy(host, process, shown, doing, "")


def _group(members: list[_Busy], is_worker: bool, claims: Counter[int | None]) -> StackGroup:
    first, numbers = members[0], {each.process.rank for each in members}
    ranks = sorted(rank for rank in numbers if rank is not None and claims[rank] == 1)
    count, doing = len(members), first.doing
    if ranks:
        who = _listed("rank", "ranks", ranks)
    elif claims.total() == 1:
        who = "the job"
    else:
        who = _listed("process", "processes", [each.process.pid for each in members])
    if is_worker and (ranks or claims.total() == 1):
        loads = any(frame.matches(_rules()["data_loader"]) for frame in first.frames)
        worker = "data loader " * loads + "worker"
        who = f"{count} {worker}s of {who}" if count > 1 else f"a {worker} of {who}"
    if count > 1:
        doing = re.sub("^waits", "wait", re.sub("^is", "are", doing))
    return StackGroup(
        ranks=tuple(ranks),
        frames=tuple(map(str, first.frames[:_MOST_FRAMES])),
        who=who,
        doing=doing,
        state=mode(each.process.state for each in members),
        processes=tuple(f"{each.host}:{each.process.pid}" for each in members),
    )


def _listed(one: str, several: str, numbers: Sequence[int]) -> str:
    *others, last = names = list(map(str, numbers))
    if len(names) > _MOST_NAMED:
        return f"{several} {some(names, _MOST_NAMED // 2)}"
    return f"{several} {', '.join(others)} and {last}" if others else f"{one} {last}"
