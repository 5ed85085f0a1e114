"""The `email` receiver, against a real SMTP server on loopback."""

import email
import email.policy
import os
import socket
import ssl
import subprocess

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from pydantic import ValidationError

from monitor.core.model import RunIdentity
from monitor.notify.outbox import Outbox
from monitor.notify.receivers.base import DeliveryError
from tests.support.incidents import COLLAPSE, RUN, changes, configured, ended, incident, message
from tests.support.incidents import notice as notice_of

PASSWORD = "abcd efgh ijkl mnop"


class Mailbox:
    def __init__(self):
        self.mails, self.recipients, self.replies = [], [], []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.replies:
            return self.replies.pop(0)
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.recipients.append(envelope.rcpt_tos)
        return "250 OK"

    def receiver(self, **settings):
        usual = {"host": "127.0.0.1", "port": self.port, "from": "rv@example.org"}
        login = {"to": "me@example.org", "user": "me", "password": PASSWORD}
        return configured("email", **usual | login | settings)


@pytest.fixture
def serve(tmp_path, program, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *make.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    servers = []

    def log_in(server, session, envelope, mechanism, data):
        right = (data.login, data.password) == (b"me", PASSWORD.encode())
        echo = None if right else f"535 5.7.8 Not {data.password.decode()}"
        return AuthResult(success=right, handled=False, message=echo)

    def start(tls="starttls"):
        box = Mailbox()
        with socket.create_server(("127.0.0.1", 0)) as free:
            box.port = free.getsockname()[1]
        options = {
            "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
            "implicit": {"ssl_context": context, "auth_require_tls": False},
            "off": {"auth_require_tls": False},
        }[tls]
        servers.append(
            Controller(
                box, "127.0.0.1", box.port, authenticator=log_in, ready_timeout=60, **options
            )
        )
        servers[-1].start()
        return box

    yield start
    for server in servers:
        server.stop()


def failure(receiver):
    with pytest.raises(DeliveryError) as caught:
        receiver.send(message(), None)
    return str(caught.value), caught.value.retry


@pytest.mark.parametrize("tls", ["starttls", "implicit", "off"])
def test_an_alert_arrives(serve, tls):
    box = serve(tls)
    box.receiver(tls=tls, to=["Me <me@example.org>", "you@example.org"]).send(message(), None)
    assert box.recipients == [["me@example.org", "you@example.org"]]
    assert box.mails[0]["Subject"] == "[runvitals] Reward collapse (critical) · ppo/train"
    assert COLLAPSE.summary in box.mails[0].get_content()


def test_a_temporary_refusal_is_retried_and_an_incident_is_one_thread(serve):
    box = serve()
    box.replies = ["451 4.7.1 Try later"]
    outbox = Outbox([box.receiver()])
    outbox.enqueue(RUN, changes(COLLAPSE, ended(COLLAPSE), incident("b2", "crash")))
    assert outbox.senders.flush(60)
    outbox.senders.stop()
    assert outbox.senders.counts()["email", "retried"] == 1
    assert len({mail["Message-ID"] for mail in box.mails}) == len(box.mails)
    box.mails.clear()
    for each in (COLLAPSE, ended(COLLAPSE), incident("b2", "crash")):
        box.receiver().send(message(notice_of(each)), None)
    first, reply, other = box.mails
    assert reply["In-Reply-To"].strip() == first["Message-ID"].strip()
    assert first["References"].strip() in reply["References"]
    assert other["References"].strip() not in reply["References"]


def test_a_storm_is_one_digest(serve):
    box = serve()
    outbox = Outbox([box.receiver()])
    for number in range(200):
        outbox.enqueue(RunIdentity(f"r{number}"), changes(incident(f"i{number}", "crash")))
    assert outbox.senders.flush(60)
    outbox.senders.stop()
    (mail,) = box.mails
    assert mail["Subject"] == "[runvitals] Digest: 200 runs in trouble"
    assert "r199" in mail.get_content()


def test_refusals_are_named_without_the_password(serve, monkeypatch):
    box = serve()
    box.replies = ["554 5.7.1 Spam"]
    assert failure(box.receiver()) == ("the server refused the message: SMTP 554 5.7.1", False)
    wrong = box.receiver(password="not this one")
    assert failure(wrong) == ("the server refused the login: SMTP 535 5.7.8", False)
    nobody = box.receiver(to="nobody@example.org")
    assert failure(nobody) == ("the server refused every recipient: SMTP 550 5.1.1", False)
    assert failure(serve("off").receiver()) == ("the server offers no STARTTLS", False)
    assert not box.mails
    some = box.receiver(to=["nobody@example.org", "me@example.org"])
    assert failure(some)[0].endswith("nobody@example.org: SMTP 550 5.1.1; the others have it")
    assert box.recipients == [["me@example.org"]]
    monkeypatch.delenv("SSL_CERT_FILE")
    assert failure(box.receiver()) == ("TLS failed: certificate verify failed", True)


@pytest.mark.parametrize(
    "text", ["x\r\nBcc: you@example.org\r\n.\r\n", "=?utf-8?q?x=0D=0ABcc:_you@example.org?="]
)
def test_log_text_adds_no_header(serve, text):
    box = serve()
    hostile = notice_of(incident(summary=text, excerpt=(text,)), run=RunIdentity(text))
    for each in (message(), message(hostile)):
        box.receiver().send(each, None)
    assert box.mails[0].keys() == box.mails[1].keys()
    assert box.recipients[1] == ["me@example.org"]
    assert "\n" not in box.mails[1]["Subject"]


@pytest.mark.parametrize(
    "wrong", [{"to": []}, {"to": "a@b.org, c@d.org"}, {"from": "me"}, {"user": None}, {"tls": True}]
)
def test_bad_settings_are_refused(wrong):
    box = Mailbox()
    box.port = 25
    with pytest.raises(ValidationError):
        box.receiver(**wrong)


def test_check_and_test_alert(serve, runvitals, tmp_path):
    box, config = serve("off"), tmp_path / "config.yaml"
    config.write_text(
        f"receivers:\n- {{type: email, host: 127.0.0.1, port: {box.port}, tls: off, user: me,\n"
        "   password_env: SMTP_PASSWORD, from: rv@example.org, to: me@example.org}\n"
    )
    env = os.environ | {"SMTP_PASSWORD": PASSWORD}
    for name, says in (("check", "email (email)"), ("test-alert", "email (email): sent")):
        command = [runvitals, name, "--config", config]
        done = subprocess.run(command, capture_output=True, text=True, env=env, check=True)
        assert says in done.stdout
        assert PASSWORD not in done.stdout + done.stderr
    assert "This is a test" in box.mails[0].get_content()


def test_a_server_that_never_answers_is_worth_a_retry():
    box = Mailbox()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        box.port = silent.getsockname()[1]
        reason, retry = failure(box.receiver(timeout_seconds=0.2))
    assert retry
    assert "no answer within 0.2 s" in reason
