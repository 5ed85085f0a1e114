"""Who may read when no token is configured: real sockets, of this user and of another."""

import base64
import os
import socket
from contextlib import ExitStack, contextmanager

import pytest

from monitor.serve.access import browser_key, from_own_user
from monitor.serve.routes import PROBES, ROUTES
from monitor.serve.server import Server
from tests.serve.reports import collapsed

OTHER = 65534
OPEN = {*PROBES, "/metrics"}
NEEDS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


@contextmanager
def as_user(user):
    own = os.geteuid()
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(own)


def socket_of(user, host="127.0.0.1"):
    """A socket belongs to the user who made it."""
    with as_user(user):
        made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    made.settimeout(30)
    return made


@pytest.fixture
def ask(fake_daemon):
    fake_daemon.reports, fake_daemon.made_token = [collapsed()], "made-up"
    servers = {}
    with ExitStack() as stack:

        def ask(
            user, path, header="Host: localhost", listen="127.0.0.1", host="127.0.0.1", method="GET"
        ):
            if listen not in servers:
                servers[listen] = Server(f"{listen}:0", fake_daemon)
                stack.callback(servers[listen].stop)
                servers[listen].start()
            with socket_of(user, host) as client:
                client.connect((host, int(servers[listen].address.rpartition(":")[2])))
                client.sendall(
                    f"{method} {path}?name=ppo/train HTTP/1.0\r\n{header}\r\n\r\n".encode()
                )
                with client.makefile(encoding="utf-8") as reply:
                    return int(reply.readline().split()[1]), reply.read()

        yield ask


@NEEDS_ROOT
def test_another_user_gets_only_metrics_and_probes(ask):
    for path in ROUTES:
        status, text = ask(OTHER, path)
        assert status == (200 if path in OPEN else 401)
        assert "private" not in text
        assert ("the file `token`" in text) == (path not in OPEN)


@NEEDS_ROOT
def test_the_token_for_writes_lets_another_user_read(ask):
    password = base64.b64encode(b"anyone:made-up").decode()
    for credentials in ("Bearer made-up", f"Basic {password}"):
        assert "a private sentence" in ask(OTHER, "/run", f"Authorization: {credentials}")[1]
    for credentials in ("Bearer", "Bearer made", "Basic Og=="):
        assert ask(OTHER, "/run", f"Authorization: {credentials}")[0] == 401


@NEEDS_ROOT
def test_a_browsers_key_is_of_no_use_to_another_user_or_another_site(ask):
    key = f"X-Runvitals: {browser_key('made-up')}"
    for user, header, status in (
        (0, key, 200),
        (0, f"X-Runvitals: {browser_key('other')}", 401),
        (0, f"{key}\r\nSec-Fetch-Site: same-site", 403),
        (0, f"{key}\r\nOrigin: http://127.0.0.1:1", 403),
        (OTHER, key, 401),
        (OTHER, f"Authorization: Bearer {browser_key('made-up')}", 401),
    ):
        assert ask(user, "/unlock", header, method="POST")[0] == status
    assert ask(OTHER, "/run", key)[0] == 401


@NEEDS_ROOT
@pytest.mark.parametrize(
    ("listen", "host"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("127.0.0.2", "127.0.0.2"),
        ("127.0.0.1", "::ffff:127.0.0.1"),
        ("[::1]", "::1"),
    ],
)
def test_users_are_told_apart_in_either_family(ask, listen, host):
    assert [ask(user, "/run", listen=listen, host=host)[0] for user in (0, OTHER)] == [200, 401]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("127.0.0.1:1", "localhost", "[::1]:1", "0.0.0.0:1", "[::]:1")),
        *((host, 401) for host in ("rebound.example", "192.0.2.1", "[")),
    ],
)
def test_the_own_user_must_not_come_by_another_name(ask, host, status):
    assert ask(os.geteuid(), "/run", f"Host: {host}")[0] == status


@pytest.fixture
def connect():
    """Gives a user's socket, and both ends as a listener of both families is told them."""
    with ExitStack() as stack:
        listener = stack.enter_context(
            socket.create_server(
                ("::ffff:127.0.0.1", 0), family=socket.AF_INET6, dualstack_ipv6=True
            )
        )

        def connect(user, source=("127.0.0.1", 0)):
            client = stack.enter_context(socket_of(user))
            client.bind(source)
            client.connect(("127.0.0.1", listener.getsockname()[1]))
            accepted, peer = listener.accept()
            return client, (peer[:2], stack.enter_context(accepted).getsockname()[:2])

        yield connect


def test_a_closed_connection_is_nobodys(connect):
    client, ends = connect(os.geteuid())
    client.shutdown(socket.SHUT_WR)
    assert from_own_user("localhost", *ends)
    client.close()
    assert not from_own_user("localhost", *ends)


@NEEDS_ROOT
def test_the_same_port_at_another_address_is_another_client(connect):
    client, _ = connect(0)
    _, ends = connect(OTHER, ("127.0.0.2", client.getsockname()[1]))
    assert not from_own_user("localhost", *ends)


@NEEDS_ROOT
def test_a_daemon_that_is_not_roots_admits_its_user_and_root(connect):
    connections = [connect(user)[1] for user in (OTHER, 0, OTHER - 1)]
    with as_user(OTHER):
        admitted = [from_own_user("localhost", *ends) for ends in connections]
    assert admitted == [True, True, False]
