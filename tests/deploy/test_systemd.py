"""The units, as systemd reads them."""

import subprocess
from pathlib import Path

import pytest

from monitor.config import load_config

FOLDER = Path(__file__).parents[2] / "deploy" / "systemd"


@pytest.mark.parametrize("name", ["runvitals.service", "runvitals-user.service"])
def test_systemd_has_no_remark_on_the_unit(name, program, runvitals, tmp_path):
    text = (FOLDER / name).read_text()
    installed = text.split("ExecStart=")[1].split()[0]
    (tmp_path / name).write_text(text.replace(installed, runvitals))
    command = [program("systemd-analyze"), "verify", "--recursive-errors=no", tmp_path / name]
    done = subprocess.run(command, capture_output=True, text=True)
    # An unknown key or a bad value is only a warning, so silence is asked for as well.
    assert (done.returncode, done.stderr) == (0, "")


def test_the_config_finds_the_units_credential(tmp_path, monkeypatch):
    assert "LoadCredential=slack:" in (FOLDER / "runvitals.service").read_text()
    (tmp_path / "slack").write_text("http://127.0.0.1:1/hook\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (slack,) = load_config(FOLDER / "config.yaml").receivers
    assert slack.address() == "http://127.0.0.1:1/hook"
