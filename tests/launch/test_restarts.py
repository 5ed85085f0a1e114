"""`run --restart`, with real processes. A pause is 5 seconds, so the jobs run at once."""

import json
import re
import signal
import subprocess

import pytest

from monitor.core.events import CheckpointSaved
from monitor.daemon.runs.checkpoints import last_before, whole_checkpoints
from tests.launch.test_run import is_gone, read_until
from tests.support.job import TRACEBACK

RESUMES = """
import json
attempt, checkpoint = os.getenv("RUNVITALS_ATTEMPT"), os.getenv("RUNVITALS_CHECKPOINT")
with open(sys.argv[0] + ".starts", "a") as starts:
    print(json.dumps([attempt, checkpoint, *sys.argv[2:]]), file=starts)
def train(last, first=1, loss=None):
    for n in range(int(checkpoint.rpartition("-")[2]) + 1 if checkpoint else first, last + 1):
        steps(n, n, loss)
        if n % 10 == 0:
            os.makedirs(path := f"{sys.argv[0][:-3]}/ckpt-{n}", exist_ok=True)
            print("Saving checkpoint to", path)
"""
KILL = "os.kill(os.getpid(), 9)"
#: The job, how often it may be restarted, its exit status, and its alerts.
CASES = {
    "killed_while_saving": (
        f"train(100) if attempt else (train(30), {KILL})",
        *(3, 0, [("warning", "restarts it in 5 s (1 of 3), from {}/ckpt-20")]),
    ),
    "bug": (
        "train(25); {}['input_ids']",
        *(3, 1, [("critical", "does not restart it, since that would not help")]),
    ),
    "loop": (f"train(25); {KILL}", 3, 137, [("warning", "(1 of 3)"), ("critical", "crash loop")]),
    "dies_at_once": (
        f"attempt or train(25); {KILL}",
        *(3, 137, [("warning", "(1 of 3)"), ("critical", "crash loop")]),
    ),
    "too_often": (
        f"train(15 + 10 * int(attempt or 1)); sys.exit(3) if attempt == '3' else {KILL}",
        2,
        3,
        [
            ("warning", "in 5 s (1 of 2), from {}/ckpt-20"),
            ("warning", "in 10 s (2 of 2), from {}/ckpt-30"),
            ("critical", "it has had its 2 restarts"),
        ],
    ),
    "hangs_once": (
        "train(100) if attempt else (train(25), time.sleep(100))",
        *(1, 0, [("warning", "The job is in <module> (hangs_once.py:")]),
    ),
    "hangs_again": (
        "train(25); time.sleep(100)",
        3,
        143,
        [("warning", "(1 of 3)"), ("critical", "hung again with no progress, and has killed it")],
    ),
    "trainer": (
        f"""
steps(21 if attempt else 1, 100 if attempt else 30)
for n in [] if attempt else [10, 20, 30]:
    os.makedirs(f"{{sys.argv[1]}}/checkpoint-{{n}}")
    history = [{{"loss": 2 - n / 100, "step": n}} for n in range(1, n + 1)]
    with open(f"{{sys.argv[1]}}/checkpoint-{{n}}/trainer_state.json", "w") as file:
        n < 30 and json.dump({{"global_step": n, "log_history": history, "max_steps": 100}}, file)
attempt or {KILL}""",
        *(1, 0, [("warning", "from {}/checkpoint-20")]),
    ),
    "nan_first": (
        f"train(100) if attempt else (train(15), train(35, 16, float('nan')), {KILL})",
        *(1, 0, [("critical", "nan"), ("warning", "from {}/ckpt-10")]),
    ),
    "no_checkpoint": (
        f"steps(1, 100) if attempt else (steps(1, 5), {KILL})",
        *(1, 0, [("warning", "with no checkpoint known")]),
    ),
}


def alerts(jobs, run):
    firing = [it for it in jobs.webhook.alerts() if it["status"] == "firing"]
    return [
        (it["labels"]["severity"], it["annotations"]["summary"])
        for it in firing
        if it["labels"]["run"] == run
    ]


def starts(jobs, run):
    return list(map(json.loads, (jobs.folder / f"{run}.py.starts").read_text().splitlines()))


def test_what_is_restarted_from_where_and_what_is_told(jobs):
    rules = "{version: 1, detectors: {stall: {min_seconds: 3, factor: 4}}}"
    (jobs.folder / "rules.yaml").write_text(rules)
    started = {}
    for run, (code, most, *_) in CASES.items():
        flags = f"--restart={most}", "--resume-with=--resume '{checkpoint}'"
        flags += ("--rules=rules.yaml",) * run.startswith("hangs")
        started[run] = jobs.start(RESUMES + code, *flags, script=f"{run}.py", arguments=[run])
    for run, (_, _, status, expected) in CASES.items():
        said, told = started[run].communicate(timeout=180)[1].decode(), alerts(jobs, run)
        assert started[run].returncode == status, said
        assert [severity for severity, _ in told] == [severity for severity, _ in expected], said
        for (_, summary), (_, words) in zip(told, expected, strict=True):
            assert words.format(jobs.folder / run) in summary.replace("NaN", "nan")
        shown = re.findall(r"FIRING \w+ \((\w+)\)", said)
        assert shown == [severity for severity, _ in told], said
        assert len(starts(jobs, run)) == 1 + sum(severity == "warning" for severity, _ in told)
    checkpoint = str(jobs.folder / "killed_while_saving/ckpt-20")
    assert starts(jobs, "killed_while_saving") == [
        [None, None],
        ["2", checkpoint, "--resume", checkpoint],
    ]
    assert starts(jobs, "no_checkpoint") == [[None, None], ["2", None]]
    latest = {it["annotations"]["incident"]: it for it in jobs.webhook.alerts()}
    still_open = [it["labels"]["run"] for it in latest.values() if it["status"] == "firing"]
    assert sorted(still_open) == sorted(run for run in CASES if CASES[run][2])


