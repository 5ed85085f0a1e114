"""Which parts are one job: by their names, their folder or their writer, unless they conflict.

It is a pure function of the evidence. Where that is missing, parts stay apart.
"""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from monitor.sources.joining.curves import LoggedValues
from monitor.sources.joining.parts import Part, PartKind, holds_logs, is_plain

_Item = TypeVar("_Item")
_SPLITS = ("test", "testing", "eval", "evaluation", "val", "valid", "validation")


class Launch(NamedTuple):
    """The processes of one start of a job, which were seen to write a file."""

    id: Hashable
    started: float
    last_seen: float

    def is_rival(self, other: "Launch") -> bool:
        """Whether they are two, and lived at once. One that follows another may resume it."""
        at_once = max(self.started, other.started) < min(self.last_seen, other.last_seen)
        return at_once and self.id != other.id


@dataclass(frozen=True)
class JoinEvidence:
    """All but `curve` are by the name of a part."""

    curve: Callable[[Part], LoggedValues]
    writers: Mapping[str, Launch] = field(default_factory=dict)
    consoles: Collection[str] = ()  #: Seen to be the output or errors of a process.


@dataclass(eq=False)
class _Job:
    """Parts that are known to be one job. The first is the one that it is judged by."""

    parts: list[Part]
    is_log: bool = False  #: The first may be a console log.

    @property
    def first(self) -> Part:
        return self.parts[0]

    def take(self, others: Iterable["_Job"]) -> None:
        """The others are left empty."""
        for other in others:
            if other is not self:
                self.parts += other.parts
                other.parts = []


def join(parts: Iterable[Part], evidence: JoinEvidence) -> list[list[Part]]:
    """The parts of each job, first the one that it is named after."""
    rule = _Rule(evidence)
    jobs = rule.by_name(sorted(parts, key=rule.precedence))
    rule.by_folder(jobs)
    rule.by_writer(_left(jobs))
    return [sorted(job.parts, key=rule.precedence) for job in _left(jobs)]


