"""What Slurm says of the jobs whose output files are watched."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from monitor.core.fallback import fallback
from monitor.jobs.programs import run_program

_TIMEOUT_SECONDS = 20
_RUNNING = frozenset({"RUNNING", "COMPLETING", "RESIZING", "SIGNALING", "STAGE_OUT"})
_ENDED = frozenset(
    {"COMPLETED", "CANCELLED", "PREEMPTED", "FAILED", "TIMEOUT", "DEADLINE"}
    | {"OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL"}
)
_HELD = ("SPECIAL_EXIT", "REQUEUE_HOLD", "RESV_DEL_HOLD")
_HELD_FOR = re.compile(r"held|hold|launch.failed|^launch$", re.IGNORECASE)
_REQUEUED_NODE_FAIL = "REQUEUED_NODE_FAIL"  # With `HELD`, a state of our own naming.
_ENDING_FOR = {"TimeLimit": "TIMEOUT", "NodeDown": "NODE_FAIL", "Preempted": "PREEMPTED"}
_DOWN = re.compile(r"\bState=\S*(?:DOWN|NOT_RESPONDING)")
_ACCOUNT = re.compile(r"^(.*)\|(\w*).*\|(.*)\|(.*)$", re.MULTILINE)
_PATH = re.compile(r"^ +(StdOut|StdErr|WorkDir|Command)=(.*)$", re.MULTILINE)
_FIELD = re.compile(r"(?:^| )(\w+)=(\S*)", re.MULTILINE)
_GPUS = re.compile(r"gres/gpu=(\d+)")
_SYMBOL = re.compile(r"%(\d?\d?)(.)")


class SlurmError(Exception):
    """A command of Slurm's gave no answer."""

    @property
    def no_cluster(self) -> bool:
        """Whether its commands are not installed, or were never set up."""
        return bool(re.search("configuration (source|file)|No such file", str(self)))


class SlurmJob(NamedTuple):
    id: str
    state: str
    status: int = 0  #: Its script's exit status; negative for a signal.
    ends_at: float = 0.0  #: While it runs, its time limit. 0 if Slurm does not tell.
    started_at: float = 0.0
    nodes: str = ""
    restarts: int = 0
    reason: str = ""
    script: str = ""  #: Of a batch job, with its arguments.
    folder: str = ""
    gpus: int = 0

    @property
    def running(self) -> bool:
        return self.state in _RUNNING

    @property
    def ended(self) -> bool:
        return self.state in _ENDED


class Answer(NamedTuple):
    by_id: dict[str, SlurmJob]
    by_path: dict[str, list[SlurmJob]]
    asked_at: float  #: On the monotonic clock.

    def job_of(self, paths: Collection[str], known: str) -> SlurmJob | None:
        """The job that writes these files or last did, given the id of one that was `known` to.

        Jobs may share a file's name. One that has yet to start has not written it.
        """
        jobs = [job for path in paths for job in self.by_path.get(path, ())]
        jobs = [job for job in jobs if job.running or job.ended or job.restarts]
        jobs += [self.by_id[known]] if known in self.by_id else []
        return max(
            jobs,
            key=lambda job: (
                job.running,
                not job.ended,
                job.ended and job.ends_at,
                job.id == known,
            ),
            default=None,
        )


def ask(
    paths: Collection[str], ids: Collection[str], before: Mapping[str, SlurmJob] | None = None
) -> Answer:
    """One request for all jobs, and one to accounting for those of `ids` that it lacks.

    `paths` are free of symbolic links. `before` has the jobs as they last were. It may block, and
    raises `SlurmError` if nothing answers.
    """
    answer, failure = Answer({}, defaultdict(list), time.monotonic()), None
    names = {os.path.basename(path) for path in paths}
    try:
        for job, outputs in parse_jobs(_run("scontrol", "--all", "show", "job")):
            named = (path for path in outputs if os.path.basename(path) in names)
            real = {path if path in paths else os.path.realpath(path) for path in named}
            watched = real.intersection(paths)
            if watched or job.id in ids:
                answer.by_id[job.id] = _after_requeue(job, (before or {}).get(job.id))
            for path in watched:
                answer.by_path[path].append(answer.by_id[job.id])
    except SlurmError as error:
        failure = error
    missing = sorted(set(ids) - answer.by_id.keys())
    answer.by_id.update({job.id: job for job in _accounts(missing) if job.id in missing})
    if failure and not answer.by_id:
        raise failure
    return answer


@fallback(None, SlurmError, StopIteration)
def ask_from_inside(job_id: str) -> SlurmJob:
    """The job that we are part of. While it is being ended, it has the state that it will get."""
    job, _ = next(parse_jobs(_run("scontrol", "show", "job", job_id)))
    if job.state != "COMPLETING":
        return job
    otherwise = "CANCELLED" if job.ends_at else "REQUEUED"
    return job._replace(state=_ENDING_FOR.get(job.reason, otherwise))