#: The job's output folder takes 3 seconds to list.
SLOW_DISK = """
import os, time
def scandir(path, scandir=os.scandir):
    time.sleep(3 * str(path).endswith("/out"))
    return scandir(path)
os.scandir = scandir
"""


def test_a_restart_waits_for_a_slow_search_for_the_last_checkpoint(jobs, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(SLOW_DISK)
    jobs.env["PYTHONPATH"] = str(site)
    job = jobs.start(RESUMES + CASES["trainer"][0], "--restart=1", arguments=["out"])
    job.communicate(timeout=90)
    assert starts(jobs, "train")[1] == ["2", str(jobs.folder / "out/checkpoint-20")]


def test_a_job_that_hangs_after_its_error_is_dealt_with_once(jobs):
    rules = "{version: 1, detectors: {stall: {min_seconds: 3, factor: 4}}}"
    (jobs.folder / "rules.yaml").write_text(rules)
    hang = f"train(25), print({TRACEBACK!r} + sys.argv[1] + ': no'), time.sleep(100)"
    code = f"{RESUMES}train(100) if attempt else ({hang})"
    bug, outage = (
        jobs.start(code, "--restart=1", "--rules=rules.yaml", script=f"{it}.py", arguments=[it])
        for it in ("KeyError", "ConnectionError")
    )
    assert b"would not help, and has killed it" in bug.communicate(timeout=90)[1]
    outage.communicate(timeout=90)
    assert (bug.returncode, outage.returncode) == (143, 0)
    assert {severity for severity, _ in alerts(jobs, "ConnectionError")} == {"warning"}


def test_what_is_left_is_ended_first_and_nothing_else(jobs):
    code = f"""
if not attempt:
    os.system("setsid sleep 100 & echo $! > orphan"); train(25); {KILL}
stat = f"/proc/{{int(open('orphan').read())}}/stat"
assert not os.path.exists(stat) or ") Z" in open(stat).read()
train(100)
"""
    job = jobs.start(RESUMES + code, "--restart=1")
    with subprocess.Popen(["sleep", "100"], cwd=jobs.folder) as bystander:
        said = job.communicate(timeout=90)[1].decode()
        assert bystander.poll() is None
        bystander.kill()
    assert job.returncode == 0, said
    assert is_gone(int((jobs.folder / "orphan").read_text()))


@pytest.mark.parametrize(
    ("number", "severities"),
    [(signal.SIGINT, ["warning"]), (signal.SIGTERM, ["warning", "critical"])],
)
def test_a_signal_in_the_pause_calls_the_restart_off(jobs, number, severities):
    job = jobs.start(f"{RESUMES}train(25); {KILL}", "--restart=3")
    read_until(job.stderr.fileno(), b"restarts it in")
    jobs.webhook.wait(jobs.fired)
    job.send_signal(number)
    assert b"That did not happen" in job.communicate(timeout=60)[1]
    assert (job.returncode, len(starts(jobs, "train"))) == (137, 1)
    assert [severity for severity, _ in alerts(jobs, "train")] == severities


def test_a_job_that_goes_on_after_ctrl_c_and_then_dies_is_not_restarted(jobs):
    code = f"signal.signal(2, lambda *_: None); train(25); wait_for('go'); steps(26, 35); {KILL}"
    job = jobs.start(RESUMES + code, "--restart=3")
    read_until(job.stderr.fileno(), b"alerts go to")
    read_until(job.stdout.fileno(), b"step 25/")
    job.send_signal(signal.SIGINT)
    (jobs.folder / "go").touch()
    said = job.communicate(timeout=60)[1]
    assert (job.returncode, len(starts(jobs, "train"))) == (137, 1)
    assert b"the job was ended by SIGKILL" in said
    assert b"restart" not in said
    assert b"fault" not in said


def test_which_checkpoints_are_whole_and_still_there(tmp_path):
    def line(step, name, verb="Saving"):
        return step, CheckpointSaved(name=name, text=f"{verb} model to {name}")

    def choice(*told, before=99):
        found = last_before(whole_checkpoints(told, 30, str(tmp_path)), before)
        return found and found.path.removeprefix(f"{tmp_path}/")

    for name in ("a/1", "a/2", "a/checkpoint-30"):
        (tmp_path / name).mkdir(parents=True)
    first, state = line(10, "a/1"), f"{tmp_path}/a/checkpoint-30/trainer_state.json"
    assert choice(first, line(20, "a/2")) == "a/2"
    assert choice(first, line(20, "a/2"), before=20) == "a/1"
    assert choice(first, line(30, "a/2")) == "a/1"
    assert choice(first, line(30, "a/2", "Saved")) == "a/2"
    assert choice(first, line(30, "a/1")) is None
    assert choice(first, line(20, "a/deleted"), line(25, ""), line(26, "step 26")) == "a/1"
    assert choice(first, line(20, "s3://bucket/2")) == "s3://bucket/2"
    assert choice((30, CheckpointSaved(name="checkpoint-30", source=state))) == "a/checkpoint-30"
