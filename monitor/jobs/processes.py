"""Which processes have which files open for writing.

psutil tells what a process is. Its `open_files` is not used, since it asks each file's own file
system about it, and that can hang. The links in /proc are read instead, and never followed. Where
there is no such /proc, no writer is seen.
"""

import contextlib
import functools
import os
import stat
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import psutil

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
_WAITERS = frozenset({"sleep", "slurm_script", "slurmstepd"})
#: A variable that shows a process to be a rank, and then those that its job's ranks share.
_RANK_VARIABLES = (
    ("LOCAL_RANK", "MASTER_ADDR", "MASTER_PORT"),
    ("WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID", "SLURM_STEP_ID"),
    ("OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"),
)
_NOT_FILES = ("/dev/null", "/dev/pts/", "/dev/tty", "/dev/nvidia", "/proc/", "/sys/", "/memfd:")
#: Scans take at most this share of a core, and those that are urgent at most that one.
_SHARE, _URGENT_SHARE = 0.01, 0.1


class Process(NamedTuple):
    pid: int
    started: float  #: Seconds after boot, which no change of the clock moves.
    name: str
    parent: int  #: Its parent's id.

    @property
    def is_wrapper(self) -> bool:
        """Whether it is a shell, `tee` or the like, which may precede or outlive a trainer."""
        name = self.name
        return name in _RELAYS or name in _SHELLS or name in _WAITERS or name.endswith(".sh")


class Writer(NamedTuple):
    """One process, and one file that it has open for writing."""

    process: Process
    path: str  #: As the process sees it, with no symbolic link in it.
    inode: int  #: 0 if the kernel does not tell.
    fd: int
    console: bool  #: The file gets its stdout or stderr, perhaps through `tee`.
    link: str  #: What `fd` refers to: the file, or a pipe that leads to it.
    same_mounts: bool  #: Whether a path means to it what it does to us.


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
        self._firsts: dict[str, Process] = {}
        for process in sorted(self._known.values(), key=lambda each: each.started):
            self._firsts.setdefault(self._worlds.get(process.pid, ""), process)
        self._by_path: dict[str, list[Writer]] = defaultdict(list)
        self._by_inode: dict[tuple[int, str], list[Writer]] = defaultdict(list)
        for writer in writers:
            self._by_path[writer.path].append(writer)
            if writer.inode:
                self._by_inode[writer.inode, os.path.basename(writer.path)].append(writer)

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
        by_inode = self._by_inode.get((inode, os.path.basename(path)), ())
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
        self._wanted, self._urgent = threading.Event(), threading.Event()
        self._ended_at = self._cost = 0.0

    def request(self, urgent: bool = False) -> None:
        """Ask for a scan that begins after now. `latest.taken_at` tells when it has come."""
        (self._urgent if urgent else self._wanted).set()

    def refresh(self) -> None:
        urgent = self._urgent.is_set()
        pause = self._cost / (_URGENT_SHARE if urgent else _SHARE)
        if (urgent or self._wanted.is_set()) and time.monotonic() - self._ended_at >= pause:
            self._wanted.clear()
            self._urgent.clear()
            began = time.thread_time()
            self.latest = scan()
            self._ended_at, self._cost = time.monotonic(), time.thread_time() - began


def scan() -> OpenFiles:
    """Look at every process that we may see, other than our own."""
    taken_at = time.monotonic()
    if not pid_scope():
        return OpenFiles(taken_at=taken_at)
    known_as, mounts = functools.cache(describe), _link("/proc/self/ns/mnt")
    writers: list[Writer] = []
    inputs: dict[int, str] = {}  # By process: the pipe that is its stdin.
    feeders: dict[str, list[tuple[int, int]]] = defaultdict(list)  # By pipe: process and fd.
    for pid in set(psutil.pids()) - {os.getpid()}:
        files = []
        for fd, link, writable in _descriptors(pid):
            if link.startswith("/"):
                files += [(fd, link)] * writable
            elif fd == 0:
                inputs[pid] = link
            elif writable:
                feeders[link].append((pid, fd))
        if files and (process := known_as(pid)) and _may_be_job(process):
            same = _link(f"/proc/{pid}/ns/mnt") == mounts
            writers += [
                Writer(process, path, _inode(pid, fd), fd, fd in (1, 2), path, same)
                for fd, path in files
            ]
    for relay in [each for each in writers if each.process.name in _RELAYS]:
        pipe = inputs.get(relay.process.pid, "")
        fed = [
            relay._replace(process=process, fd=fd, console=True, link=pipe)
            for pid, fd in feeders.get(pipe, ())
            if (process := known_as(pid))
        ]
        writers += [each for each in fed if _may_be_job(each.process)]
        if fed and not any(_may_be_job(each.process) for each in fed):
            writers.remove(relay)
    known: dict[int, Process] = {}
    for writer in writers:
        process = writer.process
        while process and process.pid not in known:
            known[process.pid] = process
            process = known_as(process.parent)
    worlds = {
        pid: world for pid, it in known.items() if not it.is_wrapper and (world := _world(pid))
    }
    return OpenFiles(writers, known.values(), taken_at, worlds)


