"""The `apprise` receiver, with the real library and a local endpoint."""

import json
import logging
import subprocess
import sys

import pytest

from monitor.errors import UserError
from monitor.notify.receivers.base import DeliveryError
from tests.support.incidents import configured, incident, message, notice
from tests.support.receivers import SECRET, Service


class Endpoint(Service):
    def validate(self, request):
        assert request.json["message"]

    @property
    def apprise_url(self):
        return self.url.replace("http://", "json://")


def test_a_refusal_is_worth_a_retry_and_log_text_pings_nobody(caplog):
    caplog.set_level(logging.DEBUG)
    alert = message(notice(incident(excerpt=("@everyone [a](b)",))))
    with Endpoint() as endpoint:
        endpoint.script(503)
        receiver = configured("apprise", url=endpoint.apprise_url)
        with pytest.raises(DeliveryError) as caught:
            receiver.send(alert, None)
        receiver.send(alert, None)
    (sent,) = [request.json for request in endpoint.accepted]
    assert (sent["title"], sent["type"]) == ("Reward collapse (critical) · ppo/train", "failure")
    assert "@\u200beveryone [a]\u200b(b)" in sent["message"]
    assert caught.value.retry
    assert SECRET not in caplog.text + str(caught.value)


def test_a_bad_url_and_a_missing_library_are_named(monkeypatch):
    receiver = configured("apprise", url=f"nosuch://{SECRET}")
    with pytest.raises(UserError, match="url: expected a URL that Apprise knows"):
        receiver.check()
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(UserError, match=r"pip install 'runvitals\[apprise\]'"):
        receiver.check()


def test_check_and_test_alert(runvitals, tmp_path):
    config = tmp_path / "config.yaml"
    with Endpoint() as endpoint:
        receivers = [{"type": "apprise", "url": endpoint.apprise_url}]
        config.write_text(json.dumps({"receivers": receivers}))
        for name in ("check", "test-alert"):
            command = [runvitals, name, "--config", config]
            done = subprocess.run(command, capture_output=True, text=True, check=True)
            assert "apprise (apprise)" in done.stdout
    assert "This is a test" in endpoint.accepted[0].json["message"]
