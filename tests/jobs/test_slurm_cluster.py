"""A real Slurm. Its processes and its network are its own, and the daemon sees neither.

Only the daemon's Slurm commands enter that network, as a login node's reach the controller.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.daemon import Watch
from tests.support.receivers import Webhook

TRAIN = f"exec {sys.executable} -S -u {Path(__file__).with_name('trainer.py')}"
APART = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool/%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=16
PartitionName=main Nodes=node Default=YES State=UP
NodeName=n[1-2] NodeHostname={host} NodeAddr=127.0.0.1 Port=[7001-7002] CPUs=2
PartitionName=pair Nodes=n[1-2] State=UP
"""
# Slurm's name look-ups fail where 127.0.0.1 is the only address.
START = """\
ip link set lo up && ip address add 127.0.0.2/8 dev lo
head -c 64 /dev/urandom > key && chmod 600 key
munged -F -f --key-file=key --socket=$PWD/munge.socket --pid-file=munge.pid --seed-file=seed &
until [ -S munge.socket ]; do sleep 0.1; done
slurmctld -D &
slurmd -D -N node &
for node in n1 n2; do unshare --pid --fork --mount-proc slurmd -D -N $node & done
wait
"""


@pytest.fixture
def slurm(program, tmp_path_factory):
    """Runs a command of Slurm's, and gives its output. `bin` holds commands that reach it."""
    for name in ("slurmctld", "slurmd", "munged", "sbatch", "ip", "unshare", "nsenter"):
        program(name)
    if os.geteuid() or subprocess.run([*APART, "--net", "true"], capture_output=True).returncode:
        pytest.skip("a cluster needs root, and the right to make namespaces")
    home = tmp_path_factory.mktemp("slurm")
    for name in ("state", "spool", "spool/node", "spool/n1", "spool/n2", "bin"):
        (home / name).mkdir()
    host = socket.gethostname().partition(".")[0]
    (home / "slurm.conf").write_text(CONFIG.format(home=home, host=host))
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF": str(home / "slurm.conf")}
    with (home / "log").open("wb") as log:
        command = [*APART, "--net", "bash", "-c", START]
        cluster = subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log)
    enter = ["env", *map("=".join, env.items()), "nsenter", f"--net=/proc/{cluster.pid}/ns/net"]

    def run(*command, **options):
        done = subprocess.run([*enter, *command], capture_output=True, text=True, **options)
        return done.stdout.strip()

    try:
        deadline = time.monotonic() + 60
        while not (home / "slurmctld.pid").exists() or run("sinfo", "-ho", "%t") != "idle":
            assert time.monotonic() < deadline, (home / "log").read_text()[-3000:]
            time.sleep(0.2)
        # The daemon has a /proc of its own, so it is handed the network as an open file.
        run.network = os.open(f"/proc/{cluster.pid}/ns/net", os.O_RDONLY)
        inside = shlex.join([*enter[:-1], f"--net=/proc/1/fd/{run.network}"])
        run.bin = home / "bin"
        for name in ("scontrol", "sacct", "srun"):
            (run.bin / name).write_text(f'#!/bin/sh\nexec {inside} {name} "$@"\n')
            (run.bin / name).chmod(0o755)
        yield run
        os.close(run.network)
    finally:
        cluster.kill()
        cluster.wait()


def test_jobs_complete_fail_are_cancelled_wait_and_hang(slurm, runvitals, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "link").symlink_to("logs")
    (tmp_path / "rules.yaml").write_text("{version: 1, detectors: {stall: {min_seconds: 8}}}")
    config = {"slurm_interval_seconds": 1, "rules": "rules.yaml"}
    (tmp_path / "config.yaml").write_text(json.dumps(config))

    def submit(output, arguments, *flags):
        wrap = f"--wrap={TRAIN} {arguments} --no-plan"
        return slurm("sbatch", "--parsable", f"--output={output}", *flags, wrap, cwd=tmp_path)

    env = {"PATH": f"{slurm.bin}:{os.defpath}"}
    with Webhook() as hook, Watch(runvitals, tmp_path, "logs", env=env) as daemon:
        daemon.command = [*APART, *daemon.command, "--config=config.yaml", "--webhook", hook.url]
        daemon.start(pass_fds=[slurm.network])
        ids = {
            "hangs": submit("logs/hangs.log", "2 hang"),
            "completes": submit("link/%x.log", "2 exit", "--job-name=completes"),
            "fails": submit("logs/fails.log", "2 fail"),
            "cancelled": submit("logs/cancelled.log", "60 exit"),
            "suspended": submit("logs/suspended.log", "120 exit", "--error=/dev/null"),
            "requeued": submit("logs/requeued.log", "60 exit", "--open-mode=append"),
            "task-007": submit("logs/task-%3a.log", "2 exit", "--array=7"),
        }

        def known(key):
            return {name: key(run) for name, run in daemon.runs().items()}

        daemon.wait(lambda: known(lambda run: run["labels"].get("job_id")) == ids, 30)
        slurm("scancel", ids["cancelled"])
        slurm("scontrol", "suspend", ids["suspended"])
        slurm("scontrol", "requeuehold", ids["requeued"])
        expected = dict.fromkeys(
            [
                "cancelled",
                "suspended",
            ],
            "stopped",
        )
        expected |= {"completes": "finished", "task-007": "finished"}
        expected |= {"fails": "crashed", "requeued": "crashed", "hangs": "stalled"}
        daemon.wait(lambda: known(lambda run: run["status"]) == expected, 40)
        slurm("scontrol", "resume", ids["suspended"])
        daemon.wait(lambda: daemon.runs()["suspended"]["status"] == "running", 30)
        daemon.wait(lambda: len(hook.alerts()) >= 3)
        keys = ("run", "kind", "severity", "job_id")
        assert sorted([each["labels"][key] for key in keys] for each in hook.alerts()) == [
            ["fails", "crash", "critical", ids["fails"]],
            ["hangs", "stall", "critical", ids["hangs"]],
            ["requeued", "crash", "critical", ids["requeued"]],
        ]
        # Slurm's own line goes to a file that is not watched, as if the node were dead.
        slurm("scontrol", "update", "nodename=node", "state=down", "reason=test")
        daemon.wait(lambda: daemon.runs()["suspended"]["status"] == "crashed", 30)
        assert "lost a node" in daemon.runs()["suspended"]["incidents"][-1]["summary"]


