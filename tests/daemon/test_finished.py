"""The message that a job has finished, and what is looked up when a message is sent."""

import json
import subprocess
import sys

from monitor.daemon.runs import restoring
from tests.support.receivers import PagerDuty, Slack, Webhook

FINISHED = [("a", "finished", "resolved")]


def steps(first, last):
    lines = (f"step {n}/100 loss {1 + abs(n - 90) / 100:.3f}\n" for n in range(first, last + 1))
    return "".join(lines).encode()


def start(harness, *others, **settings):
    hook = {"type": "webhook", "url": harness.hook.url, "send_finished": True}
    harness.configure(receivers=[hook, *others], **settings)
    return harness.start()


def test_it_is_sent_once_through_restarts_and_opens_no_alert(harness):
    harness.write("a.log", steps(1, 50))
    with Webhook() as manager, PagerDuty() as pager, Slack() as slack:
        start(
            harness,
            {"type": "alertmanager", "url": manager.url, "send_finished": True},
            {"type": "pagerduty", "url": pager.url, "routing_key": "k" * 32, "send_finished": True},
            {"type": "slack", "url": slack.url},
        )
        harness.write("a.log", steps(51, 60))
        harness.cycle(1).save().start()
        harness.write("a.log", steps(61, 100), b"Saving model checkpoint to out/checkpoint-100\n")
        harness.cycle(1).cycle().start()  # Killed with the message owed.
        assert harness.sent() == FINISHED
        harness.write("a.log", b"Bye\n")
        harness.cycle().cycle().start().cycle()
        restoring.read_again(harness.fleet.runs["a"])
        assert harness.cycle().cycle().sent() == FINISHED
        assert manager.requests == pager.requests == slack.requests == []
    text = harness.hook.alerts()[0]["annotations"]["description"]
    assert text.startswith("Finished after at least ")
    assert "at step 100 of 100\nLoss: final 1.1, best 1 at step 90\n" in text
    assert "checkpoint-100" in text


def test_history_a_muted_run_and_a_crash_are_not_told(harness):
    harness.write("old.log", steps(1, 100), age=86400 * 3)
    harness.write("recent.log", steps(1, 100))
    start(harness, mutes=[{"match": {"run": "muted"}, "until": "2999-01-01T00:00:00Z"}])
    harness.write("recent.log", b"Bye\n")
    harness.write("muted.log", steps(1, 100))
    harness.write("crashed.log", steps(1, 50), b"RuntimeError: CUDA out of memory.\n")
    harness.cycle().cycle().cycle()
    assert harness.runs()["muted"].status == harness.runs()["recent"].status == "finished"
    assert [each for each in harness.sent() if each[1] != "crash"] == []


def test_many_finishes_and_an_alert_share_a_digest(harness):
    with Slack() as slack:
        start(harness, {"type": "slack", "url": slack.url, "send_finished": True})
        for number in range(8):
            harness.write(f"r{number}.log", steps(1, 100))
        bad = "".join(f"step {n}/100 loss nan\n" for n in range(51, 71))
        harness.write("bad.log", steps(1, 50), bad.encode())
        harness.cycle().cycle().sent()
        assert "Digest: 1 run in trouble, 8 runs finished" in slack.texts()[0]


def test_a_command_gets_the_live_process_and_a_reminder_the_current_value(watch, tmp_path):
    (tmp_path / "logs").mkdir()
    heard = tmp_path / "heard.jsonl"
    heard.touch()
    command = ["sh", "-c", f"cat >> {heard}"]
    receiver = {"type": "command", "command": command, "remind_seconds": 3}
    (tmp_path / "config.yaml").write_text(json.dumps({"receivers": [receiver]}))
    daemon = watch("logs", "--config", "config.yaml").start()
    text = steps(1, 50).decode() + "".join(f"step {n}/100 loss nan\n" for n in range(51, 71))
    code = f"print({text!r}, flush=True); input()"

    def reminder():
        messages = map(json.loads, heard.read_text().split("\n")[:-1])
        return next((m for m in messages if m["reason"] == "reminder" and m["pids"]), None)

    with (
        (tmp_path / "logs/a.log").open("w") as log,
        subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=log) as job,
    ):
        log.close()
        message = daemon.wait(reminder)
    assert (message["pids"], message["slurm_id"]) == ([job.pid], None)
    assert "Now: Loss nan at step 70" in message["text"]


def test_reading_again_with_fewer_attempts_neither_repeats_nor_loses_a_finish(harness):
    def read_again():
        restoring.read_again(harness.fleet.runs["a"])
        harness.cycle()

    start(harness).write("a.log", b"The first job\n", steps(1, 50))
    harness.cycle().write("a.log").write_bytes(b"")
    harness.write("a.log", steps(1, 100))
    assert harness.cycle().cycle().sent() == FINISHED
    assert harness.runs()["a"].attempts == 2
    read_again()
    assert harness.runs()["a"].attempts == 1
    harness.write("a.log", steps(101, 101))
    assert harness.cycle().cycle().sent() == FINISHED
    harness.write("a.log", steps(1, 100))
    assert harness.cycle().cycle().sent() == 2 * FINISHED


def test_a_pause_between_two_folds_is_not_the_end_of_the_job(harness):
    harness.write("a.log", b"Fold 1/2\n")
    start(harness)
    harness.write("a.log", steps(1, 100))
    assert harness.cycle(1).cycle(30).cycle(1).sent() == []
    harness.write("a.log", b"Fold 2/2\n", steps(1, 100))
    assert harness.cycle(1).cycle(200).cycle(1).sent() == FINISHED
    assert "None of 2 folds failed" in harness.hook.alerts()[0]["annotations"]["summary"]
