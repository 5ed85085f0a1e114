"""Which of a dying job's errors is the cause, whose it is, and what the alert says of it."""

import json
import signal

import pytest

from monitor.core.cause_table import shipped_causes
from monitor.core.events import JobAlive, JobExited, JobGone
from monitor.parse.keys.trainers import known_lines
from tests.support.corpus import read_log
from tests.support.job import HOUR, TRACEBACK, Job

SLURM = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00"
TIME_LIMIT = SLURM + " DUE TO TIME LIMIT ***\n"
OOM_KILL = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n"
RAY = "(Engine pid=12) ERROR 03-09 12:48:54 [core.py:9] "
PEER = "RuntimeError: [/build/gloo/transport/tcp/pair.cc:5] Connection closed by peer"
GLOO = "RuntimeError: [/build/gloo/tcp/buffer.cc:7] Timed out waiting 900ms for recv operation"
NCCL = "torch.distributed.DistBackendError: NCCL error in: /a/b/Utils.cpp:3, unhandled cuda error"
GPU = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
FULL = "OSError: [Errno 28] No space left on device"
STALE = "OSError: Stale file handle"
PORT = "n3:21:39 [0] net_ib.cc:9 NCCL WARN NET/IB : Got async event : port error\n"
CHAIN = "\nDuring handling of the above exception, another exception occurred:\n\n"
LIBRARY = "/env/lib/python3.12/site-packages/"
RESUMING = "Resuming from the last checkpoint\n"


def raised(error, *frames):
    """In train.py, and then in these frames, each a path and a function."""
    frames = (each.split(":") for each in frames)
    lines = (f'  File "{path}", line 5, in {name}\n    go()\n' for path, name in frames)
    return f"{TRACEBACK}{''.join(lines)}{error}\n"


def on_rank(rank, *error):
    return "".join(f"[rank{rank}]: {line}\n" for line in raised(*error).splitlines())


def in_task(task, text):
    """As `srun --label` prints it."""
    return "".join(f"{task:2}: {line}\n" for line in text.splitlines())


def timed_out(*ranks):
    line = "[rank{0}]:[E Group.cpp:5] [Rank {0}] Watchdog caught collective operation timeout: W\n"
    return "".join(map(line.format, ranks))


def torchrun(rank, status, others=((0, -15),)):
    def entry(rank, status):
        return (
            f"[0]:\n  host      : n{rank // 8}\n  rank      : {rank} (local_rank: {rank % 8})\n"
            f"  exitcode  : {status} (pid: 9{rank})\n"
        )

    return (
        f"E0101 api.py:8] failed (exitcode: {status}) local_rank: {rank % 8} (pid: 9{rank}) of p\n"
        + raised("torch.distributed.errors.ChildFailedError:", LIBRARY + "torch/run.py:main")
        + f"Failures:\n{''.join(entry(*each) for each in others)}"
        + f"Root Cause (first observed failure):\n{entry(rank, status)}"
    )


def crash_of(text):
    (crash,) = Job().train(20).write(text).wait(120).alerts
    assert (crash.kind, crash.severity) == ("crash", "critical")
    return crash


