"""Which processes have which files open for writing.

psutil tells what a process is. Its `open_files` is not used, since it asks each file's own file
system about it, and that can hang. The links in /proc are read instead, and never followed. Where
there is no such /proc, no writer is seen.
"""

import contextlib
import functools
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import psutil

from monitor.core.fallback import fallback
from monitor.core.grouping import grouped

#: Programs that handle a job's files, or write them on behalf of others, and are not the job.
_NOT_JOBS = frozenset(
    {"cp", "mv", "dd", "rsync", "scp", "sftp", "sftp-server", "rclone", "curl", "wget", "tar"}
    | {"gzip", "gunzip", "unzip", "xz", "zstd", "git", "logrotate", "truncate", "flock"}
    | {"vi", "vim", "vim.basic", "nvim", "nano", "emacs", "less", "tail", "tmux: server", "screen"}
    | {"containerd", "dockerd", "cri-dockerd", "conmon", "conmonrs", "crio", "kubelet", "k3s"}
    | {"systemd", "rsyslogd", "syslog-ng", "supervisord", "smbd", "sshd", "runvitals"}
    # These relay a job that runs elsewhere, and that outlives a lost connection.
    | {"ssh", "kubectl", "docker", "podman", "journalctl"}
)
_NOT_JOB_PREFIXES = ("containerd-", "k3s-", "systemd-")
#: Programs that copy their input to a file. Whoever feeds them writes that file too.
_RELAYS = frozenset({"tee", "cat", "ts", "sed", "awk", "gawk", "mawk", "grep", "tr", "rotatelogs"})
_SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh", "csh", "tcsh", "fish"})
#: A variable that counts a job's ranks, and then those that they share.
_RANK_VARIABLES = (
    ("WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID", "SLURM_STEP_ID"),
    ("OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"),
)
_NOT_FILES = ("/dev/null", "/dev/pts/", "/dev/tty", "/dev/nvidia", "/proc/", "/sys/", "/memfd:")
_LONGEST_PIPELINE = 4
#: Scans take at most this share of a core, and those that are urgent at most that one.
_SHARE, _URGENT_SHARE = 0.01, 0.1


class Process(NamedTuple):
    pid: int
    started: float  #: Seconds after boot, which no change of the clock moves.
    name: str
    parent: int  #: Its parent's id.

    @property
    def speaks_for_job(self) -> bool:
        """Whether its exit status tells how the job went, as that of `tee` or `sleep` does not."""
        return self.name not in _RELAYS and self.name not in ("sleep", "slurmstepd")

    @property
    def is_wrapper(self) -> bool:
        """Whether it is a shell, `tee` or the like, which may precede or outlive a trainer."""
        is_shell = self.name in _SHELLS or self.name.endswith((".sh", "slurm_script"))
        return is_shell or not self.speaks_for_job

    @property
    def may_be_job(self) -> bool:
        return self.name not in _NOT_JOBS and not self.name.startswith(_NOT_JOB_PREFIXES)


class Writer(NamedTuple):
    """One process, and one file that it has open for writing."""

    process: Process
    path: str  #: As the process sees it, with no symbolic link in it.
    inode: int  #: 0 if the kernel does not tell.
    fd: int
    console: bool  #: The file gets its stdout or stderr, perhaps through `tee`.
    link: str  #: What `fd` refers to: the file, or a pipe that leads to it.
    same_mounts: bool  #: Whether a path means to it what it does to us.

    def seniority(self) -> tuple[bool, bool, float, int]:
        """The least stands for the job. What starts it may hold its log, but not as a console."""
        process, is_wrapper = self.process, self.process.is_wrapper
        return is_wrapper, is_wrapper or not self.console, process.started, process.pid