def _world(pid: int) -> str:
    """What the ranks of one job have in common in their environment; empty for other processes."""
    with contextlib.suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        variables, command = process.environ(), process.cmdline()
        for name, *shared in _RANK_VARIABLES:
            if name in variables and (name == "LOCAL_RANK" or variables[name] != "1"):
                return " ".join(variables.get(each, "") for each in shared)
        parent = psutil.Process(process.ppid())
        if "--multiprocessing-fork" in command or command == parent.cmdline():
            return f"forked by {parent.pid}"
    return ""


def still_open(writer: Writer) -> bool:
    """Whether the process holds the file yet, under whatever name rotation has given it."""
    pid, fd = writer.process.pid, writer.fd
    link = _link(f"/proc/{pid}/fd/{fd}")
    return link == writer.link or (link.startswith("/") and 0 < writer.inode == _inode(pid, fd))


def is_gone(process: Process) -> bool:
    """Whether it is certain to have ended. One that is hidden from us has not."""
    try:
        found = psutil.Process(process.pid)
        # A process whose first thread has ended shows as a zombie while its others go on.
        dead = found.status() == psutil.STATUS_ZOMBIE and found.num_threads() <= 1
        return dead or _started(found) != process.started
    except (psutil.Error, OSError):
        try:
            os.kill(process.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def uptime() -> float:
    """The time on the clock of `Process.started`."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@functools.cache
def pid_scope() -> str:
    """Names the boot and the namespace in which process ids hold. Empty if none can be seen."""
    if _link("/proc/self") != str(os.getpid()):
        return ""
    boot = ""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    first = describe(1)  # The number of a namespace is used again once it has ended.
    return f"{boot} {_link('/proc/self/ns/pid')} {first.started if first else ''}"


def _descriptors(pid: int) -> Iterator[tuple[int, str, bool]]:
    """Each open file, and each pipe among the standard streams; and whether it is for writing."""
    try:
        folder = os.open(f"/proc/{pid}/fd", os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return
    try:
        for name in os.listdir(folder):
            with contextlib.suppress(FileNotFoundError):
                link, fd = os.readlink(name, dir_fd=folder), int(name)
                is_file = link.startswith("/") and not link.startswith(_NOT_FILES)
                if is_file or (fd <= 2 and link.startswith("pipe:")):
                    yield fd, link, bool(os.lstat(name, dir_fd=folder).st_mode & stat.S_IWUSR)
    except OSError:  # It has ended, or is another user's.
        return
    finally:
        os.close(folder)


def describe(pid: int) -> Process | None:
    try:
        found = psutil.Process(pid)
        with found.oneshot():
            return Process(pid, _started(found), found.name(), found.ppid())
    except (psutil.Error, OSError):
        return None


def _started(process: psutil.Process) -> float:
    return round(process.create_time() - psutil.boot_time(), 2)


def _may_be_job(process: Process) -> bool:
    return process.name not in _NOT_JOBS and not process.name.startswith(_NOT_JOB_PREFIXES)


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def _inode(pid: int, fd: int) -> int:
    """Linux tells it from 5.14."""
    try:
        with open(f"/proc/{pid}/fdinfo/{fd}", "rb", buffering=0) as info:
            return int(info.read(256).partition(b"\nino:")[2].split()[0])
    except (OSError, IndexError, ValueError):
        return 0