def test_under_run_the_time_limit_and_a_requeue_are_told_and_scancel_is_not(
    slurm, runvitals, tmp_path
):
    """Slurm looks at time limits only twice a minute."""
    heard = tmp_path / "heard"
    receiver = {"type": "command", "command": ["sh", "-c", f"(cat; echo) >> {heard}"]}
    (tmp_path / "config.yaml").write_text(json.dumps({"receivers": [receiver]}))

    def submit(name, start, *flags):
        run = f"{runvitals} run --config config.yaml --name {name} --listen off --state-dir {name}"
        wrap = f"--wrap={start} {run} -- {TRAIN.removeprefix('exec')} 200 exit; true"
        return slurm("sbatch", "--parsable", f"--output={name}.log", *flags, wrap, cwd=tmp_path)

    def until(condition):
        deadline = time.monotonic() + 150
        while not condition():
            assert time.monotonic() < deadline, [log.read_text()[-500:] for log in logs]
            time.sleep(0.2)

    def told():
        lines = heard.read_text().splitlines() if heard.exists() else []
        return {it["run"]: it["incident"]["summary"] for it in map(json.loads, filter(None, lines))}

    ids = {name: submit(name, "exec") for name in ("limit", "cancelled", "requeued")}
    submit("below-a-script", "", "--time=1")
    logs = [tmp_path / f"{name}.log" for name in ids]
    until(lambda: all(log.exists() and "alerts go to" in log.read_text() for log in logs))
    slurm("scancel", ids["cancelled"])
    slurm("scontrol", "requeue", ids["requeued"])
    slurm("scontrol", "update", f"jobid={ids['limit']}", "timelimit=1")
    until(lambda: len(told()) >= 3)
    assert {name: summary.split(" a")[0] for name, summary in told().items()} == {
        "limit": "The job hit its time limit",
        "below-a-script": "The job hit its time limit",
        "requeued": "The job was preempted or requeued",
    }


RANKS = """\
import os, time
def load_batch(depth):
    load_batch(depth - 1) if depth else time.sleep(300)
def all_reduce():
    time.sleep(300)
rank = int(os.environ["SLURM_PROCID"])
for step in range(1, 31):
    rank or print(f"step {step}/100 loss {2 - step / 100}", flush=True)
    time.sleep(0.1)
load_batch(50) if rank == 3 else all_reduce()
"""


def test_a_hang_on_another_node_is_one_message_from_inside_and_from_outside(
    slurm, runvitals, tmp_path
):
    """Each node has processes of its own. The deep stack makes an answer that srun cuts up."""
    (tmp_path / "ranks.py").write_text(RANKS)
    (tmp_path / "rules.yaml").write_text("{version: 1, detectors: {stall: {min_seconds: 4}}}")
    config = {"slurm_interval_seconds": 1, "rules": "rules.yaml"}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    heard = tmp_path / "heard"
    config["receivers"] = [{"type": "command", "command": ["sh", "-c", f"cat >> {heard}"]}]
    (tmp_path / "inside.yaml").write_text(json.dumps(config))
    run = f"exec {runvitals} run --config inside.yaml --listen off --state-dir state"
    wrap = f"--wrap={run} -- srun --unbuffered {sys.executable} -S ranks.py"
    env = {"PATH": f"{slurm.bin}:{os.defpath}"}
    with Webhook() as hook, Watch(runvitals, tmp_path, "job.log", env=env) as daemon:
        daemon.command = [*APART, *daemon.command, "--config=config.yaml", "--webhook", hook.url]
        daemon.start(pass_fds=[slurm.network])
        slurm("sbatch", "-p", "pair", "-N2", "-n4", "--output=job.log", wrap, cwd=tmp_path)
        (outside,) = daemon.wait(hook.alerts)
        daemon.wait(lambda: heard.exists() and heard.read_text().rstrip().endswith("}"))
    inside = json.loads(heard.read_text())["incident"]
    place = "Rank 3 is in load_batch (ranks.py:3); ranks 0, 1 and 2 are in all_reduce (ranks.py:5)"
    assert inside["summary"].startswith(place)
    assert outside["annotations"]["summary"].startswith(place)
    assert [group["ranks"] for group in inside["stacks"]] == [[3], [0, 1, 2]]
    assert "Rank 3, sleeping (n2:" in outside["annotations"]["description"]
