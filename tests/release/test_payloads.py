"""What each type of receiver is sent when an incident opens, and when it ends."""

import base64
import contextlib
import json
import sys

import standardwebhooks

from tests.release import logs
from tests.release.compare import changed, lost
from tests.support import receivers

SERVICES = {
    "slack": receivers.Slack,
    "discord": receivers.Discord,
    "teams": receivers.Teams,
    "pagerduty": receivers.PagerDuty,
    "alertmanager": receivers.Alertmanager,
    "webhook": receivers.Webhook,
}
SECRET = "whsec_" + base64.b64encode(b"s" * 32).decode()
KEYS = {
    "pagerduty": {"routing_key": "k" * 32},
    "alertmanager": {"token": "a-token"},
    "webhook": {"token": "a-token", "secret": SECRET},
}
COMMAND = """
import json, os, sys
ours = {k: v for k, v in os.environ.items() if "RUNVITALS" in k}
with open("command.jsonl", "a") as file:
    print(json.dumps({"body": json.loads(sys.stdin.readline()), "env": ours}), file=file)
"""
#: Fields that programs act on. Words for people, times and steps may differ.
FACTS = {
    *("target", "authorization", "content-type", "env", "version", "status", "reason", "receiver"),
    *("labels", "groupLabels", "commonLabels", "externalURL", "generatorURL", "url", "run"),
    *("kind", "rule", "signal", "severity", "state", "end_reason", "truncatedAlerts"),
    *("routing_key", "event_action", "client", "source", "component", "class", "href"),
}


def sent(build, folder):
    """By type: the message that fires, and the one that resolves."""
    logs.append(folder, "a", logs.healthy() + logs.collapse())
    written = folder / "command.jsonl"
    written.touch()
    with contextlib.ExitStack() as stack:
        services = {kind: stack.enter_context(service()) for kind, service in SERVICES.items()}
        command = [sys.executable, "-I", "-S", "-c", COMMAND]
        settings = [{"type": k, "url": v.url} | KEYS.get(k, {}) for k, v in services.items()]
        settings += [{"type": "command", "command": command, "send_resolved": True}]
        config = {"receivers": settings, "instance": "node7", "labels": {"team": "rl"}}
        config["external_url"] = "https://runvitals.example.org"
        (folder / "config.yaml").write_text(json.dumps(config))
        daemon = build.watch(folder, "logs", "--config", "config.yaml", NOT_RUNVITALS_OWN="kept")
        stack.enter_context(daemon).start()

        def all_have(count):
            assert [why for each in services.values() for why in each.violations] == []
            counts = [len(each.accepted) for each in services.values()]
            return min(*counts, written.read_text().count("\n")) >= count

        daemon.wait(lambda: all_have(1))
        logs.append(folder, "a", logs.recovery())
        daemon.wait(lambda: all_have(2))
        key = services["webhook"].alerts()[0]["fingerprint"]
        assert key in [each["id"] for each in daemon.runs()["a/train"]["incidents"]]

    for request in services["webhook"].accepted:
        standardwebhooks.Webhook(SECRET).verify(request.body, request.headers)
    assert {request.json["dedup_key"] for request in services["pagerduty"].accepted} == {key}
    messages = {
        kind: [{"target": r.path, "headers": r.headers, "body": r.json} for r in each.accepted]
        for kind, each in services.items()
    }
    messages["command"] = [json.loads(line) for line in written.read_text().splitlines()]
    return {kind: {"fires": each[0], "ends": each[-1]} for kind, each in messages.items()}


def test_payloads_headers_and_the_environment_of_a_command(both):
    released, today = both(sent)
    assert lost(released, today) == []
    assert changed(released, today, only=FACTS) == []
    # The daemon's own variables hold secrets, so none of them may be added.
    assert {"RUNVITALS_LISTEN", "RUNVITALS_INTERVAL"}.isdisjoint(today["command"]["fires"]["env"])
