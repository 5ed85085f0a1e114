"""Bad settings name their key, and never their value."""

from dataclasses import replace

import pytest

from monitor.core.yaml_files import validate
from monitor.errors import UserError
from monitor.notify.delivery import attempt
from monitor.notify.settings import receiver
from monitor.settings.config import Config
from tests.support.incidents import COLLAPSE, RUN, configured, message
from tests.support.receivers import SECRET, Webhook

URL = f"http://127.0.0.1:1/{SECRET}"


def load(*receivers):
    for each in validate(Config, {"receivers": list(receivers)}, "config.yaml").receivers:
        each.check()


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"type": "slack"}, "give one of url_file, url_env and url"),
        ({"type": "slack", "url": URL, "url_env": "A"}, "give one of"),
        ({"type": "slack", "url": URL, "chanel": "x"}, "chanel: unknown key"),
        ({"type": "slak", "url": URL}, "'slack'"),
        ({"url": URL}, "type"),
        ({"type": "slack", "url": URL, "kinds": ["crahs"]}, "kinds"),
        ({"type": "slack", "url": URL, "min_severity": "info"}, "min_severity"),
        ({"type": "slack", "url": f"hooks/{SECRET}"}, "receiver slack: url: expected an address"),
        ({"type": "slack", "url": f"http://127.0.0.1:{SECRET}/"}, "expected an address"),
        ({"type": "slack", "url": f"{URL}\nsecond line"}, "one word"),
        ({"type": "slack", "url_file": URL}, "url_file: No such file"),
        ({"type": "slack", "url_env": URL}, "url_env: empty or not set"),
        ({"type": "webhook", "url": URL, "secret": SECRET}, "secret: expected whsec_"),
        ({"type": "pagerduty", "url": URL, "routing_key": SECRET}, "32 characters"),
        ({"type": "command", "command": f"curl {URL}"}, "list"),
        ({"type": "command", "command": [f"curl {URL}"]}, "not a program"),
    ],
)
def test_faults(settings, fault):
    with pytest.raises(UserError, match=fault) as caught:
        load(settings)
    assert SECRET not in str(caught.value)


def test_names_must_differ():
    with pytest.raises(UserError, match="2 receivers are named slack"):
        load({"type": "slack", "url": URL}, {"type": "slack", "url": URL})


def test_a_bad_flag_is_named():
    with pytest.raises(UserError, match=r"^--slack: expected a URL"):
        receiver("slack", SECRET, "--slack")


def test_a_secret_file_is_read_for_each_message(tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    hook = configured("webhook", url_file="$CREDENTIALS_DIRECTORY/hook")
    assert attempt(hook, message(), None).retry
    with Webhook() as service:
        (tmp_path / "hook").write_text(f"{service.url}\n")
        assert attempt(hook, message(), None) == 0


def test_a_receiver_can_ask_for_entropy_collapse_alone():
    slack = configured("slack", url=URL, kinds=["entropy_collapse"])
    assert slack.wants(RUN, replace(COLLAPSE, kind="entropy_collapse"))
    assert not slack.wants(RUN, COLLAPSE)


def test_an_unknown_kind_is_refused_with_the_known_ones():
    with pytest.raises(
        UserError, match=r"config\.yaml.*kinds.*unknown kind; use .*entropy_collapse"
    ):
        load({"type": "slack", "url": URL, "kinds": ["entropy"]})
