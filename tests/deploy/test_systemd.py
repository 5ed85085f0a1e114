"""The units, as systemd reads them, and the daemon's side of its protocol."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from monitor.settings.config import load_config
from tests.support.daemon import Watch

FOLDER = Path(__file__).parents[2] / "deploy" / "systemd"


@pytest.mark.parametrize("name", ["runvitals.service", "runvitals-user.service"])
def test_systemd_has_no_remark_on_the_unit(name, program, runvitals, tmp_path):
    text = (FOLDER / name).read_text()
    installed = text.split("ExecStart=")[1].split()[0]
    (tmp_path / name).write_text(text.replace(installed, runvitals))
    (tmp_path / "runvitals.service.d").mkdir()
    shutil.copy(FOLDER / "see-processes.conf", tmp_path / "runvitals.service.d")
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


def test_the_daemon_says_ready_feeds_the_watchdog_reloads_and_stops(runvitals, tmp_path):
    name = f"runvitals-test-{uuid.uuid4()}"
    config = tmp_path / "config.yaml"
    config.write_text("{version: 1, runs: [{paths: [not-yet.log]}]}")
    variables = {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "300000"}
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
        Watch(runvitals, tmp_path, "--config", config, env=variables) as daemon,
    ):
        manager.bind(f"\0{name}")
        manager.settimeout(60)
        heard = iter(lambda: manager.recv(4096).decode().splitlines(), None)
        news = (lines for lines in heard if lines != ["WATCHDOG=1"])

        daemon.spawn()
        assert next(heard)[0] == "READY=1"
        assert [next(heard) for _ in range(3)] == [["WATCHDOG=1"]] * 3

        daemon.process.send_signal(signal.SIGHUP)
        reloading, clock = next(news)
        assert (reloading, clock.partition("=")[0]) == ("RELOADING=1", "MONOTONIC_USEC")
        assert next(news) == ["READY=1"]

        config.write_text("no: such key")  # A reload that fails must end too, or systemd waits.
        assert [next(news)[0], next(news)[0]] == ["RELOADING=1", "READY=1"]
        daemon.wait(lambda: "reload failed" in daemon.output)
        assert next(heard) == ["WATCHDOG=1"]

        daemon.process.terminate()
        assert next(news) == ["STOPPING=1"]
        assert daemon.process.wait(60) == 0


def values(key, *names):
    """What each line of these files gives to the key, as a list of words."""
    text = "".join((FOLDER / name).read_text() for name in names)
    return [line.split() for line in re.findall(f"(?m)^{key}=(.*)", text)]


def test_the_filter_allows_the_calls_that_give_an_exit_status(program):
    def calls(names):
        for name in names:
            if name.startswith("@"):
                command = [program("systemd-analyze"), "syscall-filter", name]
                listed = subprocess.check_output(command, text=True)
                yield from calls(re.findall(r"(?m)^ +([@\w-]+)$", listed))
            yield name

    (first, *others) = values("SystemCallFilter", "runvitals.service", "see-processes.conf")
    allowed = set(calls(first))
    for head, *rest in others:
        named = set(calls([head.removeprefix("~"), *rest]))
        allowed = allowed - named if head.startswith("~") else allowed | named
    assert {"pidfd_open", "ioctl"} <= allowed
    assert not {"ptrace", "pidfd_getfd", "process_vm_readv"} & allowed
    assert values("SystemCallFilter", "runvitals-user.service") == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_only_the_drop_in_shows_another_users_writer(program, tmp_path):
    path = tmp_path / "train.log"
    look = f"from monitor.jobs.processes import scan; print(len(scan().writers({str(path)!r})))"

    def writers_seen(*files):
        granted = values("AmbientCapabilities", *files)
        assert values("CapabilityBoundingSet", *files) == granted
        capabilities = [name for line in granted for name in line]
        names = ",".join(f"+{name.removeprefix('CAP_').lower()}" for name in capabilities)
        user = ["--reuid=65534", "--regid=65534", "--clear-groups"]
        command = [program("setpriv"), *user, f"--inh-caps={names}", f"--ambient-caps={names}"]
        done = subprocess.run([*command, sys.executable, "-c", look], capture_output=True)
        if b"setpriv" in done.stderr:
            pytest.skip(f"root lacks a capability here: {done.stderr.decode()}")
        assert done.returncode == 0, done.stderr
        return int(done.stdout)

    with path.open("w"):
        assert writers_seen("runvitals.service", "see-processes.conf") == 1
        assert writers_seen("runvitals.service") == 0