#: One error: the kind, whether a restart helps, and words of the summary or the advice.
ERRORS = [
    (raised("KeyError: 'x'"), "code no (KeyError: 'x') in <module> (train.py:9) after step 20"),
    (raised("gym.error.NameNotFound: no Pong"), "code no NameNotFound: no Pong"),
    (raised("triton.errors.OutOfResources: Required: 9, limit: 8"), "code no 8) in <module>"),
    (raised("google.exceptions.ServiceUnavailable: 503 Try again"), "network once service"),
    (raised("TypeError: ufunc 'isnan' not supported"), "code no Fix the code"),
    (raised("FileNotFoundError: No such file: '/runs/inf/a.yaml'"), "code no a.yaml"),
    (raised(GPU), "gpu_memory no micro-batch"),
    (raised("ResourceExhaustedError: OOM when allocating"), "gpu_memory no GPU memory"),
    (raised("ValueError: No available memory for the cache blocks."), "gpu_memory no GPU memory"),
    (raised("RuntimeError: CUDA-capable device(s) is/are busy or unavailable"), "gpu_memory once"),
    (raised("RuntimeError: DefaultCPUAllocator: can't allocate memory"), "host_memory no --mem"),
    (raised("numpy._ArrayMemoryError: Unable to allocate 9 GiB"), "host_memory no RAM"),
    (raised("ray.exceptions.OutOfMemoryError: Task was killed"), "host_memory no RAM"),
    ("srun: error: gpu1: task 3: Out Of Memory\n", "host_memory no RAM"),
    ("TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.\n", "host_memory no RAM"),
    (raised("RuntimeError: DataLoader worker (pid 3) is killed by signal: Killed."), "host_memory"),
    (raised("RuntimeError: worker (pid 3) is killed by signal: Bus error."), "host_memory no shm"),
    (
        raised("RuntimeError: unable to write to file </torch_1>: No space"),
        "host_memory no shm",
    ),
    (raised(FULL, "/lib/python3/multiprocessing/synchronize.py:__init__"), "host_memory no shm"),
    (raised(FULL), "disk no quota"),
    (raised("RuntimeError: [enforce fail at inline_container.cc:6] . unexpected pos 9"), "disk no"),
    (raised("OSError: [Errno 116] Stale file handle"), "disk once mount"),
    (raised("RuntimeError: uncorrectable ECC error encountered"), "hardware elsewhere Exclude"),
    ("NVRM: Xid (PCI:0000:3b:00): 119, Timeout waiting for GSP\n", "hardware elsewhere Exclude"),
    ("NVRM: Xid (PCI:0000:3b:00): 31, MMU Fault\n", "code once GPU fault"),
    (raised("RuntimeError: CUDA error: unknown error"), "hardware once Xid"),
    ("srun: error: Node failure on n2\n", "hardware yes lost a node"),
    ("=>> PBS: job killed: walltime 3620 exceeded limit 3600\n", "time_limit yes more time"),
    (raised("requests.exceptions.ReadTimeout: timed out"), "network once service"),
    (raised("RuntimeError: closed", LIBRARY + "httpx/_client.py:send"), "network once service"),
    (raised("aiohttp.ServerDisconnectedError: Server disconnected"), "network once service"),
    (raised("openai.InternalServerError: Error code: 503"), "network once service"),
    (raised("ClientError: An error occurred (SlowDown) when calling Put"), "network once service"),
    (raised("ClientError: An error occurred (NoSuchKey) when calling Get"), "code no NoSuchKey"),
    (raised("XlaRuntimeError: DEADLINE_EXCEEDED: Barrier timed out."), "peer once victim"),
    (raised("ray.exceptions.ObjectLostError: All copies are lost"), "peer once own log"),
    (raised("ray.exceptions.ObjectStoreFullError: It is full"), "host_memory no RAM"),
    (raised("RuntimeError: Engine core failed. See root cause above."), "code once passes on"),
    (raised("RuntimeError: CUDA unknown error - this may be"), "hardware once Xid"),
    (raised("AttributeError: 'module' has no attribute 'TimeoutError'"), "code no Fix the code"),
    (raised("TypeError: unexpected keyword argument 'error_if_nonfinite'"), "code no Fix the code"),
    (raised("api.RendezvousTimeoutError"), "network once MASTER_ADDR"),
    (raised("DistNetworkError: could not listen, name: EADDRINUSE"), "environment once port"),
    (raised("ImportError: a.so: undefined symbol: f"), "environment no driver"),
    ("Received 1 death signal, shutting down workers\n", "environment yes tmux"),
    (raised("PIL.UnidentifiedImageError: cannot identify image file 'a.jpg'"), "data no sample"),
    (raised("EOFError: Ran out of input", LIBRARY + "torch/serialization.py:load"), "data once"),
    (raised("ValueError: Input contains NaN"), "numerics once learning rate"),
    (raised("RuntimeError: boxes contain Inf/NaN. It has diverged"), "numerics once"),
    (raised(PEER), "peer once failed first"),
    (
        "(raylet) A worker died or was killed while executing (SIGKILL?)\n",
        "peer once own log",
    ),
    ("run.sh: line 3:  41 Segmentation fault (core dumped) python\n", "code once FAULTHANDLER"),
    ("2026-01-01 01:02:03.4: F core/mgr.cc:20] Bad status: 1\n", "unknown once (Bad status: 1)"),
    ("F0124 14:42:50.61 315 mem.cpp:56] Check failed: ok\n", "unknown once (Check failed: ok)"),
    (
        "\r 3%|█ | 21/640 [00:31<56:41, 4.65s/it]Memory access fault by GPU node-5\n",
        "code once GPU fault (Memory access fault",
    ),
    (SLURM + " DUE TO TASK FAILURE ***\n", "unknown once other output"),
    ("[ERROR] [launch.py:3] ['python', 'nan'] exits with return code = -9\n", "host_memory once"),
    ("srun: error: n1: task 0: Exited with exit code 139\n", "code once SIGSEGV"),
    (
        "╭── Traceback (most recent call last) ──╮\n│ /a/b.py:3 in f │\n╰──╯\nTypeError: no\n",
        "code no (TypeError: no) in f (b.py:3)",
    ),
    (
        f'{RAY}Traceback (most recent call last):\n{RAY}  File "/a/b.py", line 2, in f\n'
        f"{RAY}TimeoutError: no answer.\n",
        "unknown once (TimeoutError: no answer) in f (b.py:2)",
    ),
]


