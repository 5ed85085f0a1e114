"""The installed daemon under signals, reloads and pipes."""

import contextlib
import json
import signal
import socket
import subprocess

from tests.support.receivers import SECRET, Webhook
from tests.support.runs import COLLAPSE, FATAL, HEALTHY, TRACEBACK, steps
from tests.support.tailing import append


def heard(hook):
    return [(a["labels"]["run"], a["labels"]["kind"], a["status"]) for a in hook.alerts()]


def test_sigterm_reads_to_the_end_and_sends_first(watch, hook, tmp_path):
    append(tmp_path / "a.log", b"".join(HEALTHY[:50]))
    daemon = watch("*.log", "--interval", "60").start()
    daemon.wait(lambda: daemon.records("a") == 50)
    append(tmp_path / "a.log", b"".join(HEALTHY[50:60]) + FATAL)
    append(tmp_path / "new.log", FATAL)
    assert daemon.stop() == 0
    assert sorted(heard(hook)) == [("a", "crash", "firing"), ("new", "crash", "firing")]


def test_final_on_exit_reports_every_way_of_stopping_short(watch, hook, tmp_path):
    text = steps("megatron", 60)
    append(tmp_path / "done.log", b"".join(text))
    append(tmp_path / "mute.log", b"".join(text[:30]))
    append(tmp_path / "error.log", b"".join(text[:30]) + TRACEBACK.rstrip())
    assert watch("*.log", "--final-on-exit").start().stop() == 0
    summaries = {a["labels"]["run"]: a["annotations"]["summary"] for a in hook.alerts()}
    assert summaries.keys() == {"mute", "error"}
    assert "step 30 of 60" in summaries["mute"]


def test_a_kill_loses_no_message_and_a_second_daemon_is_refused(watch, hook, runvitals, tmp_path):
    hook.script("hang")
    daemon = watch("a.log").start()
    append(tmp_path / "a.log", b"".join(COLLAPSE[:140]))
    daemon.wait(lambda: hook.requests)
    second = subprocess.run(daemon.command, env=daemon.env, capture_output=True, text=True)
    assert (second.returncode, second.stderr.count("\n")) == (2, 1)
    assert "another runvitals is already running" in second.stderr
    daemon.stop(signal.SIGKILL)
    daemon.start().wait(lambda: hook.accepted)
    assert hook.accepted[0].headers["webhook-id"] == hook.requests[0].headers["webhook-id"]
    assert daemon.wait(lambda: daemon.records("a")) == 140
    assert "reading the log again" not in daemon.output


def test_a_changed_config_or_sighup_reloads_and_a_bad_one_keeps_the_old(watch, hook, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("runs: [{paths: [a.log]}]")
    for name in "ab":
        append(tmp_path / f"{name}.log", b"".join(HEALTHY[:50]))
    daemon = watch("--config", config).start()
    with Webhook() as other:
        receiver = {"type": "webhook", "name": "other", "url": other.url}
        config.write_text(json.dumps({"runs": [{"paths": ["b.log"]}], "receivers": [receiver]}))
        daemon.wait(lambda: list(daemon.runs()) == ["b"])

        config.write_text("runs: [{path: a.log}]")
        daemon.wait(lambda: "the old settings stay" in daemon.output)
        assert f"{config}: runs[0].paths: Field required" in daemon.output
        assert daemon.metric("runvitals_problems", area="config") == 1
        append(tmp_path / "b.log", FATAL)
        daemon.wait(lambda: heard(hook) == heard(other) == [("b", "crash", "firing")])

        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait(lambda: daemon.output.count("the old settings stay") == 2)
        config.write_text("runs: [{paths: [b.log]}]")
        daemon.wait(lambda: daemon.metric("runvitals_problems", area="config") == 0)
        assert daemon.records("b") == 50


def test_a_pipe_is_read_to_its_end_and_then_the_daemon_exits(watch, hook):
    daemon = watch("-", "--name", "job").start(stdin=subprocess.PIPE)
    daemon.process.stdin.write(b"".join(HEALTHY[:50]))
    daemon.process.stdin.flush()
    daemon.wait(lambda: daemon.records("job") == 50)
    daemon.process.communicate(TRACEBACK, timeout=90)
    assert (daemon.process.returncode, heard(hook)) == (0, [("job", "crash", "firing")])


def test_secrets_and_escape_codes_get_nowhere(watch, hook, tmp_path):
    token, leaked, wipe = "Tk93hXw1PzLq", "hf_" + "aB3dE9" * 6, "\x1b[2J\x1b]0;title\x07"
    hook.script(500, 403)
    daemon = watch("*.log", RUNVITALS_TOKEN=token).start()
    last_line = FATAL.replace(b"\n", f" {wipe} token={leaked}\n".encode())
    append(tmp_path / f"a{wipe}.log", b"".join(HEALTHY[:50]) + last_line)
    daemon.wait(lambda: "not sent again" in daemon.output)
    routes = ("/", "/metrics", "/api/v1/runs")
    assert [daemon.get(route).status_code for route in routes] == [401] * 3
    assert daemon.get("/healthz").is_success
    replies = [daemon.get(r, headers={"Authorization": f"Bearer {token}"}) for r in routes]
    assert all(reply.is_success for reply in replies)
    assert "Watchdog caught" in replies[2].text
    daemon.stop()
    shown = daemon.output + "".join(reply.text for reply in replies) + hook.requests[0].text
    state = b"".join(file.read_bytes() for file in daemon.state.iterdir()).decode("latin-1")
    assert not [secret for secret in (SECRET, token, leaked) if secret in shown + state]
    assert "\x1b" not in daemon.output
    assert [file.stat().st_mode & 0o077 for file in (daemon.state, daemon.state / "state.db")] == [
        0,
        0,
    ]


def test_a_terminal_that_blocks_holds_up_no_alert(watch, hook, tmp_path):
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while writer.send(bytes(4096)):
                pass
        writer.setblocking(True)
        append(tmp_path / "a.log", FATAL)
        daemon = watch("a.log").spawn(stdout=writer, stderr=writer)
        daemon.wait(lambda: hook.accepted)
        assert daemon.stop() == 0


def test_a_port_in_use_gets_one_line(watch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon = watch("a.log", "--listen", address).spawn()
        assert daemon.process.wait(90) == 2
    (line,) = daemon.output.splitlines()
    assert address in line


def test_its_own_output_in_the_watched_folder_is_no_run(watch, tmp_path):
    append(tmp_path / "a.log", b"".join(HEALTHY[:50]))
    with open(tmp_path / "nohup.out", "wb") as output:
        daemon = watch(".").spawn(stdout=output)
    daemon.wait(lambda: "nohup.out is left out" in (tmp_path / "nohup.out").read_text())
