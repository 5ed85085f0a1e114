"""A program of the user's, which gets each incident as JSON on its standard input."""

import contextlib
import os
import shutil
import signal
import subprocess
from typing import Literal

from pydantic import Field

from monitor.notify.notification import CurrentState, Notification, run_link
from monitor.notify.receivers.base import DeliveryError, Receiver, RemindSeconds
from monitor.notify.receivers.web import encode
from monitor.notify.wording import render_notice
from monitor.reports.report import incident_json


class Command(Receiver):
    """It may stop a job, so by default it hears of no prediction and of no ending."""

    type: Literal["command"] = "command"
    command: list[str] = Field(min_length=1, repr=False)
    send_resolved: bool = False
    send_predicted: bool = False
    merge_symptoms: bool = False
    remind_seconds: RemindSeconds = 0

    def check(self) -> None:
        if not shutil.which(self.command[0]):
            raise self.fault("command", "its first word is not a program that can be run")

    def send(self, notification: Notification, external_url: str | None) -> float:
        (notice,) = notification.notices
        primary = notice.primary if notice.incidents else None
        current = notice.current or CurrentState()
        payload = {
            "version": 1,
            "id": notification.id,
            "status": "firing" if primary and primary.active else "resolved",
            "reason": notice.reason,
            "run": notice.run.name,
            "labels": notice.run.labels,
            "url": run_link(external_url, notice.run),
            "incident": primary and incident_json(primary),
            "related": [
                incident_json(incident)
                for incident in notice.incidents + notice.others
                if incident is not primary
            ],
            "text": render_notice(notice, external_url).plain(),
            "pids": current.pids,
            "slurm_id": current.slurm_id,
        }
        if status := self._run(encode(payload) + b"\n"):
            how = f"signal {-status}" if status < 0 else f"status {status}"
            raise DeliveryError(f"the command ended with {how}", retry=status == os.EX_TEMPFAIL)
        return 0.0

    def _run(self, data: bytes) -> int:
        try:
            process = subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                # What it prints could hold its secrets, and our variables hold ours.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={k: v for k, v in os.environ.items() if not k.startswith("RUNVITALS_")},
                start_new_session=True,
            )
        except OSError as error:
            lasting = isinstance(error, FileNotFoundError | PermissionError)
            reason = f"the command did not start: {error.strerror}"
            raise DeliveryError(reason, retry=not lasting) from None
        with process:
            try:
                process.communicate(data, self.timeout_seconds)
            except subprocess.TimeoutExpired:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                reason = f"the command was stopped after {self.timeout_seconds:g} s"
                raise DeliveryError(reason, retry=False) from None
        return process.returncode