@pytest.mark.parametrize(("text", "expected"), ERRORS)
def test_an_error_has_its_kind_and_its_advice(text, expected):
    crash, (kind, restart, words) = crash_of(text), f"{expected}  ".split(" ", 2)
    assert (crash.cause.kind, crash.cause.restart) == (kind, restart or "once")
    assert crash.cause.line in text
    assert words.strip() in " ".join([crash.summary, *crash.advice])
    assert ("micro-batch" in " ".join(crash.advice)) == (expected.startswith("gpu_memory no"))


#: Several errors: the kind, words of the line that is quoted, and the rank.
DEATHS = {
    "an error, and a rank that outlives it": (
        on_rank(1, "KeyError: 'x'") + on_rank(0, PEER) + torchrun(1, 1),
        ("code", "KeyError", 1),
    ),
    "two errors, of which the launcher knows the first": (
        on_rank(0, "OSError: late") + on_rank(1, "KeyError: 'x'") + torchrun(1, 1),
        ("code", "KeyError", 1),
    ),
    "a kill on another node": (on_rank(0, PEER) + torchrun(9, -9), ("host_memory", "-9", 9)),
    "a kill that the launcher lists second": (
        on_rank(0, PEER) + torchrun(0, 1, [(1, -9)]),
        ("host_memory", "-9", 1),
    ),
    "a segmentation fault": (on_rank(0, PEER) + torchrun(1, -11), ("code", "-11", 1)),
    "a task of Slurm's": (
        in_task(0, raised(PEER))
        + in_task(3, raised("KeyError: 1"))
        + "srun: error: n1: task 3: Exited with exit code 1\n",
        ("code", "KeyError", 3),
    ),
    "a task that lost its peer": (in_task(3, raised(PEER)), ("peer", "closed", None)),
    "a task with a launcher in it": (
        in_task(1, raised("KeyError: 1") + torchrun(9, 1)),
        ("code", "KeyError", 9),
    ),
    "an exit status": (torchrun(1, 3), ("unknown", "exitcode: 3", 1)),
    "a kill that Slurm explains": (torchrun(3, -9) + OOM_KILL, ("host_memory", "oom_kill", 3)),
    "a kill by mpirun's word": (
        "mpirun noticed that process rank 2 on node n exited on signal 9 (Killed).\n",
        ("host_memory", "signal 9", 2),
    ),
    "a kill by spawn's word": (
        raised("spawn.ProcessExitedException: process 2 terminated with signal SIGKILL"),
        ("host_memory", "SIGKILL", 2),
    ),
    "the launcher blames a rank that waited": (
        on_rank(2, GPU) + timed_out(5, 0) + torchrun(5, -6),
        ("gpu_memory", "out of memory", 2),
    ),
    "the same, and the error has no rank": (
        raised(GPU) + timed_out(5, 0) + torchrun(5, -6),
        ("gpu_memory", "out of memory", None),
    ),
    "the cause comes after the timeout": (
        timed_out(0, 1) + on_rank(2, "RuntimeError: CUDA error: uncorrectable NVLink error"),
        ("hardware", "NVLink", 2),
    ),
    "a hung rank is killed after the timeout": (
        timed_out(0) + torchrun(0, -6, [(1, -9)]) + "srun: error: n0: task 1: Killed\n",
        ("peer", "Watchdog", 1),
    ),
    "a warning before the timeouts": (PORT + timed_out(0, 1), ("network", "port error", None)),
    "a warning before an error of its own": (PORT + raised("KeyError: 1"), ("code", "Key", None)),
    "after NCCL's `Last error:`": (
        on_rank(3, NCCL + "\nncclUnhandledCudaError: failed\nLast error:\nFailure 'out of memory'"),
        ("gpu_memory", "Failure 'out of memory'", 3),
    ),
    "a kernel's assertion": (
        "Loss.cu:2: f: block: [0,0,0], thread: [4,0,0] Assertion `t < n_classes` failed.\n"
        + on_rank(1, "RuntimeError: CUDA error: device-side assert triggered"),
        ("code", "n_classes", 1),
    ),
    "inside Ray's wrapper": (
        raised("ray.exceptions.RayTaskError(KeyError): ray::f()\n  x\nKeyError: 'y'"),
        ("code", "KeyError: 'y'", None),
    ),
    "inside a data loader's wrapper": (
        raised("OSError: Caught OSError in DataLoader worker process 0.")
        + f"Original {raised('OSError: image file is truncated')}",
        ("data", "truncated", None),
    ),
    "while the end of the data was handled": (
        raised("StopIteration") + CHAIN + raised("KeyError: 1"),
        ("code", "KeyError", None),
    ),
    "an error in the clean-up": (
        raised("KeyError: 1") + CHAIN + raised("NameError: f"),
        ("code", "KeyError", None),
    ),
    "tracebacks that are mixed up": (
        TRACEBACK * 2 + f"{PEER}\nKeyError: 1\n",
        ("code", "KeyError", None),
    ),
    "an exception that Python ignores": (
        raised(FULL) + "Exception ignored in: f\n" + raised("RuntimeError: out of shared memory"),
        ("host_memory", "shared memory", None),
    ),
    "one that says nothing": (
        timed_out(3) + "Exception ignored in: f\n" + raised("TypeError: no"),
        ("peer", "Watchdog", None),
    ),
    "an error, and a hang until the time limit": (
        on_rank(1, "KeyError: 1") + TIME_LIMIT,
        ("code", "KeyError", 1),
    ),
    "the clean-up after the time limit": (
        TIME_LIMIT + raised("OSError: closed") + "srun: error: n0: task 1: Killed\n",
        ("time_limit", "TIME LIMIT", None),
    ),
    "the last words before a bare status": (
        "ERROR: the licence has run out\nsrun: error: n1: task 0: Exited with exit code 1\n",
        ("unknown", "licence", None),
    ),
    "the ranks of two launches": (
        raised("KeyError: 1")
        + "E0101 api.py:8] failed (exitcode: 1) local_rank: 2 (pid: 5) of p\n"
        + torchrun(3, 1),
        ("code", "KeyError", 2),
    ),
}


