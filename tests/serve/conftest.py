import pytest

from monitor.reports.report import Report
from monitor.serve.html import render_report
from monitor.serve.server import Server
from tests.serve.browsers import ChromiumPage, FirefoxPage
from tests.serve.reports import HTML, FakeDaemon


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


@pytest.fixture
def saved(tmp_path):
    """Writes a report of the given runs, and gives its URL."""

    def save(*runs):
        path = tmp_path / "report.html"
        path.write_text(render_report(Report(list(runs), [HTML])), encoding="utf-8")
        return path.as_uri()

    return save


@pytest.fixture(scope="session")
def chromium(program):
    page = ChromiumPage.start(program)
    yield page
    page.quit()


@pytest.fixture(scope="session")
def firefox(program):
    page = FirefoxPage.start(program)
    yield page
    page.quit()


@pytest.fixture
def page(chromium):
    """A blank page in Chromium."""
    yield chromium
    chromium.reset()


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def any_browser(request):
    """Its scope has pytest run Firefox's tests in a row, so that few workers have to start it."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def any_page(any_browser):
    """The test runs once in each browser."""
    yield any_browser
    any_browser.reset()
