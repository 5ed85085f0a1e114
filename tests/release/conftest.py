"""Each release beside today's code. The tests here see both only as a user does."""

import os

import pytest

from tests.release.builds import RELEASES, ask_each, in_history, install


@pytest.fixture(scope="session")
def installs(tmp_path_factory):
    """A folder that all workers of this test run share."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "builds"


@pytest.fixture(scope="session", params=RELEASES)
def release(request, installs):
    if not in_history(request.param):
        why = f"the released commit {request.param} is not in the git history"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
    return install(installs, request.param)


@pytest.fixture(scope="session")
def today(installs):
    return install(installs)


@pytest.fixture
def both(release, today, tmp_path):
    """Gives the release's and today's answer to `question(build, folder)`."""
    return lambda question: ask_each([release, today], question, tmp_path)
