"""How each answer, or the lack of one, is judged."""

import ssl
import subprocess
import time
from email.utils import formatdate

import httpx
import pytest

from monitor.notify import transport
from monitor.notify.receivers.base import DeliveryError
from tests.support.receivers import Webhook


def failure(url, seconds=30):
    with pytest.raises(DeliveryError) as caught:
        transport.post(url, b"{}", {}, seconds)
    return caught.value


def answered(reply, seconds=30):
    with Webhook() as hook:
        hook.script(reply)
        return failure(hook.url, seconds)


@pytest.mark.parametrize("reply", [408, 429, 500, 503, "reset"])
def test_passing_faults_are_worth_a_retry(reply):
    assert answered(reply).retry


@pytest.mark.parametrize("reply", [301, 400, 403, 404, 410])
def test_lasting_faults_are_not(reply):
    assert not answered(reply).retry


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("soon", 0), ("-3", 0), ("nan", 0), ("1e99", 3600)]
)
def test_retry_after_in_seconds(header, seconds):
    assert answered((429, {"Retry-After": header})).wait == seconds


def test_retry_after_as_a_date():
    date = formatdate(time.time() + 600, usegmt=True)
    assert 500 < answered((503, {"Retry-After": date})).wait <= 600


def test_a_spent_rate_limit_asks_for_a_pause_before_any_refusal():
    with Webhook() as hook:
        hook.script((200, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset-After": "1.5"}))
        assert transport.post(hook.url, b"{}", {}, 30).wait == 1.5


def test_slacks_word_for_an_error_is_kept():
    assert str(answered((410, {}, b"channel_is_archived"))) == "HTTP 410 Gone (channel_is_archived)"


@pytest.mark.parametrize("reply", ["hang", "trickle"])
def test_the_deadline_is_for_the_whole_request(reply):
    error = answered(reply, 0.3)
    assert (str(error), error.retry) == ("no answer within 0.3 s", True)


def test_a_closed_port_is_named_as_such():
    with Webhook() as hook:
        pass
    assert str(failure(hook.url)) == "connection refused"


def test_loopback_is_reached_without_the_proxy(monkeypatch):
    with Webhook() as proxy, Webhook() as hook:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "")
        hook.script(200)
        transport.post(hook.url, b"{}", {}, 30)
    assert (len(hook.requests), proxy.requests) == (1, [])


def test_a_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setenv("https_proxy", "ftp://user:password@127.0.0.1:1")
    with pytest.raises(DeliveryError, match=r"^the proxy variables name no HTTP or SOCKS5 proxy$"):
        transport._client(httpx.URL("https://receiver.invalid"), 1)


def test_tls_is_verified_and_has_the_same_deadline(tmp_path, program, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *make.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Webhook(tls=tls) as hook:
        hook.script(200, "trickle")
        assert str(failure(hook.url)) == "TLS failed: certificate verify failed"
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        trust = transport._trust.__wrapped__()
        monkeypatch.setattr(transport, "_trust", lambda: trust)
        assert transport.post(hook.url, b"{}", {}, 30).wait == 0
        assert str(failure(hook.url, 0.5)) == "no answer within 0.5 s"
