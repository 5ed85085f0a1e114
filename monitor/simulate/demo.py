"""Simulated trainers write logs, a real daemon reads them, and its alerts come back."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rich.console import Console, Group
from rich.panel import Panel
from rich.text import Text

from monitor.simulate.stage import Alert, DemoDaemon, webhook
from monitor.simulate.trainers import by_step
from monitor.simulate.training import Failure

_STEPS, _STEPS_PER_SECOND, _PAUSE_STEPS = 240, 6, 360


class DemoJob(NamedTuple):
    run: str
    trainer: str
    failure: Failure | None = None
    onset: int | None = None
    until: int | None = None
    steps: int = _STEPS


_HEALTHY = DemoJob("simulated/sft-llama", "transformers", steps=90)
_FAILING = (
    DemoJob("simulated/pretrain-gpt", "megatron", "throughput_drop", 60, 130),
    DemoJob("simulated/grpo-math", "verl", "kl_blowup", 105),
    DemoJob("simulated/grpo-code", "trl", "reward_collapse", 155),
    DemoJob("simulated/ppo-chat", "deepspeed-chat", "overflow_streak", 205),
)


class Demo:
    def __init__(self, speed: float) -> None:
        self._step_seconds = 1 / _STEPS_PER_SECOND / speed
        self._out = Console(highlight=False, markup=False, emoji=False)
        self._seeds = itertools.count()  # The same bytes again would be a copy, and no new job.
        self._firing: list[Alert] = []
        self._finished = False  #: The daemon has seen the healthy job finish.

    def play(self, listen: str, keep_running: bool) -> bool:
        """Whether the daemon found what the trainers were told to do."""
        with TemporaryDirectory(prefix="runvitals-demo-") as folder, webhook(self._show) as url:
            daemon = DemoDaemon(Path(folder), listen, url)
            with daemon.watching() as address:
                self._introduce(address)
                self._round(daemon)
                while keep_running:
                    time.sleep(_PAUSE_STEPS * self._step_seconds)
                    self._round(daemon)
            self._note_finish(daemon)
        return self._sum_up()

    def _introduce(self, address: str) -> None:
        self._out.print("These trainers are simulated. The daemon that watches them is real.\n")
        for job in (_HEALTHY, *_FAILING):
            healthy = f"healthy, and finishes at step {job.steps}"
            fate = f"{job.failure} from step {job.onset}" if job.failure else healthy
            self._out.print(f"  {job.run:24}{job.trainer + ' log':20}{fate}")
        self._out.print(f"\nStatus page: {address}", style="bold")
        self._out.print("Alerts are shown as they arrive at a built-in webhook.\n")

    def _round(self, daemon: DemoDaemon) -> None:
        writers = [self._write_log(daemon.logs, job) for job in (_HEALTHY, *_FAILING)]
        self._finished, start = False, time.monotonic()
        with self._out.status("Training") as status:
            for step, _ in enumerate(itertools.zip_longest(*writers), 1):
                status.update(f"Training: step {step}")
                time.sleep(max(start + step * self._step_seconds - time.monotonic(), 0))
                if step > _HEALTHY.steps:
                    self._note_finish(daemon)

    def _note_finish(self, daemon: DemoDaemon) -> None:
        if not self._finished and daemon.has_finished(_HEALTHY.run):
            self._finished = True
            self._out.print(f"\n{_HEALTHY.run} has finished. No message is sent.\n", style="green")

    def _write_log(self, logs: Path, job: DemoJob) -> Iterator[None]:
        """From its start, one step at a time."""
        path = logs / f"{job.run}.log"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file:
            seed = next(self._seeds)
            for lines in by_step(job.trainer, job.steps, seed, job.failure, job.onset, job.until):
                print(*lines, sep="\n", file=file, flush=True)
                yield

    def _show(self, alert: Alert) -> None:
        notes = alert["annotations"]
        if alert["status"] == "firing":
            self._firing.append(alert["labels"] | notes)
            colour = "red" if alert["labels"]["severity"] == "critical" else "yellow"
        else:
            colour = "green" if notes["end_reason"] == "recovered" else "white"
        lines = [
            Text(line, "dim", no_wrap=True, overflow="ellipsis")
            if line.startswith("Log: ")
            else Text(line)
            for line in notes["description"].splitlines()
        ]
        title, width = Text(notes["title"], "bold"), min(self._out.width, 110)
        self._out.print(
            Panel(Group(*lines), title=title, title_align="left", border_style=colour, width=width)
        )

    def _sum_up(self) -> bool:
        quiet = all(alert["run"] != _HEALTHY.run for alert in self._firing)
        outcome = f"healthy, and no alert; {'finished' if self._finished else 'END MISSED'}"
        self._out.print(f"\n  {_HEALTHY.run:24}{outcome if quiet else 'FALSE ALARM'}")
        first_steps = {(each["run"], each["kind"]): each["step"] for each in reversed(self._firing)}
        caught = [first_steps.get((job.run, job.failure)) for job in _FAILING]
        for job, step in zip(_FAILING, caught, strict=True):
            outcome = f"reported at step {step}" if step else "MISSED"
            self._out.print(f"  {job.run:24}{job.failure} {outcome}")
        self._out.print("\nTo keep the status page up: runvitals demo --keep-running")
        self._out.print("Now try your own logs: runvitals scan PATH, or runvitals watch PATH")
        return quiet and self._finished and all(caught)