@pytest.mark.parametrize("name", DEATHS)
def test_a_root_cause_outranks_its_symptoms(name):
    text, (kind, quote, rank) = DEATHS[name]
    crash = crash_of(text)
    assert (crash.cause.kind, crash.cause.rank) == (kind, rank)
    assert quote in crash.cause.line
    assert quote in crash.excerpt[1]  # After the last step's line.


def test_the_labelled_causes(shared):
    labels = [json.loads(path.read_text()) for path in shared.glob("cases-3/*/label.json")]
    wanted = {it["id"]: it["cause"] for it in labels if it.get("cause") and it["incidents"]}
    assert len(wanted) == 8
    for name, want in wanted.items():
        cause = Job().write(read_log(shared, name).decode()).wait(120).alerts[-1].cause
        assert (name, cause.kind) == (name, want["kind"])
        assert want["quote"] in cause.line
        assert want["rank"] in (None, cause.rank)


def test_a_cause_in_the_other_file_revises_the_alert():
    job = Job().train(20).write(timed_out(0))
    (first,) = job.alerts
    (crash,) = job.write(on_rank(1, FULL), "job.err").alerts
    assert (first.cause.kind, crash.cause.kind, crash.id) == ("peer", "disk", first.id)


def test_a_warning_that_steps_followed_explains_nothing():
    (crash,) = Job().train(5).write(PORT).train(5).write(timed_out(0)).alerts
    assert crash.cause.kind == "peer"