class OpenFiles:
    """What one scan saw. It never changes, and asking it does no I/O."""

    def __init__(
        self,
        writers: Iterable[Writer] = (),
        known: Iterable[Process] = (),
        taken_at: float = 0.0,
        worlds: Mapping[int, str] | None = None,
    ) -> None:
        self.taken_at = taken_at  #: `time.monotonic()` when the scan began.
        self.uptime = uptime()
        self._known = {process.pid: process for process in known}
        self._worlds = worlds or {}  # By process: where the ranks of its job meet.
        latest_first = sorted(self._known.values(), key=lambda each: -each.started)
        self._firsts = {self._worlds.get(process.pid): process for process in latest_first}
        self.all = list(writers)
        self._by_path = grouped(self.all, lambda it: it.path)
        self._by_inode = grouped(self.all, lambda it: (it.inode, os.path.basename(it.path)))

    def writers(self, path: str, inode: int = 0) -> list[Writer]:
        """Who has this file open. `path` is absolute, and best free of symbolic links.

        With its `inode`, a file is also found under the path that a container or a link gives it,
        and told from another container's file of the same path.
        """
        by_path = [
            writer
            for writer in self._by_path.get(path, ())
            if writer.same_mounts or not (inode and writer.inode)
        ]
        by_inode = self._by_inode.get((inode, os.path.basename(path)), ()) if inode else ()
        return list(dict.fromkeys([*by_path, *by_inode]))

    def parent(self, process: Process) -> Process | None:
        """Unless that is a shell or the like."""
        parent = self._known.get(process.parent)
        return None if parent is None or parent.is_wrapper else parent

    def launcher(self, process: Process) -> Process:
        """The process that stands for all the ranks of a job: what started them, or the first."""
        if world := self._worlds.get(process.pid):
            return self.parent(self._firsts[world]) or self._firsts[world]
        return process


class ProcessScanner:
    """Scans when it is asked to, as often as its share of the processor allows.

    Any thread may `request` and read `latest`, which never wait. One thread calls `refresh`.
    """

    def __init__(self) -> None:
        self.latest = OpenFiles()
        self._shares: set[float] = set()  # That the requests allow.
        self._ended_at = self._cost = 0.0

    def request(self, urgent: bool = False) -> None:
        """Ask for a scan that begins after now. `latest.taken_at` tells when it has come."""
        self._shares.add(_URGENT_SHARE if urgent else _SHARE)

    def refresh(self) -> None:
        share = max(self._shares.copy(), default=0)
        if share and time.monotonic() - self._ended_at >= self._cost / share:
            self._shares.clear()
            began = time.thread_time()
            self.latest = scan()
            self._ended_at, self._cost = time.monotonic(), time.thread_time() - began


def scan() -> OpenFiles:
    """Look at every process that we may see, other than our own."""
    taken_at = time.monotonic()
    pids = set(psutil.pids()) - {os.getpid()} if pid_scope() else ()
    known_as, mounts = functools.cache(describe), _link("/proc/self/ns/mnt")
    holders: list[Writer] = []
    feeders: dict[str, list[tuple[int, int]]] = defaultdict(list)  # By pipe: process and fd.
    for pid in pids:
        for fd, link in _outputs(pid):
            if not link.startswith("/"):
                feeders[link].append((pid, fd))
            elif process := known_as(pid):
                same = _link(f"/proc/{pid}/ns/mnt") == mounts
                holders.append(Writer(process, link, _inode(pid, fd), fd, fd in (1, 2), link, same))

    def with_feeders(writer: Writer, depth: int = 0) -> list[Writer]:
        """A relay writes on behalf of whoever feeds it, and is no writer if that is no job."""
        is_relay = writer.process.name in _RELAYS and depth < _LONGEST_PIPELINE
        pipe = _link(f"/proc/{writer.process.pid}/fd/0") if is_relay else ""
        fed = [
            writer._replace(process=process, fd=fd, console=True, link=pipe)
            for pid, fd in feeders.get(pipe, ())
            if (process := known_as(pid))
        ]
        jobs = [each for feeder in fed for each in with_feeders(feeder, depth + 1)]
        return [writer, *jobs] if writer.process.may_be_job and (jobs or not fed) else []

    writers = [each for holder in holders for each in with_feeders(holder)]
    known = {writer.process for writer in writers}
    known |= {parent for each in known if (parent := known_as(each.parent))}
    worlds = {each.pid: world(each.pid) for each in known if not each.is_wrapper}
    return OpenFiles(writers, known, taken_at, worlds)


