"""The proxy variables. Only stand-ins on loopback are connected to."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from monitor.notify import transport
from monitor.notify.proxies import proxy_for
from monitor.notify.receivers.base import DeliveryError

URL = "http://receiver.invalid/hook"


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("entry", "direct", "proxied"),
    [
        ("[::1]", "[::1]", "a.invalid"),
        ("[2001:db8::1]", "[2001:db8:0::1]", "[2001:db8::2]"),
        ("2001:db8::1", "[2001:db8::1]:9093", "[2001:db8::2]"),
        ("[2001:db8::1]:9093", "[2001:db8::1]:9093", "[2001:db8::1]"),
        ("2001:db8::/48", "[2001:db8::7]", "[2001:db8:1::7]"),
        ("[2001:db8::]/48", "[2001:db8::7]", "192.0.2.1"),
        ("192.0.2.0/25", "192.0.2.77", "192.0.2.200"),
        ("*.corp.invalid", "am.corp.invalid", "notcorp.invalid"),
        (".corp.invalid", "corp.invalid", "corp.invalid.test"),
        ("CORP.invalid", "a.b.corp.invalid.", "notcorp.invalid"),
        ("am.invalid:443", "am.invalid", "am.invalid:9093"),
        ("https://am.invalid", "am.invalid", "b.invalid"),
        ("[[, /, ::/999, ., a:b, am.invalid", "am.invalid", "b.invalid"),
    ],
)
def test_no_proxy(entry, direct, proxied, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", f"other.invalid, {entry}")
    assert proxy_for(httpx.URL(f"https://{direct}/")) is None
    assert proxy_for(httpx.URL(f"https://{proxied}/")) == "http://127.0.0.1:1"


def test_the_schemes_own_variable_comes_first_and_a_star_turns_all_off(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:2")
    assert proxy_for(httpx.URL(URL)) == "http://127.0.0.1:2"
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_for(httpx.URL(URL)) is None


def post_through(scheme, answers, monkeypatch):
    """What a proxy that gives these answers was sent."""

    def serve():
        with server.accept()[0] as client:
            client.settimeout(30)
            heard = b""
            for answer in answers:
                heard += client.recv(4096)
                client.sendall(answer)
            while more := client.recv(4096):
                heard += more
            return heard

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(30)
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "[::1],2001:db8::/32")
        heard = pool.submit(serve)
        transport.post(URL, b"{}", {}, 30 if answers else 0.2)
        return heard.result()


OK = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"


def test_an_http_proxy_is_used_despite_ipv6_entries(monkeypatch):
    assert post_through("http", [OK], monkeypatch).startswith(f"POST {URL} ".encode())


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_a_socks_proxy_is_given_the_name_and_then_the_request(scheme, monkeypatch):
    heard = post_through(scheme, [b"\5\0", b"\5\0\0\1" + bytes(6), OK], monkeypatch)
    assert b"receiver.invalid\0\x50POST /hook " in heard


@pytest.mark.parametrize(
    ("answers", "reason"),
    [([OK], "no valid SOCKS5 answer"), ([b"\5\xff"], "proxy refused"), ([], "no answer within")],
)
def test_a_socks_proxy_that_fails_is_named_and_tried_again(answers, reason, monkeypatch):
    with pytest.raises(DeliveryError, match=reason) as caught:
        post_through("socks5", answers, monkeypatch)
    assert caught.value.retry
