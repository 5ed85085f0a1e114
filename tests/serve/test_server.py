"""Binding, stopping, and clients that hold on to their connections."""

import json
import socket
import threading
from contextlib import ExitStack, suppress

import httpx
import pytest

from monitor.core.address import is_loopback, parse_listen
from monitor.errors import UserError
from monitor.serve import server as module
from monitor.serve.server import MAX_CLIENTS, Server, _most_clients
from tests.serve.reports import collapsed

BIG = 6 << 20  # More than the kernel buffers for a socket.


@pytest.fixture
def connect(server):
    with ExitStack() as stack:

        def connect(sent):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(20)
            client.connect(parse_listen(server.address))
            client.sendall(sent)
            return client

        yield connect


def scrape(url):
    return httpx.get(f"{url}/metrics", timeout=20, trust_env=False, verify=False).text


def read_all(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    with client.makefile("rb") as stream:
        return stream.read()


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nHo"], ids=["idle", "slow"])
def test_more_silent_clients_than_the_server_holds_do_not_block_a_scrape(url, connect, sent):
    clients = [connect(sent) for _ in range(3 * MAX_CLIENTS)]
    assert "runvitals_healthy 1" in scrape(url)
    with suppress(ConnectionResetError):
        assert clients[0].recv(1) == b""


def test_clients_that_never_read_hold_no_worker_and_bounded_memory(
    url, fake_daemon, connect, monkeypatch
):
    monkeypatch.setattr(module, "MAX_UNSENT_BYTES", BIG)
    fake_daemon.reports = [collapsed(summary="x" * BIG)]
    clients = []
    for _ in range(10):
        clients.append(connect(b"GET /api/v1/runs HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20))
        assert clients[-1].recv(12) == b"HTTP/1.1 200"
    assert "runvitals_healthy 1" in scrape(url)
    assert len(read_all(clients[0])) < BIG
    last = read_all(clients[-1])
    assert len(last) > BIG
    assert json.loads(last.partition(b"\r\n\r\n")[2])["version"] == 1  # One reply, and whole.


def test_garbage_gets_400_and_logs_nothing(connect, caplog):
    assert b" 400 " in read_all(connect(b"\x16\x03\x01\xff\x00 hello\r\n\r\n"))
    assert caplog.records == []


def test_a_port_in_use_is_one_clear_line(server, fake_daemon):
    with pytest.raises(UserError, match=f"{server.address}: address already in use"):
        Server(server.address, fake_daemon)


@pytest.mark.parametrize("listen", ["9779", "host", "host:", "host:http", "host:70000", "h:-1"])
def test_a_bad_address_is_refused(listen):
    with pytest.raises(UserError, match="expected HOST:PORT"):
        parse_listen(listen)


def test_addresses():
    assert [parse_listen(each) for each in (":80", "[::1]:0")] == [("", 80), ("::1", 0)]
    assert all(map(is_loopback, ("127.0.0.2", "::1", "localhost")))
    assert not any(map(is_loopback, ("0.0.0.0", "::", "", "10.0.0.1", "127.0.0.1.example")))


def test_stop_frees_the_port_though_a_client_is_connected(server, url, fake_daemon, connect):
    connect(b"")
    scrape(url)
    threads = [thread for thread in threading.enumerate() if thread.name == "http"]
    server.stop()
    for thread in threads:
        thread.join(20)
    assert [thread.is_alive() for thread in threads] == [False]
    Server(server.address, fake_daemon).stop()


def test_clients_get_an_eighth_of_the_descriptors(monkeypatch):
    for limit, clients in ((256, 32), (1 << 20, MAX_CLIENTS)):
        monkeypatch.setattr("resource.getrlimit", lambda _, limit=limit: (limit, limit))
        assert _most_clients() == clients
