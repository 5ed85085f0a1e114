import os

import pytest

from monitor.serve.server import Server
from tests.serve.reports import FakeDaemon


@pytest.fixture
def fake_daemon():
    return FakeDaemon()


@pytest.fixture
def server(fake_daemon):
    server = Server("127.0.0.1:0", fake_daemon)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def url(server):
    return f"http://{server.address}"


@pytest.fixture(scope="session")
def browser(program):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (
        "headless",
        "disable-gpu",
        "disable-quic",
        "disable-sync",
        "disable-dev-shm-usage",
        "disable-background-networking",
        "disable-component-update",
        "no-first-run",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "window-size=1280,1000",
        *(["no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver
