"""The compose file's mounts, and the configs in them, as their own programs read them."""

import shutil
import subprocess
from pathlib import Path

import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_prometheus_and_alertmanager_accept_what_is_mounted(program, tmp_path):
    for service in yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values():
        for volume in service.get("volumes", ()):
            source, target, _ = volume.split(":")
            copy = tmp_path / target.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (DEPLOY / source).is_dir() else shutil.copy)(DEPLOY / source, copy)
    promtool = [program("promtool"), "check", "config", tmp_path / "etc/prometheus/prometheus.yml"]
    assert "1 rule files found" in subprocess.check_output(promtool, text=True)
    amtool = [program("amtool"), "check-config", tmp_path / "etc/alertmanager/alertmanager.yml"]
    assert "SUCCESS" in subprocess.check_output(amtool, text=True)
