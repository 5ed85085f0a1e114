import logging
import os

import pytest

from tests.support.daemon import Watch
from tests.support.harness import DaemonHarness
from tests.support.receivers import Webhook


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook


@pytest.fixture
def harness(tmp_path, hook, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("RUNVITALS_")]:
        monkeypatch.delenv(name)
    caplog.set_level(logging.INFO, "monitor")
    harness = DaemonHarness(tmp_path, hook, monkeypatch)
    yield harness
    harness.kill()


@pytest.fixture
def watch(runvitals, tmp_path, hook):
    """Makes an installed daemon in `tmp_path` that sends to `hook`. It is not yet started."""
    made = []

    def make(*arguments, **env):
        made.append(
            Watch(runvitals, tmp_path, *arguments, env={"RUNVITALS_WEBHOOK": hook.url} | env)
        )
        return made[-1]

    yield make
    for daemon in made:
        daemon.__exit__()
