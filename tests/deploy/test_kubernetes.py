"""The real daemon, run with the arguments, variables, config and probes of the manifests.

`make check-deploy` has an API server judge the manifests themselves.
"""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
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


def container(manifest, key="containers"):
    *_, workload = yaml.safe_load_all((DEPLOY / "kubernetes" / manifest).read_text())
    return workload["spec"]["template"]["spec"][key][0]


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
    def run(spec):
        variables = {"RUNVITALS_LISTEN": "127.0.0.1:0", "RUNVITALS_STATE_DIR": f"{tmp_path}/state"}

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
        with subprocess.Popen(command, env=os.environ | variables, **output) as process:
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


def test_the_daemonset_labels_runs_by_namespace_and_pod(kubelet, slack, tmp_path):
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
    with kubelet(spec) as address:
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
    *_, job = yaml.safe_load_all((DEPLOY / "kubernetes/sidecar/job.yaml").read_text())
    pod = job["spec"]["template"]["spec"]
    assert pod["shareProcessNamespace"] is True
    assert {"runAsUser", "runAsGroup"} <= pod["securityContext"].keys()
    for each in [*pod["initContainers"], *pod["containers"]]:
        assert not {"runAsUser", "runAsGroup"} & each["securityContext"].keys()
