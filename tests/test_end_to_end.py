"""A real log, through the installed daemon, to a webhook, to Slack and to /metrics."""

import random
import subprocess
import time

from tests.support.daemon import Watch
from tests.support.receivers import SECRET, Slack, Webhook


def test_a_reward_collapse_fires_and_resolves(runvitals, real_log, program, tmp_path):
    text, rng = real_log("core-deepspeed-chat"), random.Random(0)
    cuts = sorted(rng.sample(range(1, len(text)), 400))
    assert sum(text[cut - 1] != ord("\n") for cut in cuts) > 350
    with (
        Webhook() as hook,
        Slack() as slack,
        Watch(
            runvitals,
            tmp_path,
            *("train.log", "--webhook", hook.url),
            env={"RUNVITALS_SLACK": slack.url},
            interval=0.01,
        ) as daemon,
        open(tmp_path / "train.log", "ab", buffering=0) as log,
    ):
        daemon.start()
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            log.write(text[start:end])
            time.sleep(0.005)
        daemon.wait(lambda: daemon.records("train") == 954)
        daemon.wait(lambda: any(alert["status"] == "resolved" for alert in hook.alerts()))
        daemon.wait(lambda: any("Resolved" in shown for shown in slack.texts()))
        assert daemon.metric("runvitals_records_total", run="train") == 954
        assert daemon.metric("runvitals_overflows_total", run="train") == 23
        assert daemon.metric("runvitals_incidents_total", kind="reward_collapse") == 1
        metrics = daemon.get("/metrics").content
        assert daemon.stop() == 0

    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=metrics, capture_output=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")

    assert hook.violations == slack.violations == []
    *firing, resolved = hook.alerts()
    assert len({alert["fingerprint"] for alert in hook.alerts()}) == 1
    assert {alert["status"] for alert in firing} == {"firing"}
    assert resolved["status"] == "resolved"
    assert {"kind": "reward_collapse", "run": "train"}.items() <= resolved["labels"].items()
    assert firing[-1]["annotations"]["summary"] in slack.texts()[-2]
    assert "Resolved" in slack.texts()[-1]
    assert len(slack.accepted) == len(hook.accepted)

    assert "read as deepspeed-chat" in daemon.output
    assert 0 < daemon.output.index("FIRING reward_collapse") < daemon.output.index("RECOVERED")
    assert SECRET not in daemon.output
