"""`runvitals run`, with real processes, pipes and terminals."""

import multiprocessing
import os
import re
import select
import signal
import socket
import subprocess
import sys
import termios
import time

import httpx
import psutil
import pytest

from monitor.core.events import JobExited, JobStopped
from monitor.launch.job_end import JobEnd
from monitor.launch.messages import Exited, Signalled
from tests.support.daemon import COMMAND

COUNTS_SIGNALS = """
    def caught(number, _):
        os.write(1, b"<%d>\\n" % number)
    for number in (signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, caught)
"""


def theirs(stderr):
    return re.sub(rb"(?m)^runvitals: .*\n", b"", stderr)


def read_until(fd, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([fd], [], [], 60)[0], seen
        seen += (data := os.read(fd, 1))
        assert data, seen
    return seen


def is_gone(pid):
    """A dying process closes its pipes a moment before it shows as dead."""
    deadline = time.monotonic() + 10
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass
    return True


def test_input_output_and_environment_pass_through(jobs):
    data = bytes(range(256)) * 4000
    job = jobs.start("""
        sys.stdout.buffer.write(sys.stdin.buffer.read())
        print(*map(os.getenv, ("PYTHONUNBUFFERED", "OPENBLAS_NUM_THREADS")), file=sys.stderr)
    """)
    out, err = job.communicate(data, 60)
    assert (job.returncode, out, theirs(err)) == (0, data, b"1 None\n")
    assert b"runvitals: the job exited with status 0" in err
    assert jobs.fired() == []


@pytest.mark.parametrize(
    ("end", "status", "said", "fired"),
    [
        ("pass", 0, "finished", []),
        ("1 / 0", 1, "crashed", [("train", "crash")]),
        ("print('Training finished'); sys.exit(2)", 2, "crashed", [("train", "crash")]),
        ("os.kill(os.getpid(), 9)", 137, "crashed", [("train", "crash")]),
    ],
)
def test_the_exit_status_says_how_it_ended(jobs, end, status, said, fired):
    job = jobs.start(f"steps(1, 30); {end}")
    err = job.communicate(timeout=60)[1].decode()
    assert (job.returncode, jobs.fired()) == (status, fired)
    assert f"runvitals: train: {said}, step 30 of 100, loss 1.7" in err


@pytest.mark.parametrize(
    ("program", "status", "why"),
    [("no-such-program", 127, "command not found"), ("./notes", 126, "Permission denied")],
)
def test_a_command_that_cannot_start(jobs, program, status, why):
    (jobs.folder / "notes").touch()
    done = subprocess.run(
        [COMMAND, "run", "--", program], cwd=jobs.folder, env=jobs.env, capture_output=True
    )
    assert done.returncode == status
    assert done.stderr.decode() == f"runvitals: cannot start {program}: {why}\n"


@pytest.mark.parametrize(
    "flags",
    [
        ("--stop-on", "crash,nan"),
        ("--rules", "none.yaml"),
        ("--name", "{what}"),
        ("--resume-with", "-r"),
        ("--restart=1", "--resume-with", "'"),
    ],
)
def test_bad_settings_are_refused_before_the_job_starts(jobs, flags):
    job = jobs.start("print('started')", *flags)
    out, err = job.communicate(timeout=60)
    assert (job.returncode, out, err.count(b"\n")) == (2, b"", 1)


def test_a_signal_arrives_once_whether_sent_to_us_or_to_the_group(jobs):
    job = jobs.start(COUNTS_SIGNALS + "    steps(1, 30); print('ready'); time.sleep(60)")
    read_until(job.stdout.fileno(), b"ready\n")
    for send in (os.kill, os.killpg, os.kill):
        send(job.pid, signal.SIGINT)
        assert read_until(job.stdout.fileno(), b"\n") == b"<2>\n"
        os.kill(job.pid, signal.SIGUSR1)
        assert read_until(job.stdout.fileno(), b"\n") == b"<10>\n"
    job.terminate()
    out, err = job.communicate(timeout=60)
    assert (job.returncode, out, jobs.fired()) == (143, b"", [])
    assert b"train: stopped" in err


@pytest.mark.parametrize(("handler", "status"), [("signal.SIG_DFL", 143), ("lambda *_: exit()", 0)])
def test_a_sigterm_is_a_warning_at_once(jobs, handler, status):
    job = jobs.start(f"signal.signal(15, {handler}); steps(1, 30); print('ready'); time.sleep(60)")
    read_until(job.stdout.fileno(), b"ready\n")
    job.terminate()
    err = job.communicate(timeout=60)[1]
    assert (job.returncode, jobs.fired()) == (status, [("train", "stall")])
    assert b"(warning) at step 30: The job was stopped from outside" in err


def test_a_sigterm_that_the_job_got_over_hides_no_later_failure():
    ours, theirs = multiprocessing.Pipe()
    endings = []
    for status in (0, 3):
        end = JobEnd(os.getpid(), ours, uses_slurm=False)
        theirs.send(Signalled(signal.SIGTERM))
        theirs.send(Exited(status))
        endings.append([type(event) for _ in range(2) for event in end.poll(lambda _: None)])
    assert endings == [[JobStopped, JobExited], [JobExited]]


def test_stop_on_works_after_run_itself_was_killed(jobs):
    code = """
        with open("train.log", "w", buffering=1) as log:
            steps(1, 30, file=log); print(os.getpid()); wait_for("go")
            steps(31, 40, float("nan"), log); time.sleep(100)
    """
    job = jobs.start(code, "--stop-on", "nonfinite")
    trainer = psutil.Process(int(read_until(job.stdout.fileno(), b"\n")))
    read_until(job.stderr.fileno(), b"alerts go to")
    job.kill()
    (jobs.folder / "go").touch()
    job.communicate(timeout=60)
    assert is_gone(trainer.pid)


def test_a_terminal_stays_a_terminal(jobs):
    terminal, device = os.openpty()
    termios.tcsetwinsize(terminal, (30, 100))
    code = """
    print("ttys", *map(os.isatty, range(3)), *os.get_terminal_size(1))
    print("got", input("name? "))
    while os.get_terminal_size(1).columns == 100:
        time.sleep(0.02)
    print("resized", *os.get_terminal_size(2))
    breakpoint()
    """
    takes_terminal = "import os, sys, fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    before = [sys.executable, "-c", takes_terminal + "os.execv(sys.argv[1], sys.argv[1:])"]
    job = jobs.start(
        COUNTS_SIGNALS + code + "pass", before=before, stdin=device, stdout=device, stderr=device
    )
    assert b"ttys True True True 100 30\r\n" in read_until(terminal, b"name? ")
    os.write(terminal, b"\x03")
    read_until(terminal, b"<2>")
    os.kill(job.pid, signal.SIGUSR1)
    assert b"<2>" not in read_until(terminal, b"<10>")
    os.write(terminal, b"ada\n")
    read_until(terminal, b"got ada\r\n")
    termios.tcsetwinsize(terminal, (40, 120))
    assert b"resized 120 40" in read_until(terminal, b"(Pdb) ")
    os.write(terminal, b"p 6 * 7\n")
    read_until(terminal, b"42\r\n")
    os.write(terminal, b"c\n")
    read_until(terminal, b"no alert")
    assert job.wait(60) == 0
    os.close(terminal)
    os.close(device)


def test_a_closed_stdout_a_taken_port_and_no_state_stop_nothing(jobs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        code = "input(); steps(1, 30); print('x' * 200_000); sys.exit(3)"
        job = jobs.start(code, "--listen", listen, "--state-dir", "train.py/state")
        job.stdout.close()
        err = job.communicate(b"\n", 60)[1].decode()
    assert (job.returncode, jobs.fired()) == (3, [("train", "crash")])
    for fault in ("cannot write to stdout", "cannot listen on", "cannot keep state"):
        assert err.count(fault) == 1


def test_the_job_outlives_a_watcher_that_hangs_and_then_dies(jobs):
    job = jobs.start("input(); print(('x' * 999 + '\\n') * 20_000, end='done'); input()")
    read_until(job.stderr.fileno(), b"alerts go to")
    children = psutil.Process(job.pid).children()
    (watcher,) = [child for child in children if child.cmdline() == child.parent().cmdline()]
    watcher.suspend()
    job.stdin.write(b"\n")
    job.stdin.flush()
    assert job.stdout.read(20_000_004).endswith(b"done")
    watcher.kill()
    err = job.communicate(b"\n", 60)[1]
    assert job.returncode == 0
    assert b"some is not judged" in err
    assert b"no longer watched" in err


def test_a_background_process_is_not_awaited_and_can_still_print(jobs):
    job = jobs.start("subprocess.Popen(['sh', '-c', 'read line; echo $line; echo too >&2'])")
    assert job.wait(60) == 0
    out, err = job.communicate(b"uploaded\n", 60)
    assert (out, theirs(err)) == (b"uploaded\n", b"too\n")


def test_a_chatty_background_process_is_not_awaited_on_a_terminal(jobs):
    terminal, device = os.openpty()
    chatter = "while [ ! -e end ]; do printf .; sleep 0.05; done"
    job = jobs.start(f"subprocess.Popen(['sh', '-c', {chatter!r}])", stdout=device, stderr=device)
    try:
        assert job.wait(60) == 0
    finally:
        (jobs.folder / "end").touch()
        os.close(terminal)
        os.close(device)


@pytest.mark.parametrize("with_watcher", [False, True])
def test_the_job_outlives_kill_9_of_runvitals_and_can_still_print(jobs, with_watcher):
    job = jobs.start("steps(1, 30); input(); print('x' * 200_000); print('done'); sys.exit(3)")
    read_until(job.stderr.fileno(), b"alerts go to")
    run = psutil.Process(job.pid)
    watchers = [child for child in run.children() if child.cmdline() == run.cmdline()]
    for process in (run, *watchers[:with_watcher]):
        process.kill()
    assert job.communicate(b"\n", 60)[0].endswith(b"x" * 200_000 + b"\ndone\n")
    psutil.wait_procs(watchers, 60)
    assert jobs.fired() == [("train", "crash")] * (not with_watcher)


@pytest.mark.parametrize(
    "number", [signal.SIGXCPU, signal.SIGTRAP, signal.SIGURG, signal.SIGRTMIN + 3]
)
def test_any_signal_that_the_job_can_handle_reaches_it(jobs, number):
    job = jobs.start(f"signal.signal({number}, lambda *_: sys.exit(0)); print(); time.sleep(60)")
    read_until(job.stdout.fileno(), b"\n")
    job.send_signal(number)
    assert job.wait(30) == 0


def test_a_failing_exit_is_delivered_after_a_flood_and_through_an_outage(jobs):
    code = """
        for first in range(0, 1_500_000, 1000):
            print("\\n".join(f"step {n} loss 2.{n % 7}" for n in range(first, first + 1000)))
        raise KeyError("last")
    """
    jobs.webhook.script(*[503] * 6)
    job = jobs.start(code, stdout=subprocess.DEVNULL)
    job.communicate(timeout=90)
    (alert,) = jobs.webhook.alerts()
    assert re.search("KeyError: 'last'.* after step 1499999", alert["annotations"]["summary"])


@pytest.mark.parametrize(
    ("path", "prints", "loss", "taken"),
    [
        ("seed2/metrics.csv", False, 3, False),
        ("run2/metrics.csv", False, 3, False),
        ("outputs/adam/metrics.csv", False, 3, False),
        ("metrics.csv", True, 3, False),
        ("seed2/metrics.csv", True, 2, True),
        ("lightning_logs/version_0/metrics.csv", False, 3, True),
    ],
)
def test_a_file_of_no_known_writer_needs_other_evidence(jobs, path, prints, loss, taken):
    job = jobs.start(f"steps(1, 30 * {prints}); print('ready'); input()")
    read_until(job.stdout.fileno(), b"ready\n")
    read_until(job.stderr.fileno(), b"alerts go to")
    time.sleep(1)
    (jobs.folder / path).parent.mkdir(parents=True, exist_ok=True)
    rows = (f"{n},{loss - n / 100}\n" for n in range(1, 31))
    (jobs.folder / path).write_text("step,loss\n" + "".join(rows))
    assert (b"1 file read besides" in job.communicate(b"\n", 60)[1]) == taken


def test_a_file_that_another_process_has_open_is_not_taken(jobs):
    job = jobs.start("print('ready'); input()")
    read_until(job.stderr.fileno(), b"alerts go to")
    with (jobs.folder / "metrics.csv").open("w") as table:
        table.write("step,loss\n" + "".join(f"{n},{3 - n / 100}\n" for n in range(1, 31)))
        table.flush()
        assert b"no training step was recognised" in job.communicate(b"\n", 60)[1]


@pytest.mark.parametrize(("last", "status"), [(100, 0), (60, 128 + signal.SIGTERM)])
def test_stop_on_spares_a_silent_final_save_and_no_hang(jobs, last, status):
    (jobs.folder / "rules.yaml").write_text("detectors: {stall: {min_seconds: 1}}")
    job = jobs.start(
        f"steps(1, {last}); wait_for('saved')", "--stop-on=stall", "--rules=rules.yaml"
    )
    jobs.webhook.wait(jobs.fired, 60)
    if not status:
        (jobs.folder / "saved").touch()
    job.communicate(timeout=60)
    assert job.returncode == status


def test_stop_on_ends_the_job_and_its_orphans_with_one_alert(jobs):
    code = """
        signal.signal(signal.SIGTERM, lambda *_: steps(41, 50) or time.sleep(0.3) or 1 / 0)
        os.system("setsid sleep 100 & echo $! > orphan")
        steps(1, 20); print("Saved checkpoint to out/20"); steps(21, 30)
        steps(31, 40, float("nan")); time.sleep(100)
    """
    job = jobs.start(code, "--stop-on", "nonfinite,stall")
    bystander = subprocess.Popen(["sleep", "100"], cwd=jobs.folder)
    with bystander:
        err = job.communicate(timeout=60)[1].decode()
        assert bystander.poll() is None
        bystander.kill()
    assert (job.returncode, jobs.fired()) == (1, [("train", "nonfinite")])
    assert "ZeroDivisionError" in err
    assert "train: stopped, step 40" in err
    (alert,) = jobs.webhook.alerts()
    assert (
        "killed the job at step 40, for --stop-on. Resume from out/20"
        in alert["annotations"]["summary"]
    )
    assert is_gone(int((jobs.folder / "orphan").read_text()))


def test_two_jobs_in_one_folder_each_have_their_own_files(jobs):
    code = """
        out, loss = sys.argv[2:]
        wait_for("go")
        os.mkdir(out)
        with open(out + ".log", "w", buffering=1) as log:
            print("started", file=log)
            for name in (out + "/metrics.csv", out + "-unclaimed.csv"):
                with open(name, "w") as table:
                    table.write("step,loss\\n")
                    for n in range(1, 41):
                        table.write(f"{n},{loss if n > 30 else 2 - n / 100}\\n")
            wait_for("end")
    """
    (jobs.folder / "old.csv").write_text("step,loss\n1,nan\n")
    started, urls = {}, {}
    for name, loss in (("a", "1.6"), ("b", "nan")):
        arguments = ("--out", name, loss)
        started[name] = jobs.start(
            code, "--listen", "127.0.0.1:0", script=f"{name}.py", arguments=arguments
        )
    for name, job in started.items():
        urls[name] = read_until(job.stderr.fileno(), b"\n").split()[-1].decode()
    (jobs.folder / "go").touch()
    for name, url in urls.items():
        wanted = {"-", str(jobs.folder / f"{name}.log"), str(jobs.folder / name / "metrics.csv")}
        for _ in range(600):
            runs = httpx.get(f"{url}/api/v1/runs", trust_env=False, verify=False).json()["runs"]
            if runs and wanted <= set(runs[0]["paths"]):
                break
            select.select([], [], [], 0.1)
        assert [set(run["paths"]) for run in runs] == [wanted]
    (jobs.folder / "end").touch()
    assert [job.wait(60) for job in started.values()] == [0, 0]
    assert jobs.fired() == [("b", "nonfinite")]


def test_what_an_earlier_job_left_and_what_is_excluded_are_not_judged(jobs):
    old = "".join(f"{n},{2 - n / 100 if n < 60 else 'nan'}\n" for n in range(1, 70))
    (jobs.folder / "metrics.csv").write_text("step,loss\n" + old)
    code = """
        with open("metrics.csv", "a") as table:
            table.writelines(f"{n},{3 - n / 100}\\n" for n in range(1, 21))
        open("eval.csv", "w").write("step,loss\\n1,nan\\n")
    """
    err = jobs.start(code, "--exclude", "eval.*").communicate(timeout=60)[1].decode()
    assert "finished, step 20, loss 2.8, 1 file read besides its output, no alert" in err


@pytest.mark.parametrize(("last", "fired"), [(30, [("stdin", "crash")]), (100, [])])
def test_a_pipe_into_watch_that_ends_short_of_the_plan_is_a_crash(jobs, last, fired):
    log = "".join(f"step {n}/100 loss {2 - n / 100:.4f}\n" for n in range(1, last + 1))
    subprocess.run(
        [COMMAND, "watch", "-"], input=log.encode(), env=jobs.env, timeout=60, check=True
    )
    assert jobs.fired() == fired


def test_a_copy_of_the_output_that_is_found_after_the_death_is_no_second_one(jobs):
    code = """
        import io
        print("Loading checkpoint shards: 100%", file=(text := io.StringIO()))
        steps(1, 30, file=text); print("RuntimeError: CUDA error: out of memory", file=text)
        print(text.getvalue(), flush=True); wait_for("go")
        copy = open("train.log", "w"); print(text.getvalue(), file=copy, flush=True)
        time.sleep(3); sys.exit(1)
    """
    (jobs.folder / "rules.yaml").write_text("detectors: {crash: {wait_seconds: 1}}")
    job = jobs.start(code, "--rules", "rules.yaml")
    read_until(job.stderr.fileno(), b"FIRING crash")
    (jobs.folder / "go").touch()
    assert b"1 alert\n" in job.communicate(timeout=60)[1]
