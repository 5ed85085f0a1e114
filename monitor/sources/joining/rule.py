"""Which parts are one job: by their names, their folder or their writer, unless they conflict.

It is a pure function of the evidence. Where that is missing, parts stay apart.
"""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from monitor.core.grouping import grouped
from monitor.core.naming import reading_order, trial_folder
from monitor.sources.joining.curves import LoggedValues
from monitor.sources.joining.parts import Part, PartKind, holds_logs, is_plain

_YOUNG_STEPS = 8


class Launch(NamedTuple):
    """The processes of one start of a job, which were seen to write a file."""

    id: Hashable
    started: float
    last_seen: float

    def overlaps(self, other: "Launch") -> bool:
        return max(self.started, other.started) < min(self.last_seen, other.last_seen)


@dataclass(eq=False)
class _Job:
    """Parts that are known to be one job. The first is the one that it is judged by."""

    parts: list[Part]
    is_log: bool = False  #: The first may be a console log.

    @property
    def first(self) -> Part:
        return self.parts[0]


class JoinRule:
    """`writers` and `consoles`, which are the output or errors of a process, go by parts' names."""

    def __init__(
        self,
        curve: Callable[[Part], LoggedValues],
        writers: Mapping[str, Launch],
        consoles: Collection[str],
    ) -> None:
        self._curve, self._writers, self._consoles = curve, writers, consoles

    def join(self, parts: Iterable[Part]) -> list[list[Part]]:
        """The parts of each job, first the one that it is named after."""
        jobs = self._by_name(sorted(parts, key=self._precedence))
        self._by_sweep(jobs)
        self._by_folder(_left(jobs))
        self._by_writer(_left(jobs))
        return [sorted(job.parts, key=self._precedence) for job in _left(jobs)]

    def _precedence(self, part: Part) -> tuple[object, ...]:
        return part.precedence[:2], part.name not in self._consoles, part.precedence

    def _take(self, job: _Job, others: Iterable[_Job]) -> None:
        """No join is made against the evidence."""
        for other in others:
            if other is not job and not self._conflict(job, other):
                job.parts, other.parts = job.parts + other.parts, []

    def _conflict(self, one: _Job, other: _Job) -> bool:
        """Two launches write them at once, or they have different values at the same steps.

        One launch may log its loss in two ways, each rank may have a loss of its own, and a resume
        takes some steps again.
        """
        ours, theirs = self._launch(one), self._launch(other)
        if ours and theirs and (ours.id == theirs.id or ours.overlaps(theirs)):
            return ours.id != theirs.id
        first, second = self._values(one), self._values(other)
        is_resume = second.resumes(first) and other.first.family in (p.family for p in one.parts)
        return first.agrees(second) is False and not is_resume

    def _launch(self, job: _Job) -> Launch | None:
        launches = (self._writers[part.name] for part in job.parts if part.name in self._writers)
        return max(launches, key=lambda launch: launch.last_seen, default=None)

    def _values(self, job: _Job) -> LoggedValues:
        curves = (self._curve(part) for part in job.parts if not part.names_a_rank)
        return next((curve for curve in curves if curve.values), LoggedValues())

    def _by_name(self, parts: list[Part]) -> list[_Job]:
        """Output with errors, and rank with rank."""
        jobs = [_Job([part], part.kind is PartKind.LOG) for part in parts]
        ranked = (job for job in jobs if job.first.rank is not None)
        for ranks in grouped(ranked, lambda job: job.first.launch).values():
            # Ranks count from 0: `rank8` and `rank16` are settings of LoRA.
            if not (ranks[0].first.names_a_rank and all(job.first.rank for job in ranks)):
                self._take(ranks[0], ranks)
                ranks[0].is_log &= not (ranks[0].first.names_a_rank or ranks[0].parts[1:])
        logs = (job for job in _left(jobs) if job.is_log)
        for streams in grouped(logs, lambda job: job.first.streams).values():
            self._take(streams[0], (job for job in streams if job.first.names_errors))
        return _left(jobs)

    def _by_sweep(self, jobs: list[_Job]) -> None:
        """Numbered folders go to the one console above them that shows their first trial too."""
        sweeps = {job: folder for job in jobs if (folder := _sweep_folder(job.first))}
        logs = [job for job in jobs if job.is_log and job not in sweeps]
        for folder, trials in grouped(sweeps, sweeps.__getitem__).items():
            above = (log for log in logs if f"{folder}/".startswith(f"{_home(log.first)}/"))
            consoles = [log for log in above if self._shows(log, trials)]
            if consoles[1:]:  # A sweep that is run again may have the same values.
                writers = {launch.id for job in trials if (launch := self._launch(job))}
                consoles = [
                    it for it in consoles if (own := self._launch(it)) and own.id in writers
                ]
            for job in trials if len(consoles) == 1 else ():
                consoles[0].parts, job.parts = consoles[0].parts + job.parts, []

    def _shows(self, console: _Job, trials: list[_Job]) -> bool:
        """It is taken to at first, since a trial may fail before its values can be compared."""
        shown = self._curve(console.first)
        logs = [job for job in trials if job.is_log] if shown.is_sweep else []
        logs.sort(key=lambda job: reading_order(job.first.path))
        begun = (job for job in logs if self._curve(job.first).has_begun)
        if not (shown.has_begun and (first := next(begun, None))):
            return bool(logs) and all(map(self._is_young, begun))
        agrees = self._agree(console.first, first.first)
        return self._is_young(first) if agrees is None else agrees

    def _is_young(self, log: _Job) -> bool:
        return len(self._curve(log.first).steps) < _YOUNG_STEPS

    def _by_folder(self, jobs: list[_Job]) -> None:
        """From the deepest up, so that a file goes to the nearest console log above it."""
        levels: dict[int, dict[str, list[_Job]]] = defaultdict(lambda: defaultdict(list))
        for job in jobs:
            levels[job.first.folder.count("/")][job.first.folder].append(job)
        for depth in range(max(levels, default=0), 0, -1):
            for folder, here in levels[depth].items():
                may_join = len(here) > 1 and len(folder) >= len(here[0].first.root)
                rest = self._in_folder(folder, here) if may_join else here
                levels[depth - 1][os.path.dirname(folder)] += rest

    def _by_writer(self, jobs: list[_Job]) -> None:
        """What one launch has open is one job, unless it is a sweep or a collector of logs."""
        launches = {job: launch.id for job in jobs if (launch := self._launch(job))}
        for together in grouped(launches, launches.get).values():
            logs = [job for job in together if job.is_log]
            seen = sum(any(part.name in self._consoles for part in job.parts) for job in logs)
            agree = (self._agree(a.first, b.first) for a, b in itertools.combinations(logs, 2))
            has_one_log = len(logs) < 2 or (seen == 1 and False not in agree)
            if has_one_log and not self._trials(together, None):
                self._take((logs or together)[0], together)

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
        log, *beside = sorted(logs, key=lambda job: self._precedence(job.first))
        if all(self._is_copy(job.first, log.first) for job in beside):
            self._take(log, beside)
            others = [job for job in _left(jobs) if job is not log]
            trials = self._trials(others, log)
            self._take(
                log, [j for j in others if j not in trials and self._belongs(folder, log.first, j)]
            )
        return _left(jobs if holds_logs(folder) else logs)

    def _is_copy(self, part: Part, log: Part) -> bool:
        """A logger's `run.log` repeats the console. `train2.log` is a job, whatever its seed."""
        may_be = part.is_plain and part.words != log.words and part.name not in self._consoles
        return may_be and self._agree(part, log) is True

    def _belongs(self, folder: str, log: Part, job: _Job) -> bool:
        """A name that may be another job's needs the log's values, or a log that has none."""
        part = job.first
        if job.is_log:
            return log.is_plain and self._is_copy(part, log)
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
            self._take(plain[0], plain)

    def _trials(self, jobs: list[_Job], log: _Job | None) -> set[_Job]:
        """Those that are one of several of a family, and are not known to be of one job."""
        members = [(j, p) for j in jobs for p in (j.parts[:1] if j.is_log else j.parts)]
        families = grouped(members if jobs[1:] else (), lambda each: self._family(each[1], log))
        kin = (dict(reversed(family)) for family in families.values())
        return {
            job
            for rivals in kin
            if len(rivals) > 1
            for job in rivals.keys() - self._attempts(rivals, log)
        }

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

    def _family(self, part: Part, log: _Job | None) -> str:
        """`adam.csv` and `sgd.csv` are of a family, if both are of a training.

        So are the event folders `train` and `test`, unless one console log stands over both.
        """
        if part.kind is PartKind.EVENTS and log is None:
            return part.kind.name
        if part.kind is PartKind.TABLE and not part.is_plain:
            return os.path.splitext(part.path)[1] if self._curve(part).values else part.path
        return part.family

    def _agree(self, one: Part, other: Part) -> bool | None:
        return self._curve(one).agrees(self._curve(other))


def _home(log: Part) -> str:
    return os.path.dirname(log.folder) if holds_logs(log.folder) else log.folder


def _sweep_folder(part: Part) -> str:
    """The folder that holds the numbered one in which it lies, if its PATH found that."""
    trial = trial_folder(part.path)
    return os.path.dirname(trial) if len(trial) > len(part.root) else ""


def _way(folder: str, part: Part) -> str:
    """The name of the folder in `folder` that leads to the part; empty if it lies right there."""
    return part.folder[len(folder) + 1 :].partition("/")[0]


def _is_plain_way(folder: str, part: Part) -> bool:
    """Whether it is reached by a name such as `tb` or `metrics.csv`, which names no job."""
    way = _way(folder, part)
    return is_plain(way) and not any(map(str.isdigit, way)) if way else part.is_plain


def _left(jobs: Iterable[_Job]) -> list[_Job]:
    return [job for job in jobs if job.parts]