def test_a_warning_explains_a_silent_death_and_is_none_by_itself():
    job = Job().train(20).write(PORT).wait(120)
    assert not job.alerts
    assert job.observe(JobGone()).alerts[0].cause.host == "n3"


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"n2: {line}\n" for line in on_rank(5, GPU).splitlines()),
        raised("RuntimeError: Rank 5, node n2, device 5, iteration 21: Unexpected result nan"),
    ],
)
def test_the_host_is_that_which_the_error_names(text):
    cause = crash_of(text).cause
    assert (cause.rank, cause.host) == (5, "n2")


def test_the_frame_is_the_users_innermost_on_the_rank_that_failed():
    one = on_rank(1, "KeyError: 1", "/job/data.py:load", LIBRARY + "pandas/frame.py:get")
    zero = on_rank(0, PEER, "/job/loop.py:step", LIBRARY + "torch/autograd.py:backward")
    lines = zip(one.splitlines(True), zero.splitlines(True), strict=True)
    crash = crash_of("".join(a + b for a, b in lines) + torchrun(1, 1))
    assert (crash.cause.where, crash.cause.host) == ("load (data.py:5)", "n0")
    assert crash.summary == (
        "The job died of an exception (KeyError: 1) in load (data.py:5) on rank 1 after step 20"
    )
    assert crash.excerpt[1:] == ("[rank1]: KeyError: 1",)


def test_the_frame_may_be_in_a_later_exception_of_the_chain():
    inner = raised("KeyError: 1").replace("train.py", LIBRARY + "pandas/index.py")
    assert crash_of(inner + CHAIN + raised("KeyError: 1", "a.py:f")).cause.where == "f (a.py:5)"


def test_the_fault_handler_gives_the_frame_of_a_segmentation_fault():
    crash = crash_of(
        "Fatal Python error: Segmentation fault\n\n"
        'Thread 0x07 (most recent call first):\n  File "/job/log.py", line 1 in wait\n\n'
        "Current thread 0x08 (most recent call first):\n"
        f'  File "{LIBRARY}cv2.py", line 2 in read\n  File "/job/data.py", line 3 in load\n'
        '  File "/job/train.py", line 4 in main\n' + torchrun(1, -11)
    )
    assert "(SIGSEGV) in load (data.py:3) on rank 1" in crash.summary


@pytest.mark.parametrize(
    ("text", "rank", "says"),
    [
        (on_rank(0, GLOO) + torchrun(0, 1, [(1, -15)]), 1, "(train.py:9). Rank 1 did not"),
        (timed_out(0, 1, 3, 4, 6, 7), None, "Ranks 2, 5 did not"),
        (timed_out(8, 9, 10, 12), 11, "Rank 11 did not"),
        (timed_out(0, 1) + torchrun(0, -6, [(1, -6)]), None, "only waited"),
        (timed_out(6), None, "only waited"),
    ],
)
def test_a_rank_that_timed_out_is_a_victim(text, rank, says):
    crash = crash_of(text)
    assert (crash.cause.kind, crash.cause.rank, crash.cause.where) == ("peer", rank, None)
    assert "victim" in crash.summary
    assert says in crash.summary
    assert ("did not" in crash.summary) == ("did not" in says)


def test_build_paths_crowd_out_no_message():
    path = "/build" * 60
    crash = crash_of(raised(f"RuntimeError: [{path}/ops.cc:12] the shapes differ"))
    assert "(RuntimeError: the shapes differ)" in crash.summary
    assert crash.excerpt[-1] == "RuntimeError: [ops.cc:12] the shapes differ"
    line = crash_of(raised(f"RuntimeError: {'so on ' * 200}uncorrectable ECC error")).cause.line
    assert (len(line), line[-9:]) == (500, "ECC error")


