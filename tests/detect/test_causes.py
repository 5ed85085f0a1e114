"""Which of a dying job's errors the alert names."""

import signal

import pytest

from monitor.core.events import JobExited
from tests.support.job import HOUR, TRACEBACK, Job

SLURM = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00"
RAY = "(Engine pid=12) ERROR 03-09 12:48:54 [core.py:9] "
PEER = "RuntimeError: [gloo/transport/tcp/pair.cc:5] Connection closed by peer\n"


def on_rank(rank, error):
    return "".join(f"[rank{rank}]: {line}\n" for line in (TRACEBACK + error).splitlines())


def torchrun(rank, status):
    return (
        f"{TRACEBACK}torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n"
        "Failures:\n[1]:\n  rank      : 0 (local_rank: 0)\n  exitcode  : -15 (pid: 8)\n"
        "Root Cause (first observed failure):\n[0]:\n"
        f"  rank      : {rank} (local_rank: 1)\n  exitcode  : {status} (pid: 9)\n"
    )


def launcher(rank, status):
    return f"E0101 api.py:8] failed (exitcode: {status}) local_rank: {rank} (pid: 9) of binary: p\n"


@pytest.mark.parametrize(
    ("text", "says", "advice"),
    [
        (on_rank(0, PEER) + launcher(1, -9) + torchrun(9, -9), "SIGKILL on rank 9", "dmesg"),
        (torchrun(1, -11), "segmentation fault (SIGSEGV) on rank 1", "PYTHONFAULTHANDLER"),
        (torchrun(1, 3), "(exit status 3) on rank 1", "first traceback"),
        (
            on_rank(0, "OSError: late") + on_rank(1, "KeyError: 'x'") + torchrun(1, 1),
            "(KeyError: 'x') on rank 1",
            "first traceback",
        ),
        (on_rank(0, PEER), "lost its connection to another rank", "failed first"),
        (
            f"{TRACEBACK}ray.exceptions.RayTaskError(KeyError): ray::f()\n  x\nKeyError: 'y'\n",
            "(KeyError: 'y')",
            "first traceback",
        ),
        (
            f"{RAY}Traceback (most recent call last):\n{RAY}TimeoutError: no answer.\n",
            "(TimeoutError: no answer)",
            "first traceback",
        ),
        (
            f"{TRACEBACK}OSError: Caught OSError in DataLoader worker process 0.\n"
            f"Original {TRACEBACK}OSError: image is truncated\n",
            "(OSError: image is truncated)",
            "first traceback",
        ),
        (
            "╭── Traceback (most recent call last) ──╮\n│ a.py:3 in f │\n╰──╯\nTypeError: no\n",
            "(TypeError: no)",
            "first traceback",
        ),
        (TRACEBACK + "RuntimeError: uncorrectable ECC error encountered\n", "hardware", "Exclude"),
        ("NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n", "hardware", "Exclude"),
        (TRACEBACK + "OSError: [Errno 28] No space left on device\n", "disk space", "quota"),
        (
            TRACEBACK + "RuntimeError: DataLoader worker (pid 3) is killed by signal: Bus error.\n",
            "bus error",
            "/dev/shm",
        ),
        (TRACEBACK + "ResourceExhaustedError: OOM when allocating\n", "out of memory", "batch"),
        ("run.sh: line 3:  41 Segmentation fault (core dumped) python\n", "segmentation", "driver"),
        ("2026-01-01 01:02:03.4: F core/mgr.cc:20] Bad status: 1\n", "(Bad status: 1)", "driver"),
        ("F0124 14:42:50.61 315 mem.cpp:56] Check failed: ok\n", "(Check failed: ok)", "driver"),
        (
            "\r 3%|█ | 21/640 [00:31<56:41, 4.65s/it]Memory access fault by GPU node-5\n",
            "GPU fault (Memory access fault",
            "CUDA_LAUNCH_BLOCKING",
        ),
        ("(raylet) A worker died or was killed while executing a task\n", "lost a worker", "own"),
        ("Received 1 death signal, shutting down workers\n", "SIGHUP", "tmux"),
        (SLURM + " DUE TO TASK FAILURE ***\n", "exited with an error", "first traceback"),
        ("=>> PBS: job killed: walltime 3620 exceeded limit 3600\n", "time limit", "more time"),
        ("TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.\n", "memory", "batch"),
        ("[ERROR] [launch.py:3] ['python'] exits with return code = -9\n", "SIGKILL", "dmesg"),
        (
            "mpirun noticed that process rank 2 on node n exited on signal 9 (Killed).\n",
            "SIGKILL on rank 2",
            "dmesg",
        ),
    ],
)
def test_the_alert_names_the_cause_and_what_to_do(text, says, advice):
    (crash,) = Job().train(20).write(text).wait(120).alerts
    assert (crash.kind, crash.severity) == ("crash", "critical")
    assert says in crash.summary
    assert advice in " ".join(crash.advice)


@pytest.mark.parametrize(
    ("status", "says"),
    [
        (-signal.SIGSEGV, "segmentation fault"),
        (137, "SIGKILL after step 5. The usual reason is that the host ran out of memory"),
        (-signal.SIGABRT, "SIGABRT"),
        (3, "exit status 3"),
    ],
)
def test_an_exit_status_is_named(status, says):
    (crash,) = Job().train(5).observe(JobExited(status=status)).alerts
    assert says in crash.summary


def test_the_teardown_of_a_cancelled_job_is_silent_and_its_next_launch_is_not():
    job = Job().write("Loading the data\n").train(20).write(SLURM + " ***\n")
    job.write("Starting a graceful shutdown\n" + on_rank(0, PEER) + torchrun(1, -15))
    assert (job.wait(HOUR).story, job.status) == ([], "stopped")
    job.write("Resuming from step-20\n").write(TRACEBACK + "KeyError: 1\n", "job.err")
    (crash,) = job.wait(120).alerts
    assert crash.summary.endswith("(KeyError: 1) before the first step of its new launch")
