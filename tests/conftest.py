"""Fixtures that the whole suite shares."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.corpus import read_log
from tests.support.daemon import COMMAND

SHARED = Path(os.environ.get("RUNVITALS_TEST_DATA", Path(__file__).parents[2] / "shared"))
# No test asks a cluster that this machine belongs to.
os.environ["SLURM_CONF"] = os.devnull
# Nor does one see the daemons of whoever runs the tests.
_STATE_HOME = tempfile.TemporaryDirectory(prefix="runvitals-tests-")
os.environ["XDG_STATE_HOME"] = _STATE_HOME.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A test is slow if it starts the command or another program, or reads the real logs."""
    for item in items:
        if {"runvitals", "jobs", "program", "any_browser", "shared"} & set(item.fixturenames):
            item.add_marker("slow")


def require(present, what):
    """Skip a test that lacks `what`, except in CI, where it must be there."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


@pytest.fixture(scope="session")
def shared():
    """The folder of labelled logs, which is not part of the repository."""
    require((SHARED / "corpus").is_dir(), f"the corpus of labelled logs ({SHARED})")
    return SHARED


@pytest.fixture(scope="session")
def real_log(shared):
    """Gives the bytes of a labelled log, by its id."""
    return functools.partial(read_log, shared)


@pytest.fixture(scope="session")
def program():
    """Gives the path of a program that a test needs, such as promtool."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
        require(path, name)
        return path

    return find


@pytest.fixture(scope="session")
def runvitals():
    """The path of the installed command."""
    return COMMAND
