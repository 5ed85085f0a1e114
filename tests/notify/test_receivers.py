"""One contract for every receiver, and what is particular to each."""

import base64
import json
import logging
import math
import sys
import typing
from dataclasses import replace

import pytest
import standardwebhooks

from monitor.core.model import RunIdentity
from monitor.notify.delivery import attempt
from monitor.notify.outbox import Outbox
from monitor.notify.receivers.webhook import signature
from monitor.notify.settings import ReceiverSettings
from tests.support import receivers
from tests.support.database import Database
from tests.support.incidents import COLLAPSE, RUN, changes, configured, ended, message, notice
from tests.support.receivers import SECRET

SIGNING_KEY = "whsec_" + base64.b64encode(bytes(range(32))).decode()
SECRETS = {"token": "tok_" + SECRET, "secret": SIGNING_KEY, "routing_key": SECRET + "12345678"}
TYPES = {
    model.model_fields["type"].default: model
    for model in typing.get_args(typing.get_args(ReceiverSettings)[0])
    if model.__name__ not in ("Apprise", "Email")  # They do not post by our transport.
}
WEB_TYPES = sorted(TYPES.keys() - {"command"})
ATTACK = "<!channel> @everyone <http://evil.test|click> [click](http://evil.test) ``` \x1b[2J & "
PAGE = "https://vitals.example.org"


def fake_service(type):
    return getattr(receivers, TYPES[type].__name__)()


def with_secrets(type, url):
    secrets = {key: value for key, value in SECRETS.items() if key in TYPES[type].model_fields}
    if type == "command":
        return configured(type, command=["sh", "-c", 'echo "$0"; echo "$0" >&2; exit 3', url])
    return configured(type, url=url, **secrets)


def sent(type, *notices):
    with fake_service(type) as service:
        result = attempt(with_secrets(type, service.url), message(*notices), PAGE)
    assert (result, service.violations) == (0, [])
    return service.accepted[0]


def hostile(filler, size):
    text = (ATTACK + filler * size)[:size]
    lines = tuple(f"{number}{text}" for number in range(30))
    worst = replace(
        COLLAPSE,
        summary=text,
        checkpoint=text,
        excerpt=lines,
        advice=lines,
        attempt=2,
        before=math.inf,
        after=math.nan,
        recent=(1, math.nan, 1e308),
    )
    return notice(worst, run=RunIdentity(text, {"instance": text, "team": text}), reason="reminder")


@pytest.mark.parametrize("type", WEB_TYPES)
def test_a_message_is_enough_to_act_on(type):
    body = sent(type, notice(COLLAPSE)).text
    wanted = ["ppo/train", "node7", COLLAPSE.summary, "212", "███▆▁▁"]
    wanted += [*COLLAPSE.excerpt, *COLLAPSE.advice, "checkpoint-200"]
    assert [text for text in wanted if text not in body] == []
    assert f"{PAGE}/run?name=ppo%2Ftrain" in body


@pytest.mark.parametrize("type", WEB_TYPES)
def test_any_text_fits_the_services_limits_and_carries_no_escape_code(type):
    bare = replace(COLLAPSE, summary=" ", step=None, onset_step=None, before=None, checkpoint=None)
    bare = replace(bare, recent=(), excerpt=("", " "), advice=(), started_at=None)
    notices = [hostile(filler, 5000) for filler in ("&", "😀", "_", "\udc80")]
    for each in [*notices, notice(bare, run=RunIdentity("x")), notice(ended(COLLAPSE))]:
        assert "\\u001b" not in sent(type, each).text


@pytest.mark.parametrize("type", ["slack", "discord", "teams"])
@pytest.mark.parametrize("filler", ["&", "😀"])
def test_the_largest_digest_fits(type, filler):
    one = hostile(filler, 400)
    notices = [
        replace(one, group_id=str(n), run=RunIdentity(f"{n}{filler * 99}")) for n in range(2000)
    ]
    assert "2,000 runs in trouble" in sent(type, *notices).text


def test_log_text_forges_no_link():
    attack = hostile("", 200)
    blocks = sent("slack", attack).json["blocks"]
    (marked_up,) = [b["text"]["text"] for b in blocks if b.get("text", {}).get("type") == "mrkdwn"]
    assert marked_up.startswith(f"<{PAGE}/run?")
    assert marked_up.count("<") == marked_up.count("|") == 1

    (embed,) = sent("discord", attack).json["embeds"]
    *fields, log = [field["value"] for field in embed["fields"]]
    assert log.count("`") == 6
    for text in [embed["title"], embed["description"], *fields]:
        assert "[click]" not in text
        assert "http://" not in text

    card = sent("teams", attack).json["attachments"][0]["content"]
    assert {block["type"] for block in card["body"]} == {"RichTextBlock"}


