"""Simulated trainers write logs, a real `runvitals watch` reads them, and its alerts come back."""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from monitor.errors import UserError
from monitor.simulate.inbox import Alert, DemoWebhook
from monitor.simulate.trainers import by_step
from monitor.simulate.training import Failure

STEPS, STEPS_PER_SECOND = 240, 6
_START_SECONDS = 60


class DemoJob(NamedTuple):
    name: str
    trainer: str
    failure: Failure | None = None
    onset: int | None = None
    until: int | None = None
    steps: int = STEPS

    @property
    def run(self) -> str:
        return f"simulated/{self.name}"


JOBS = (
    DemoJob("sft-llama", "transformers", steps=90),
    DemoJob("pretrain-gpt", "megatron", "throughput_drop", 60, 130),
    DemoJob("grpo-math", "verl", "kl_blowup", 105),
    DemoJob("grpo-code", "trl", "reward_collapse", 155),
    DemoJob("ppo-chat", "deepspeed-chat", "overflow_streak", 205),
)


class Demo:
    """A running daemon, the folder that it watches and the receiver that it sends to."""

    def __init__(self, folder: Path, inbox: DemoWebhook, listen: str) -> None:
        self._inbox, self._output = inbox, folder / "daemon.txt"
        self._seeds = itertools.count()  # The same bytes again would be a copy, and no new job.
        self._client = httpx.Client(trust_env=False)
        self.logs = folder / "logs" / "simulated"
        self.logs.mkdir(parents=True)
        # The user's own settings stay out: a simulated failure must not page anyone.
        variables = {k: v for k, v in os.environ.items() if not k.startswith("RUNVITALS_")}
        variables.pop("NOTIFY_SOCKET", None)
        command = [
            sys.executable,
            "-P",
            "-m",
            "monitor.cli.until_stdin_closes",
            "watch",
            str(self.logs.parent),
        ]
        command += ["--listen", listen, "--state-dir", str(folder / "state")]
        command += ["--label", "simulated=true", "--interval", "0.2"]
        with self._output.open("wb") as output:
            self._daemon = subprocess.Popen(
                command,
                env=variables | {"RUNVITALS_WEBHOOK": inbox.url, "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is ours to pass on.
            )

    def address(self) -> str:
        """The status page's address, once the daemon has said it."""
        deadline = time.monotonic() + _START_SECONDS
        while not (found := re.search(r"(http://\S+:\d+)\D", self._said())):
            if time.monotonic() > deadline:
                raise UserError(f"the daemon did not start within {_START_SECONDS} s")
            self.listen(0.05)
        return found[1]

    def play(self, speed: float) -> Iterator[tuple[int, list[Alert]]]:
        """Write each job's log from its start. Gives each step, and the alerts that came in it."""
        scripts = [
            by_step(job.trainer, job.steps, next(self._seeds), job.failure, job.onset, job.until)
            for job in JOBS
        ]
        start = time.monotonic()
        with ExitStack() as stack:
            paths = [self.logs / f"{job.name}.log" for job in JOBS]
            files = [stack.enter_context(path.open("w", encoding="utf-8")) for path in paths]
            for step, lines in enumerate(itertools.zip_longest(*scripts), 1):
                for file, own in zip(files, lines, strict=True):
                    if own is None:
                        file.close()
                    else:
                        print(*own, sep="\n", file=file, flush=True)
                yield step, self.listen(start + step / STEPS_PER_SECOND / speed - time.monotonic())

    def has_finished(self, job: DemoJob, wait_seconds: float = 0.0) -> bool:
        """Whether the daemon gives the job the status `finished`, within that time."""
        deadline = time.monotonic() + wait_seconds
        while True:
            with suppress(httpx.HTTPError):
                runs = self._client.get(f"{self.address()}/api/v1/runs").json()["runs"]
                if any(run["run"] == job.run and run["status"] == "finished" for run in runs):
                    return True
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.1)

    def listen(self, seconds: float) -> list[Alert]:
        time.sleep(max(0.0, seconds))
        if (status := self._daemon.poll()) is not None:
            last = self._said().strip().rpartition("\n")[2].removeprefix("runvitals: ")
            raise UserError(
                last if status == 2 else f"the daemon ended with status {status}: {last}"
            )
        return self._inbox.take()

    def close(self) -> None:
        """End the daemon, which first reads to the end and delivers its messages."""
        self._client.close()
        if self._daemon.returncode is not None:
            return
        try:
            self._daemon.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self._daemon.kill()
            self._daemon.wait()

    def finish(self) -> list[Alert]:
        self.close()
        return self._inbox.take()

    def _said(self) -> str:
        return self._output.read_text(errors="replace")


@contextmanager
def started(listen: str) -> Iterator[Demo]:
    with (
        tempfile.TemporaryDirectory(prefix="runvitals-demo-") as folder,
        closing(DemoWebhook()) as inbox,
        closing(Demo(Path(folder), inbox, listen)) as demo,
    ):
        yield demo
