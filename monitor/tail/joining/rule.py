"""Which parts are one job: a pure function of the evidence. Where that is missing, none are.

Folders are taken from the deepest up. A file belongs to the nearest console log above it, or to
none; what has no console log above it may still be one job with the files around it.
"""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from monitor.tail.joining.curves import LoggedValues, agreeing
from monitor.tail.joining.parts import Part, PartKind, holds_logs, is_plain

_Item = TypeVar("_Item")
_SPLITS = ("test", "testing", "eval", "evaluation", "val", "valid", "validation")


@dataclass(frozen=True)
class JoinEvidence:
    """All but `curve` are by the name of a part."""

    curve: Callable[[Part], LoggedValues]
    writers: Mapping[str, Hashable] = field(default_factory=dict)  #: The launch that has it open.
    consoles: Collection[str] = ()  #: Seen to be the output or errors of a process.
    runs: Mapping[str, str] = field(default_factory=dict)  #: The run that it is in so far.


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
    jobs = rule.by_name(sorted(parts, key=lambda part: part.precedence))
    rule.by_folder(jobs)
    rule.by_writer(_left(jobs))
    return [sorted(job.parts, key=rule.precedence) for job in _left(jobs)]


class _Rule:
    def __init__(self, evidence: JoinEvidence) -> None:
        self._evidence, self._curve = evidence, evidence.curve

    def precedence(self, part: Part) -> tuple[object, ...]:
        errors_last = part.precedence[:2]
        return errors_last, part.name not in self._evidence.consoles, part.precedence

    def by_name(self, parts: list[Part]) -> list[_Job]:
        """Output with errors, and rank with rank."""
        jobs, others = [], [part for part in parts if part.rank is None]
        for ranks in _grouped((p for p in parts if p.rank is not None), lambda p: p.launch):
            numbers = {part.rank for part in ranks}
            if 0 in numbers or numbers == set(range(1, len(numbers) + 1)):
                jobs.append(_Job(ranks))
            else:  # `rank8` and `rank16` are settings of a sweep.
                others += ranks
        for streams in _grouped(others, lambda p: p.streams if p.kind is PartKind.LOG else p.name):
            jobs.append(_Job(streams, streams[0].kind is PartKind.LOG))
        return jobs

    def by_folder(self, jobs: list[_Job]) -> None:
        levels: dict[int, dict[str, list[_Job]]] = defaultdict(lambda: defaultdict(list))
        for job in jobs:
            levels[job.first.folder.count("/")][job.first.folder].append(job)
        for depth in range(max(levels, default=0), 0, -1):
            for folder, here in levels[depth].items():
                rest = self._in_folder(folder, here) if len(here) > 1 else here
                levels[depth - 1][os.path.dirname(folder)] += rest

    def by_writer(self, jobs: list[_Job]) -> None:
        """What one launch has open is one job, unless it is a sweep or a collector of logs."""
        writers, consoles = self._evidence.writers, self._evidence.consoles
        held = [(writers[p.name], job, p) for job in jobs for p in job.parts if p.name in writers]
        for files in _grouped(held, lambda each: each[0]):
            together = _left(dict.fromkeys(job for _, job, _ in files))
            if len(together) < 2:
                continue
            logs = [job for job in together if job.is_log]
            seen = sum(any(part.name in consoles for part in job.parts) for job in logs)
            kin = _grouped(((job, p) for _, job, p in files), lambda each: self._family(each[1]))
            if any(len({job for job, _ in same}) > 1 for same in kin):
                continue
            pairs = itertools.combinations(logs, 2)
            if len(logs) < 2 or (seen == 1 and not any(self._differ(*pair) for pair in pairs)):
                (logs or together)[0].take(together)

    def _in_folder(self, folder: str, jobs: list[_Job]) -> list[_Job]:
        """Join what lies in and below a folder. Returns what may yet belong to a job above it."""
        for job in jobs:
            if job.first.kind is PartKind.TEXT and job.first.rank is None:
                job.is_log = self._curve(job.first).has_begun
        jobs = [
            j for j in jobs if j.is_log or j.first.kind is not PartKind.TEXT or j.first.rank == 0
        ]
        logs = [job for job in jobs if job.is_log and job.first.folder == folder]
        logs = logs or [job for job in jobs if job.is_log and _home(job.first) == folder]
        if logs:
            self._side_by_side(logs)
            logs, own = _left(logs), set(logs)
            self._with_logs(folder, logs, [job for job in jobs if job not in own])
        data = [job for job in _left(jobs) if not job.is_log]
        self._without_log(folder, data, is_shared=bool(logs))
        return _left(jobs) if not logs or holds_logs(folder) else _left(logs)

    def _side_by_side(self, logs: list[_Job]) -> None:
        """A logger's file repeats the console. Two logs that are named for jobs are two jobs."""
        families = Counter(job.first.family for job in logs)
        copies = [job for job in logs if job.first.is_plain and families[job.first.family] == 1]
        for copy in sorted(copies, key=lambda job: self.precedence(job.first), reverse=True):
            others = [job for job in _left(logs) if job is not copy]
            found = [job for job in others if copy.parts and self._is_copy(copy, job)]
            if len(found) == 1:
                found[0].take([copy])

    def _is_copy(self, copy: _Job, log: _Job) -> bool:
        consoles = self._evidence.consoles
        if copy.first.family == log.first.family:
            return False
        if copy.first.name in consoles and log.first.name in consoles:
            return False
        one, other = self._curve(copy.first), self._curve(log.first)
        if (agrees := one.agrees(other)) is not None:
            return agrees
        return self._were_one(copy, log) or one.repeats(other) or other.repeats(one)

    def _with_logs(self, folder: str, logs: list[_Job], others: list[_Job]) -> None:
        claims: dict[_Job, list[_Job]] = defaultdict(list)
        unplaced = []
        for job in others:
            if len(logs) == 1 and not job.is_log and self._lies_with(folder, logs[0], job):
                claims[logs[0]].append(job)
            else:
                unplaced.append(job)
        for job, log in self._owners(folder, logs, unplaced).items():
            claims[log].append(job)
        for log, claimed in claims.items():
            trials = self._trials(others if len(logs) == 1 else claimed, log, may_resume=True)
            is_sweep = any(job in trials for job in claimed)
            log.take(
                job
                for job in claimed
                if job not in trials
                and (not is_sweep or self._is_own(folder, log, job) or self._agree(log, job))
            )

    def _is_own(self, folder: str, log: _Job, job: _Job) -> bool:
        return job.first.folder == folder or job.first.rank is not None

    def _lies_with(self, folder: str, log: _Job, job: _Job) -> bool:
        """Whether the folder is that of the log's job, as far as this part goes."""
        if not _is_watched(folder, log.first):
            return False
        is_plain_way = _is_plain_way(folder, job.first)
        if is_plain_way and log.first.is_plain:
            return True
        is_own = folder == log.first.folder
        if folder != log.first.root and not holds_logs(folder) and is_own:
            return is_plain_way or log.first.is_plain or not job.first.stem
        return (is_plain_way or (log.first.is_plain and is_own)) and not self._differ(log, job)

    def _owners(self, folder: str, logs: list[_Job], jobs: list[_Job]) -> dict[_Job, _Job]:
        """The log of each job that has just one: by its name, its values, or as it was."""
        named = {log.first.stem: log for log in logs if not log.first.is_plain}
        runs = self._evidence.runs
        were = {runs[log.first.name]: log for log in logs if log.first.name in runs}
        found: dict[_Job, set[_Job]] = defaultdict(set)
        # A log in a folder of its own is another job's, unless this one is named for no job.
        plain = [log for log in logs if log.first.is_plain]
        data = [job for job in jobs if not job.is_log]
        copies = [job for job in jobs if job.is_log and job.first.name not in self._consoles]
        for job, log in self._pairs(data, logs):
            if log.first.is_plain or job.first.folder == folder or _is_plain_way(folder, job.first):
                found[job].add(log)
        for job, log in self._pairs(copies, plain):
            if job.first.family != log.first.family:
                found[job].add(log)
        owners = {}
        for job in (*data, *copies):
            way = os.path.relpath(job.first.folder, folder).split("/") if named else []
            called = {named[n] for n in (*way, job.first.stem, job.first.name) if n in named}
            if job.is_log:
                called = {log for log in called if self._is_copy(job, log)}
                if len(logs) == len(plain) == 1 and self._is_copy(job, logs[0]):
                    found[job].add(logs[0])
            candidates = called or found[job]
            before = were.get(runs.get(job.first.name, ""))
            if len(candidates) == 1:
                owners[job] = next(iter(candidates))
            elif before and not self._differ(before, job):
                owners[job] = before
        return owners

    @property
    def _consoles(self) -> Collection[str]:
        return self._evidence.consoles

    def _without_log(self, folder: str, jobs: list[_Job], is_shared: bool) -> None:
        """Join the tables, trackers and checkpoints of a job whose console log is not there."""
        near = [j for j in jobs if j.first.folder == folder or _is_plain_way(folder, j.first)]
        if len(near) < 2:
            return
        ways = {job: _way(folder, job.first) for job in near}
        plain = [job for job in near if _is_plain_way(folder, job.first)]
        if len(plain) > 1 and not is_shared and _is_watched(folder, plain[0].first):
            saves = any(j.first.kind is PartKind.CHECKPOINTS and not ways[j] for j in plain)
            below = [ways[job] for job in plain if ways[job]]
            # What was left apart in a folder below stays apart, unless it is a resume.
            if (saves or len(set(below)) == len(below)) and not self._trials(plain, None, saves):
                plain[0].take(plain)
        near = _left(near)
        if len({ways[job] or job.first.family for job in near}) < 2:
            return
        pairs = [
            (one, other)
            for one, other in self._pairs(near, near)
            if one.first.family != other.first.family
            and (not ways[one] or ways[one] != ways[other])
            and not _name_two_jobs(one.first, other.first)
        ]
        for same in _grouped(pairs, lambda pair: pair[0]):
            together = [same[0][0], *(other for _, other in same)]
            if all(job.parts for job in together) and not self._trials(together, None, False):
                counts = Counter(other.first.family for one, other in pairs if one in together[1:])
                if counts[together[0].first.family] < len(together):
                    together[0].take(together)

    def _trials(self, jobs: list[_Job], log: _Job | None, may_resume: bool) -> set[_Job]:
        """Those that are one of several of a family, and are not known to be of one job."""
        members = [(j, p) for j in jobs for p in (j.parts[:1] if j.is_log else j.parts)]
        trials: set[_Job] = set()
        if len(jobs) < 2:
            return trials
        for kin in _grouped(members, lambda each: self._family(each[1])):
            rivals = dict(reversed(kin))
            if log and len(rivals) > 1:
                rivals = _without_splits(rivals)
            if len(rivals) > 1:
                trials |= rivals.keys() - (self._attempts(rivals, log) if may_resume else ())
        return trials

    def _attempts(self, rivals: dict[_Job, Part], log: _Job | None) -> list[_Job]:
        """Of several of a family, those that are the log's job: all, if each resumes the last."""
        curves = {job: self._curve(part) for job, part in rivals.items()}
        begun = sorted((j for j in rivals if curves[j].has_begun), key=lambda j: curves[j].steps[0])
        if all(curves[b].resumes(curves[a]) for a, b in itertools.pairwise(begun)):
            return begun or [job for job in rivals if log and self._were_one(job, log)]
        # A job that was started anew: the log has its values, and those of no earlier one.
        newest = max(begun, key=lambda job: (curves[job].written_at, rivals[job].path))
        told = [job for job in begun if log and self._curve(log.first).agrees(curves[job])]
        return told if told == [newest] else []

    def _family(self, part: Part) -> str:
        """`adam.csv` and `sgd.csv` are of a family, if both are of a training."""
        if part.kind is PartKind.TABLE and not part.is_plain:
            return os.path.splitext(part.path)[1] if self._curve(part).values else part.path
        return part.family

    def _pairs(self, these: Sequence[_Job], those: Sequence[_Job]) -> list[tuple[_Job, _Job]]:
        """Those that give the same values at the same steps."""
        if not (these and those):
            return []
        ours, theirs = ([self._curve(job.first) for job in jobs] for jobs in (these, those))
        return [(these[here], those[there]) for here, there in agreeing(ours, theirs)]

    def _agree(self, one: _Job, other: _Job) -> bool:
        return self._curve(one.first).agrees(self._curve(other.first)) is True

    def _differ(self, one: _Job, other: _Job) -> bool:
        return self._curve(one.first).agrees(self._curve(other.first)) is False

    def _were_one(self, one: _Job, other: _Job) -> bool:
        runs = self._evidence.runs
        return one.first.name in runs and runs[one.first.name] == runs.get(other.first.name)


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


def _name_two_jobs(one: Part, other: Part) -> bool:
    """`adam.csv` and `sgd.jsonl` are two jobs, as two such logs are: one seed gives one curve."""
    named = all(part.kind is PartKind.TABLE and not part.is_plain for part in (one, other))
    return named and not (one.stem in other.stem or other.stem in one.stem)


def _home(log: Part) -> str:
    return os.path.dirname(log.folder) if holds_logs(log.folder) else log.folder


def _is_watched(folder: str, part: Part) -> bool:
    """Whether we see all of the folder. If not, another job's files may be there too."""
    return len(folder) >= len(part.root)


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