@pytest.mark.parametrize("type", TYPES)
def test_no_secret_leaks(type, caplog, capfd, monkeypatch):
    monkeypatch.setattr("monitor.notify.receiver_queue.FIRST_BACK_OFF", 0.001)
    caplog.set_level(logging.DEBUG)
    database, seen = Database(), []
    with fake_service(type if type in WEB_TYPES else "webhook") as service:
        receiver = with_secrets(type, service.url)
        monkeypatch.setattr(TYPES[type], "rate_limit", receiver.rate_limit._replace(gap=0))
        service.script("reset", 500, (302, {"Location": service.url}), 404)
        outbox = Outbox([receiver], transaction=database.transaction)
        for update in (COLLAPSE, ended(COLLAPSE), replace(COLLAPSE, id="b1")):
            with database.transaction() as db:
                outbox.enqueue(RUN, changes(update), db)
                seen += db.iterdump()
            assert outbox.senders.flush(30)
            seen += [outbox.senders.failing(), outbox.senders.counts(), outbox.senders.pending()]
        outbox.senders.stop()
    seen += [attempt(receiver, message(), None), receiver, [receiver], caplog.text]
    everything = "".join(map(str, [*seen, *capfd.readouterr()]))
    assert f"receiver {type}: " in everything
    assert COLLAPSE.summary in everything
    assert SECRET not in everything
    assert SIGNING_KEY[6:30] not in everything


def test_the_reference_library_accepts_our_signature_and_no_other():
    request = sent("webhook", notice(replace(COLLAPSE, summary="Belohnung fällt")))
    verifier = standardwebhooks.Webhook(SIGNING_KEY)
    assert verifier.verify(request.body, request.headers)["status"] == "firing"
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        verifier.verify(request.body + b" ", request.headers)
    assert request.headers["authorization"] == f"Bearer {SECRETS['token']}"
    known = signature(bytes(range(32)), "msg_1", "1700000000", b'{"a":1}')
    assert known == "v1,AMaOha7DUT/0J0JMycRuYOBSvbx3WtwLd2khXXbaVj4="


def test_the_webhooks_body():
    body = sent("webhook", notice(ended(COLLAPSE, "superseded"))).json
    (alert,) = body["alerts"]
    assert (body["status"], alert["status"], alert["fingerprint"]) == ("resolved", "resolved", "a1")
    assert (alert["startsAt"], alert["endsAt"]) == ("2023-11-14T22:13:20Z", "2023-11-14T22:23:20Z")
    assert body["commonLabels"] == alert["labels"]
    assert alert["labels"] == RUN.labels | {
        "alertname": "reward_collapse",
        "kind": "reward_collapse",
        "run": "ppo/train",
        "severity": "critical",
    }
    wanted = {"step": "212", "onset_step": "201", "end_reason": "superseded"}
    assert wanted.items() <= alert["annotations"].items()


def test_a_command_gets_json_no_shell_and_none_of_our_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNVITALS_SLACK", SECRET)
    out = tmp_path / "$(echo x); out"
    script = "import os, sys; print(sys.stdin.read(), os.environ, file=open(sys.argv[1], 'w'))"
    receiver = configured("command", command=[sys.executable, "-c", script, str(out)])
    assert attempt(receiver, message(notice(replace(COLLAPSE, after=math.nan))), PAGE) == 0
    line, environment = out.read_text().split("\n", 1)
    got = json.loads(line)
    assert (got["status"], got["run"], got["labels"]) == ("firing", RUN.name, RUN.labels)
    assert (got["incident"]["kind"], got["incident"]["after"]) == ("reward_collapse", "nan")
    assert "PATH" in environment
    assert SECRET not in environment


@pytest.mark.parametrize(
    ("script", "seconds", "reason", "retry"),
    [
        ("exit 1", 30, "status 1", False),
        ("exit 75", 30, "status 75", True),
        ("sleep 100 & sleep 100", 0.1, "stopped after 0.1 s", False),
    ],
)
def test_a_failing_command(script, seconds, reason, retry):
    receiver = configured("command", command=["sh", "-c", script], timeout_seconds=seconds)
    error = attempt(receiver, message(), None)
    assert reason in str(error)
    assert error.retry == retry