@fallback("", psutil.Error)
def world(pid: int) -> str:
    """What the ranks of one job have in common, if only their parent; empty for other processes."""
    process = psutil.Process(pid)
    variables, command, parent = process.environ(), process.cmdline(), process.ppid()
    if "LOCAL_RANK" in variables:
        variables.setdefault("WORLD_SIZE", "unknown")
    for size, *shared in _RANK_VARIABLES:
        if variables.get(size, "1") != "1":
            return " ".join(variables.get(each, "") for each in shared).strip() or str(parent)
    is_worker = "TORCHELASTIC_RUN_ID" in variables or "--multiprocessing-fork" in command
    return str(parent) if is_worker or command == psutil.Process(parent).cmdline() else ""


def still_open(writer: Writer) -> bool:
    """Whether the process holds the file yet, under whatever name rotation has given it."""
    pid, fd = writer.process.pid, writer.fd
    link = _link(f"/proc/{pid}/fd/{fd}")
    return link == writer.link or (link.startswith("/") and 0 < writer.inode == _inode(pid, fd))


def is_gone(process: Process) -> bool:
    """Whether it is certain to have ended. One that is hidden from us has not."""
    with contextlib.suppress(psutil.Error, OSError):
        found = psutil.Process(process.pid)
        # A process whose first thread has ended shows as a zombie while its others go on.
        dead = found.status() == psutil.STATUS_ZOMBIE and found.num_threads() <= 1
        return dead or _started(found) != process.started
    try:
        os.kill(process.pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def ptrace_scope() -> int:
    """How far Yama limits which processes may read another's memory. 0 where there is no Yama."""
    return int(_setting("yama/ptrace_scope") or 0)


def uptime() -> float:
    """The time on the clock of `Process.started`."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@functools.cache
def pid_scope() -> str:
    """Names the boot and the namespace in which process ids hold. Empty if none can be seen."""
    if _link("/proc/self") != str(os.getpid()):
        return ""
    first = describe(1)  # The number of a namespace is used again once it has ended.
    boot, namespace = _setting("random/boot_id"), _link("/proc/self/ns/pid")
    return f"{boot} {namespace} {first.started if first else ''}"


@fallback(())  # It has ended, or is another user's.
def _outputs(pid: int) -> list[tuple[int, str]]:
    """Each file that is open for writing, and each such pipe among the standard streams."""
    links = {int(fd): _link(f"/proc/{pid}/fd/{fd}") for fd in os.listdir(f"/proc/{pid}/fd")}
    return [(fd, link) for fd, link in links.items() if _is_output(pid, fd, link)]


@fallback(False)
def _is_output(pid: int, fd: int, link: str) -> bool:
    is_file = link.startswith("/") and not link.startswith(_NOT_FILES)
    is_wanted = is_file or (fd in (1, 2) and link.startswith("pipe:"))
    return is_wanted and bool(os.lstat(f"/proc/{pid}/fd/{fd}").st_mode & stat.S_IWUSR)


@fallback(None, psutil.Error)
def describe(pid: int) -> Process:
    found = psutil.Process(pid)
    with found.oneshot():
        return Process(pid, _started(found), found.name(), found.ppid())


def _started(process: psutil.Process) -> float:
    return round(process.create_time() - psutil.boot_time(), 2)


@fallback("")
def _link(path: str) -> str:
    return os.readlink(path)


@fallback("")
def _setting(name: str) -> str:
    return Path("/proc/sys/kernel", name).read_text().strip()


@fallback(0, IndexError, ValueError)
def _inode(pid: int, fd: int) -> int:
    """Linux tells it from 5.14."""
    with open(f"/proc/{pid}/fdinfo/{fd}", "rb", buffering=0) as info:
        return int(info.read(256).partition(b"\nino:")[2].split()[0])