def _after_requeue(job: SlurmJob, before: SlurmJob | None) -> SlurmJob:
    """A job that loses a node is just queued again. Accounting, or the node itself, tells why."""
    is_queued = job.state in ("PENDING", "REQUEUED")
    if before and not before.running and job.restarts == before.restarts:  # It was asked already.
        lost_node = is_queued and before.state == _REQUEUED_NODE_FAIL
    elif before:
        has_restarted = job.running and job.restarts > before.restarts
        lost_node = (is_queued or has_restarted) and _lost_node(job, before.nodes)
    else:
        lost_node = is_queued and job.restarts > 0 and _lost_node(job, "")
    return job._replace(state=_REQUEUED_NODE_FAIL) if lost_node else job


def _lost_node(job: SlurmJob, nodes: str) -> bool:
    starts = _accounts([job.id], "--duplicates")
    states = [each.state for each in starts if each.ended or each.state == "REQUEUED"]
    is_lost = states[-1] == "NODE_FAIL" if states else bool(nodes) and _is_down(nodes)
    return is_lost or job.reason == "NodeDown"


@fallback(False, SlurmError)
def _is_down(nodes: str) -> bool:
    return bool(_DOWN.search(_run("scontrol", "show", "node", nodes)))


@fallback((), SlurmError)  # Many clusters have no accounting.
def _accounts(ids: list[str], *flags: str) -> list[SlurmJob]:
    columns = "--format=JobIDRaw,State,ExitCode,End"
    text = _run("sacct", "-nXP", *flags, columns, "--jobs=" + ",".join(ids)) if ids else ""
    return [
        SlurmJob(job_id, state, _status(code), _number(end))
        for job_id, state, code, end in _ACCOUNT.findall(text)
    ]


def parse_jobs(text: str) -> Iterator[tuple[SlurmJob, set[str]]]:
    """Each job of `scontrol show job` that has run, or may, with its output files."""
    for record in re.split(r"^(?=JobId=\d)", text, flags=re.MULTILINE)[1:]:
        head, _, body = record.partition("\n")
        head, _, name = head.partition(" JobName=")
        # Free text, such as a comment, comes after the fields that matter.
        fields = defaultdict(str, reversed(_FIELD.findall(f"{head}\n{body}")), JobName=name)
        files = dict(_PATH.findall(body))
        folder, script = files.pop("WorkDir", "/"), files.pop("Command", "")
        outputs = {os.path.normpath(os.path.join(folder, _fill(f, fields))) for f in files.values()}
        state, reason = fields["JobState"], fields["Reason"]
        never_ran = state == "CANCELLED" and not fields["BatchHost"]
        is_held = state in _HELD or (state == "PENDING" and _HELD_FOR.search(reason))
        gpus = _GPUS.search(fields["AllocTRES"] or fields["TRES"])
        job = SlurmJob(
            fields["JobId"],
            "HELD" if is_held else state,
            _status(fields["ExitCode"]),
            ends_at=_number(fields["EndTime"]),
            started_at=_number(fields["StartTime"]),
            nodes=fields["NodeList"] or fields["BatchHost"],
            restarts=_number(fields["Restarts"]),
            reason="Preempted" if fields["PreemptTime"].isdecimal() else reason,
            script=script if _number(fields["BatchFlag"]) and script != "(null)" else "",
            folder=folder,
            gpus=int(gpus[1]) if gpus else 0,
        )
        yield job, set() if never_ran else outputs


def _status(code: str) -> int:
    status, _, signal = code.partition(":")
    return -_number(signal) or _number(status)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def _fill(pattern: str, fields: Mapping[str, str]) -> str:
    """Replace the symbols of sbatch's `--output`, some of which scontrol leaves as they are."""
    values = {
        "%": "%",
        "j": fields["JobId"],
        "J": fields["JobId"],
        "A": fields.get("ArrayJobId", fields["JobId"]),
        "a": fields.get("ArrayTaskId", "4294967294"),
        "x": fields["JobName"],
        "u": fields.get("UserId", "").partition("(")[0],
        "N": fields.get("BatchHost", ""),
        "n": "0",
        "t": "0",
        "s": "batch",
    }

    def value(symbol: re.Match[str]) -> str:
        text = values.get(symbol[2], symbol[0])
        return text.zfill(min(int(symbol[1] or 0), 10)) if text.isdecimal() else text

    return _SYMBOL.sub(value, pattern)


def _run(*command: str) -> str:
    done = run_program(command, _TIMEOUT_SECONDS, os.environ | {"SLURM_TIME_FORMAT": "%s"})
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip().rpartition("\n")[2]
        prefix = f"{command[0]}: "
        raise SlurmError(prefix + (said.removeprefix(prefix)[:200] or "it failed"))
    return os.fsdecode(done.stdout)