def test_the_line_holds_no_secret_and_no_training_text():
    crash = crash_of(raised("ValueError: api_key=hunter2 and prompt: 'my own private words'"))
    assert crash.cause.line == "ValueError: api_key=[redacted] and prompt: [text]"
    assert f"({crash.cause.line})" in crash.summary


@pytest.mark.parametrize(
    ("status", "kind", "says"),
    [
        (-signal.SIGSEGV, "code", "segmentation fault"),
        (137, "host_memory", "SIGKILL"),
        (-signal.SIGHUP, "environment", "SIGHUP"),
        (-signal.SIGABRT, "unknown", "SIGABRT"),
        (3, "unknown", "exit status 3"),
    ],
)
def test_an_exit_status_is_named(status, kind, says):
    (crash,) = Job().train(5).observe(JobExited(status=status)).alerts
    assert (crash.cause.kind, says in crash.summary) == (kind, True)


@pytest.mark.parametrize(
    ("steps", "error", "is_loop"),
    [(0, STALE, True), (10, STALE, True), (11, STALE, False), (0, PEER, False)],
)
def test_the_same_cause_with_no_progress_is_a_crash_loop(steps, error, is_loop):
    failed = JobExited(status=1)
    job = Job().train(20).write(raised(STALE)).observe(failed)
    job.step = 10
    first, second = job.write(RESUMING).train(steps).write(raised(error)).observe(failed).alerts
    assert (first.cause.restart, second.cause.restart) == ("once", "no" if is_loop else "once")
    assert ("crash loop: 2 deaths" in second.summary) == is_loop


def test_a_process_that_tries_again_before_it_dies_is_in_no_loop():
    job = Job().observe(JobAlive()).train(20)
    for _ in range(3):
        job.write("Loading the next shard\n" + raised(STALE)).wait(10)
    assert job.observe(JobExited(status=1)).alerts[-1].cause.restart == "once"


@pytest.mark.parametrize(
    ("names", "error", "checkpoint"),
    [
        ("c/1 c/2 c/3", "RuntimeError: PytorchStreamReader failed reading zip archive", "c/2"),
        ("c/1 c/2 c/3", "ValueError: Can't find a valid checkpoint at c/2", "c/1"),
        ("c/last c/last", "RuntimeError: PytorchStreamReader failed reading zip archive", None),
    ],
)
def test_a_resume_that_fails_on_a_checkpoint_points_to_the_one_before(names, error, checkpoint):
    job = Job()
    for name in names.split():
        job.train(5).write(f"Saved checkpoint to {name}\n")
    job.train(2).observe(JobExited(status=137)).write(RESUMING + raised(error))
    killed, damaged = job.observe(JobExited(status=1)).alerts
    assert (killed.checkpoint, damaged.checkpoint) == (name, checkpoint)


def test_the_broken_pipe_of_a_queue_is_no_death():
    frames = "queues.py:_feed", "connection.py:send_bytes", "connection.py:_send"
    text = raised("BrokenPipeError: [Errno 32]", *(f"/lib/multiprocessing/{it}" for it in frames))
    assert not Job().train(20).write(text).wait(120).alerts


def test_the_teardown_of_a_cancelled_job_is_silent_and_its_next_launch_is_not():
    job = Job().write("Loading the data\n").train(20).write(SLURM + " ***\n")
    job.write("Starting a graceful shutdown\n" + on_rank(0, PEER) + torchrun(1, -15))
    assert (job.wait(HOUR).story, job.status) == ([], "stopped")
    job.write("Resuming from step-20\n").write(TRACEBACK + "KeyError: 1\n", "job.err")
    (crash,) = job.wait(120).alerts
    assert crash.summary.endswith("before the first step of its new launch")


def test_every_error_that_the_rules_name_is_in_the_table():
    lines = known_lines()
    messages = [*lines.messages, *(each for trainer in lines.trainers for each in trainer.messages)]
    named = {each.why for each in messages if each.why and each.means in ("error", "death")}
    assert len(named) > 10
    assert named <= {cause.name for cause in shipped_causes()}
    assert all(cause.advice for cause in shipped_causes() if cause.weight != "harmless")
