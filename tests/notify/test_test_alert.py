"""`runvitals test-alert`, as a user runs it."""

import json
import subprocess

from tests.support.receivers import SECRET, PagerDuty, Slack, Webhook


def run(runvitals, *options):
    command = [runvitals, "test-alert", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert SECRET not in done.stdout + done.stderr
    return done


def test_each_receiver_gets_a_sample_and_a_failing_one_is_named(runvitals, tmp_path):
    with Slack() as slack, Webhook() as hook, PagerDuty() as pager:
        pager.gap = 0
        hook.script(403)
        receivers = [
            {"name": "on-call", "type": "slack", "url": slack.url, "match": {"team": "rl"}},
            {"type": "pagerduty", "url": pager.url, "routing_key": "k" * 32},
            {"type": "teams", "url_env": "NO_SUCH_VARIABLE"},
        ]
        config = tmp_path / "config.yaml"
        config.write_text(json.dumps({"receivers": receivers}))
        done = run(runvitals, "--config", config, "--webhook", hook.url)
        assert done.returncode == 1
        assert [line for line in done.stdout.splitlines() if line[0] != " "] == [
            "on-call (slack): sent",
            "pagerduty (pagerduty): sent",
            "teams (teams): failed: url_env: empty or not set",
            "webhook (webhook): failed: HTTP 403 Forbidden",
        ]
        assert "This is a test" in slack.texts()[0]
        assert "Test alert (warning)" in slack.texts()[0]
        assert len(pager.open_alerts()) == 1

        done = run(runvitals, "--config", config, "--receiver", "pagerduty", "--resolve")
        assert (done.returncode, pager.open_alerts(), len(slack.requests)) == (0, set(), 1)


def test_no_receiver_is_an_error(runvitals):
    done = run(runvitals)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no receiver: set RUNVITALS_SLACK" in done.stderr
