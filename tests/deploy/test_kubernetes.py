"""The real daemon, run with the arguments, variables, config and probes of the manifests.

`make check-deploy` has an API server judge the manifests themselves.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import typer.main
import yaml

from monitor.cli import app
from monitor.simulate.trainers import log
from tests.support.receivers import Slack

DEPLOY = Path(__file__).parents[2] / "deploy"
FIELDS = {
    "metadata.labels['batch.kubernetes.io/job-name']": "ppo-7b",
    "metadata.namespace": "research",
    "spec.nodeName": "gpu-12",
}
NEEDS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
TRAIN = """
import os, signal, sys, time

def steps(first, last):
    for step in range(first, last + 1):
        print(f"step {{step}}/900 loss {{2 + 1 / step:.4f}}")

assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
signal.signal(signal.SIGTERM, {on_sigterm})
steps(1, 40)
{then}
"""


def pod_of(manifest):
    *_, workload = yaml.safe_load_all((DEPLOY / "kubernetes" / manifest).read_text())
    return workload["spec"]["template"]["spec"]


def container(manifest, key="containers"):
    return pod_of(manifest)[key][0]


def volume_at(manifest, path):
    (name,) = [it["name"] for it in container(manifest)["volumeMounts"] if it["mountPath"] == path]
    (volume,) = [it for it in pod_of(manifest)["volumes"] if it["name"] == name]
    return volume


def as_user(program, user):
    """With the groups of the DaemonSet's pod. It may read anything, so as to reach Python."""
    rights = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    rights += ["--securebits=+no_setuid_fixup"]  # Or `os.access` would not count that right.
    return [program("setpriv"), f"--reuid={user}", f"--regid={user}", "--groups=0", *rights]


def moved(text, spec, root):
    """`text` with the container's mount points under `root`."""
    mounts = "|".join(mount["mountPath"] for mount in spec["volumeMounts"])
    return re.sub(rf"(?<![\w/])({mounts})", rf"{root}\1", text)


@pytest.fixture
def slack():
    with Slack() as service:
        yield service


@pytest.fixture
def kubelet(runvitals, slack, tmp_path):
    """Runs a container as far as its arguments, variables and probes go."""

    @contextmanager
    def run(spec, *launcher):
        state = f"{tmp_path}/var/lib/runvitals"
        variables = {"RUNVITALS_LISTEN": "127.0.0.1:0", "RUNVITALS_STATE_DIR": state}

        def expanded(text):
            return re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], text)

        for entry in spec["env"]:
            match entry:
                case {"value": value}:
                    variables[entry["name"]] = expanded(value)
                case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                    variables[entry["name"]] = FIELDS[path]
                case {"valueFrom": {"secretKeyRef": {"key": "slack"}}}:
                    variables[entry["name"]] = slack.url
        command = [runvitals, *(moved(expanded(arg), spec, tmp_path) for arg in spec["args"])]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(
            [*launcher, *command], env=os.environ | variables, **output
        ) as process:
            try:
                said = (re.search(r"http://(\S+:\d+)", line) for line in process.stdout)
                address = next(filter(None, said))[1]
                for key in [key for key in spec if key.endswith("Probe")]:
                    url = f"http://{address}{spec[key]['httpGet']['path']}"
                    slack.wait(lambda url=url: httpx.get(url, trust_env=False).is_success)
                yield address
            finally:
                process.terminate()
                process.communicate(timeout=60)
        assert process.returncode == 0

    return run


def test_the_sidecar_reports_the_last_lines_and_exits(kubelet, slack, tmp_path):
    (tmp_path / "logs").mkdir()
    with kubelet(container("sidecar/job.yaml", "initContainers")):
        (tmp_path / "logs/train.log").write_text("".join(log("verl", 30, failure="crash")))
    (text,) = slack.texts()
    assert "Crash (critical) · ppo-7b" in text
    assert "namespace=research" in text