class _Rule:
    def __init__(self, evidence: JoinEvidence) -> None:
        self._curve, self._writers = evidence.curve, evidence.writers
        self._consoles = evidence.consoles

    def precedence(self, part: Part) -> tuple[object, ...]:
        errors_last = part.precedence[:2]
        return errors_last, part.name not in self._consoles, part.precedence

    def by_name(self, parts: list[Part]) -> list[_Job]:
        """Output with errors, and rank with rank."""
        jobs, others = [], [part for part in parts if part.rank is None]
        for ranks in _grouped((p for p in parts if p.rank is not None), lambda p: p.launch):
            if self._are_one_launch(ranks):
                jobs.append(_Job(ranks))
            else:
                others += ranks
        for streams in _grouped(others, lambda p: p.streams if p.kind is PartKind.LOG else p.name):
            jobs.append(_Job(streams, streams[0].kind is PartKind.LOG))
        return jobs

    def by_folder(self, jobs: list[_Job]) -> None:
        """From the deepest up, so that a file goes to the nearest console log above it."""
        levels: dict[int, dict[str, list[_Job]]] = defaultdict(lambda: defaultdict(list))
        for job in jobs:
            levels[job.first.folder.count("/")][job.first.folder].append(job)
        for depth in range(max(levels, default=0), 0, -1):
            for folder, here in levels[depth].items():
                is_watched = len(folder) >= len(here[0].first.root) if here else False
                rest = self._in_folder(folder, here) if is_watched and len(here) > 1 else here
                levels[depth - 1][os.path.dirname(folder)] += rest

    def by_writer(self, jobs: list[_Job]) -> None:
        """What one launch has open is one job, unless it is a sweep or a collector of logs."""
        writers = self._writers
        held = [(job, part) for job in jobs for part in job.parts if part.name in writers]
        for files in _grouped(held, lambda each: writers[each[1].name].id):
            together = _left(dict.fromkeys(job for job, _ in files))
            if len(together) < 2 or self._trials(together, None):
                continue
            logs = [job for job in together if job.is_log]
            seen = sum(any(part.name in self._consoles for part in job.parts) for job in logs)
            agree = (self._agree(a.first, b.first) for a, b in itertools.combinations(logs, 2))
            if len(logs) < 2 or (seen == 1 and False not in agree):
                (logs or together)[0].take(together)

    def _are_one_launch(self, ranks: list[Part]) -> bool:
        """Ranks count from 0: `rank8` and `rank16` are settings of LoRA."""
        first, *rest = ranks
        if first.names_a_rank and not any(part.rank == 0 for part in ranks):
            return False
        return (first.names_a_rank or bool(rest)) and not any(
            self._conflict(first, p) for p in rest
        )

    def _in_folder(self, folder: str, jobs: list[_Job]) -> list[_Job]:
        """Join what lies in and below a folder. Returns what may yet belong to a job above it."""
        for job in jobs:
            if job.first.kind is PartKind.TEXT and job.first.rank is None:
                job.is_log = self._curve(job.first).has_begun
        jobs = [j for j in jobs if j.is_log or j.first.kind is not PartKind.TEXT or j.parts[1:]]
        logs = [job for job in jobs if job.is_log and job.first.folder == folder]
        logs = logs or [job for job in jobs if job.is_log and _home(job.first) == folder]
        if not logs:
            self._without_log(folder, [job for job in jobs if not job.is_log])
            return _left(jobs)
        log, *beside = sorted(logs, key=lambda job: self.precedence(job.first))
        if all(self._is_copy(job.first, log.first) for job in beside):
            log.take(beside)
            others = [job for job in _left(jobs) if job is not log]
            trials = self._trials(others, log)
            log.take([j for j in others if j not in trials and self._belongs(folder, log.first, j)])
        return _left(jobs if holds_logs(folder) else logs)

    def _is_copy(self, part: Part, log: Part) -> bool:
        """A logger's `run.log` repeats the console. `train2.log` is a job, whatever its seed."""
        if not part.is_plain or part.words == log.words or part.name in self._consoles:
            return False
        return self._agree(part, log) is True and not self._conflict(part, log)

    def _belongs(self, folder: str, log: Part, job: _Job) -> bool:
        """A name that may be another job's needs the log's values, or a log that has none."""
        part = job.first
        if job.is_log:
            return log.is_plain and self._is_copy(part, log)
        if self._conflict(log, part):
            return False
        if _is_plain_way(folder, part) or (part.names_a_rank and part.folder == folder):
            return True
        may_be_its = part.folder == folder or not part.stem
        is_silent = log.is_plain and not self._curve(log).has_begun
        return may_be_its and (is_silent or self._agree(log, part) is True)

    def _without_log(self, folder: str, jobs: list[_Job]) -> None:
        """Join the tables, trackers and checkpoints of a job whose console log is not there."""
        plain = [job for job in jobs if _is_plain_way(folder, job.first)]
        ways = [way for job in plain if (way := _way(folder, job.first))]
        saves = any(
            j.first.kind is PartKind.CHECKPOINTS and j.first.folder == folder for j in plain
        )
        # What was left apart in a folder below stays apart, unless it is a resume.
        if plain[1:] and (saves or len(set(ways)) == len(ways)) and not self._trials(plain, None):
            plain[0].take([j for j in plain if not self._conflict(plain[0].first, j.first)])

    def _trials(self, jobs: list[_Job], log: _Job | None) -> set[_Job]:
        """Those that are one of several of a family, and are not known to be of one job."""
        members = [(j, p) for j in jobs for p in (j.parts[:1] if j.is_log else j.parts)]
        trials: set[_Job] = set()
        for kin in _grouped(members, lambda each: self._family(each[1])) if jobs[1:] else ():
            rivals = dict(reversed(kin))
            if log and len(rivals) > 1:
                rivals = _without_splits(rivals)
            if len(rivals) > 1:
                trials |= rivals.keys() - self._attempts(rivals, log)
        return trials

    def _attempts(self, rivals: dict[_Job, Part], log: _Job | None) -> list[_Job]:
        """Of several of a family, those that are the log's job: all, if each resumes the last."""
        curves = {job: self._curve(part) for job, part in rivals.items()}
        begun = sorted((j for j in rivals if curves[j].has_begun), key=lambda j: curves[j].steps[0])
        if all(curves[b].resumes(curves[a]) for a, b in itertools.pairwise(begun)):
            return begun
        # A job that was started anew: the log has its values, and those of no earlier one.
        newest = max(begun, key=lambda job: (curves[job].written_at, rivals[job].path))
        told = [job for job in begun if log and self._agree(log.first, rivals[job])]
        return told if told == [newest] else []

    def _family(self, part: Part) -> str:
        """`adam.csv` and `sgd.csv` are of a family, if both are of a training."""
        if part.kind is PartKind.TABLE and not part.is_plain:
            return os.path.splitext(part.path)[1] if self._curve(part).values else part.path
        return part.family

    def _agree(self, one: Part, other: Part) -> bool | None:
        return self._curve(one).agrees(self._curve(other))

    def _conflict(self, one: Part, other: Part) -> bool:
        """By their writers, or else by their values. Ranks may each have a loss of their own."""
        ours, theirs = self._writers.get(one.name), self._writers.get(other.name)
        if ours and theirs:
            return ours.is_rival(theirs)
        return not (one.names_a_rank or other.names_a_rank) and self._agree(one, other) is False


def _without_splits(rivals: dict[_Job, Part]) -> dict[_Job, Part]:
    """`tb/test` is no rival of `tb/train`, nor `tb` of a folder within it."""
    folders = Counter(part.folder for part in rivals.values())
    top = os.path.commonpath(list(folders))
    return {
        job: part
        for job, part in rivals.items()
        if job.is_log
        or folders[part.folder] > 1
        or not (part.folder == top or os.path.relpath(part.folder, top) in _SPLITS)
    }


def _home(log: Part) -> str:
    return os.path.dirname(log.folder) if holds_logs(log.folder) else log.folder


def _way(folder: str, part: Part) -> str:
    """The name of the folder in `folder` that leads to the part; empty if it lies right there."""
    return part.folder[len(folder) + 1 :].partition("/")[0]


def _is_plain_way(folder: str, part: Part) -> bool:
    """Whether it is reached by a name such as `tb` or `metrics.csv`, which names no job."""
    way = _way(folder, part)
    return is_plain(way) and not any(map(str.isdigit, way)) if way else part.is_plain


def _left(jobs: Iterable[_Job]) -> list[_Job]:
    return [job for job in jobs if job.parts]


def _grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> Iterable[list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups.values()