@pytest.fixture
def trainer(tmp_path):
    """Runs the trainer's container with a `train.py`, up to its 40th step. Gives its `preStop`."""
    spec = container("sidecar/job.yaml")
    (tmp_path / "logs").mkdir()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def here(command):
        return [moved(word, spec, tmp_path) for word in command]

    @contextmanager
    def run(on_sigterm, then):
        (tmp_path / "train.py").write_text(TRAIN.format(on_sigterm=on_sigterm, then=then))
        options = {"cwd": tmp_path, "env": {"PATH": path}, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(here(spec["command"]), start_new_session=True, **options) as shell:
            try:
                assert any("step 40/900" in line for line in shell.stdout)
                yield shell, here(spec["lifecycle"]["preStop"]["exec"]["command"])
            finally:
                with suppress(ProcessLookupError):  # As the runtime does, when the shell has gone.
                    os.killpg(shell.pid, signal.SIGKILL)

    return run


@pytest.mark.parametrize(
    ("on_sigterm", "status"),
    [
        ("signal.SIG_DFL", 143),
        ("lambda *_: sys.exit(print('saved'))", 0),
        ("lambda *_: print('saved') or steps(41, 60) or sys.exit(143)", 143),
    ],
    ids=["dies", "saves", "takes more steps"],
)
def test_a_deletion_reaches_the_trainer_and_is_no_crash(
    kubelet, trainer, slack, tmp_path, on_sigterm, status
):
    path, then = tmp_path / "logs/train.log", "print('half a line', end=''); time.sleep(60)"
    with kubelet(container("sidecar/job.yaml", "initContainers")) as address:
        with trainer(on_sigterm, then) as (shell, pre_stop):
            slack.wait(lambda: path.read_text().endswith("half a line"))
            subprocess.run(pre_stop, check=True)
            assert path.read_text().endswith("line\nrunvitals: the pod is being deleted\n")
            url = f"http://{address}/metrics"
            slack.wait(lambda: 'status="stopped"} 1' in httpx.get(url, trust_env=False).text)
            shell.terminate()
            assert shell.wait(60) == status
        assert ("saved" in path.read_text()) == ("saved" in on_sigterm)
    assert not any("critical" in text for text in slack.texts())


@pytest.mark.parametrize(
    ("then", "status", "said"),
    [
        ("raise ValueError('bad batch')", 1, "bad batch"),
        ("os.kill(os.getpid(), signal.SIGKILL)", 137, "Killed"),
    ],
)
def test_a_trainer_that_fails_fails_the_job(kubelet, trainer, slack, then, status, said):
    sidecar = container("sidecar/job.yaml", "initContainers")
    with kubelet(sidecar), trainer("signal.SIG_DFL", then) as (shell, _):
        assert said in shell.stdout.read()
        assert shell.wait(60) == status
    (text,) = slack.texts()
    assert "Crash (critical)" in text
    assert said in text


@NEEDS_ROOT
def test_the_trainer_has_a_name_a_home_and_shared_memory(program):
    manifest = "sidecar/job.yaml"
    variables = {each["name"]: each["value"] for each in container(manifest)["env"]}
    user = as_user(program, pod_of(manifest)["securityContext"]["runAsUser"])
    # PyTorch names its caches by these two calls.
    ask = "import getpass, pathlib; getpass.getuser(); print(pathlib.Path.home())"
    home = subprocess.check_output([*user, sys.executable, "-c", ask], env=variables, text=True)
    assert "emptyDir" in volume_at(manifest, home.strip())
    assert volume_at(manifest, "/dev/shm")["emptyDir"]["medium"] == "Memory"


@pytest.fixture
def node(slack, tmp_path):
    """The DaemonSet's container, on a node with one failing job."""
    spec = container("daemonset/daemonset.yaml")
    files = {
        "etc/runvitals/config.yaml": moved(
            (DEPLOY / "kubernetes/daemonset/config.yaml").read_text(), spec, tmp_path
        ),
        "run/secrets/runvitals/slack": slack.url,
        "var/log/pods/research_gpt-x7k_0f3a-9c/trainer/0.log": "".join(
            f"2026-03-04T05:06:07.123456789Z stdout F {line}"
            for line in log("megatron", 60, failure="overflow_streak", onset=45)
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    return spec


@NEEDS_ROOT
def test_the_daemonsets_next_pod_sends_only_what_is_new(kubelet, node, slack, program, tmp_path):
    pod = pod_of("daemonset/daemonset.yaml")
    (init,), state = pod["initContainers"], tmp_path / "var/lib/runvitals"
    user = as_user(program, pod["securityContext"]["runAsUser"])

    def new_pod(name):
        if "hostPath" not in volume_at("daemonset/daemonset.yaml", "/var/lib/runvitals"):
            shutil.rmtree(state, ignore_errors=True)
        state.mkdir(0o755, parents=True, exist_ok=True)
        subprocess.run([moved(word, init, tmp_path) for word in init["command"]], check=True)
        named = [program("unshare"), "--uts", "sh", "-c", 'hostname $0 && exec "$@"', name]
        return kubelet(node, *named, *user)

    with new_pod("runvitals-a"):
        slack.wait(slack.texts)
    sent, other = slack.texts(), tmp_path / "var/log/pods/research_ppo-b2c_77aa/trainer/0.log"
    other.parent.mkdir(parents=True)
    lines = log("megatron", 60, failure="overflow_streak", onset=45)
    other.write_text("".join(f"2026-03-04T05:06:07.123456789Z stdout F {it}" for it in lines))
    with new_pod("runvitals-b"):
        slack.wait(lambda: "ppo-b2c" in slack.texts()[-1])
    news = "".join(slack.texts()[len(sent) :])
    assert "instance=gpu-12" in news
    assert "gpt-x7k" not in news


def test_the_daemonset_labels_runs_by_namespace_and_pod(kubelet, node, slack):
    with kubelet(node) as address:
        text = slack.wait(slack.texts)[0]
        assert health_check(address.replace("127.0.0.1", "0.0.0.0")) == 0
    assert health_check(address) == 1
    for wanted in ("· research/gpt-x7k", "namespace=research", "pod=gpt-x7k", "instance=gpu-12"):
        assert wanted in text


def health_check(listen):
    script = [sys.executable, "-I", DEPLOY / "healthcheck.py"]
    return subprocess.run(script, env={"RUNVITALS_LISTEN": listen}, timeout=60).returncode


def test_the_other_containers_give_arguments_that_the_command_takes():
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    commands = typer.main.get_command(app).commands

    def parsed(name, *arguments):
        return commands[name].make_context(name, list(arguments)).params

    assert parsed(*container("retrain/job.yaml")["args"])["fine_tune"]
    assert parsed(*compose["services"]["runvitals"]["command"])["keep_running"]


def test_the_sidecar_may_see_the_trainers_processes():
    pod = pod_of("sidecar/job.yaml")
    assert pod["shareProcessNamespace"] is True
    assert {"runAsUser", "runAsGroup"} <= pod["securityContext"].keys()
    for each in [*pod["initContainers"], *pod["containers"]]:
        assert not {"runAsUser", "runAsGroup"} & each["securityContext"].keys()
