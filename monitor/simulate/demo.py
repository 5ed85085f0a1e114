"""Simulated trainers write logs, a real daemon reads them, and its alerts come back."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rich.console import Console, Group
from rich.panel import Panel
from rich.text import Text

from monitor.simulate.stage import Alert, DemoDaemon, ranks, webhook
from monitor.simulate.trainers import by_step
from monitor.simulate.training import KINDS, Failure

_STEPS, _STEPS_PER_SECOND, _PAUSE_STEPS = 240, 6, 360
#: A real wait would be ten minutes. The last is for an alert that never comes.
_STALL_STEPS, _LEAST_STALL_SECONDS, _PATIENCE_SECONDS = 24, 4, 60
_RANKS = 4


class DemoJob(NamedTuple):
    run: str
    trainer: str
    failure: Failure | None = None
    onset: int | None = None
    until: int | None = None
    steps: int = _STEPS


_HEALTHY = DemoJob("simulated/sft-llama", "transformers", steps=90)
_HANGING = DemoJob("simulated/pretrain-ddp", "jsonl", steps=59)
_FAILING = (
    DemoJob("simulated/pretrain-gpt", "megatron", "throughput_drop", 100, 170),
    DemoJob("simulated/grpo-math", "verl", "kl_blowup", 140),
    DemoJob("simulated/grpo-code", "trl", "dead_reward_function", 175),
    DemoJob("simulated/ppo-chat", "deepspeed-chat", "overflow_streak", 215),
)
#: What the daemon must find, by run: the kind of alert.
_EXPECTED = {_HANGING.run: "stall"} | {
    job.run: KINDS.get(job.failure, job.failure) for job in _FAILING if job.failure
}


class Demo:
    def __init__(self, speed: float) -> None:
        self._step_seconds = 1 / _STEPS_PER_SECOND / speed
        self._stall_seconds = max(round(_STALL_STEPS * self._step_seconds), _LEAST_STALL_SECONDS)
        self._out = Console(highlight=False, markup=False, emoji=False)
        self._seeds = itertools.count()  # The same bytes again would be a copy, and no new job.
        self._firing: list[Alert] = []
        self._finished = False  #: The daemon has seen the healthy job finish.
        self._stalled = threading.Event()
        self._ranks = ExitStack()  # They hang until the next round, or until the daemon has ended.

    def play(self, listen: str, keep_running: bool) -> bool:
        """Whether the daemon found what the trainers were told to do."""
        with TemporaryDirectory(prefix="runvitals-demo-") as folder, webhook(self._show) as url:
            daemon = DemoDaemon(Path(folder), listen, url, self._stall_seconds)
            with self._ranks, daemon.watching() as address:
                self._introduce(address)
                self._round(daemon)
                while keep_running:
                    time.sleep(_PAUSE_STEPS * self._step_seconds)
                    self._round(daemon)
            self._note_finish(daemon)
        return self._sum_up()

    def _introduce(self, address: str) -> None:
        self._out.print("These trainers are simulated. The daemon that watches them is real.\n")
        fates = {
            _HEALTHY: f"healthy, and finishes at step {_HEALTHY.steps}",
            _HANGING: f"one of {_RANKS} processes hangs after step {_HANGING.steps}",
        } | {job: f"{job.failure} from step {job.onset}" for job in _FAILING}
        for job, fate in fates.items():
            self._out.print(f"  {job.run:24}{job.trainer + ' log':20}{fate}")
        self._out.print(
            f"\nA hang is told after {self._stall_seconds} s here, not the usual 10 min."
        )
        self._out.print(f"Status page: {address}", style="bold")
        self._out.print("Alerts are shown as they arrive at a built-in webhook.\n")

    def _round(self, daemon: DemoDaemon) -> None:
        (daemon.logs / "simulated").mkdir(parents=True, exist_ok=True)
        writers = [self._write_log(daemon.logs, job) for job in (_HEALTHY, *_FAILING)]
        writers.append(self._drive_ranks(daemon.logs, _HANGING))
        self._stalled.clear()
        self._finished, start = False, time.monotonic()
        with self._out.status("Training") as status:
            for step, _ in enumerate(itertools.zip_longest(*writers), 1):
                status.update(f"Training: step {step}")
                time.sleep(max(start + step * self._step_seconds - time.monotonic(), 0))
                if step > _HEALTHY.steps:
                    self._note_finish(daemon)
            self._stalled.wait(self._stall_seconds + _PATIENCE_SECONDS)

    def _note_finish(self, daemon: DemoDaemon) -> None:
        if not self._finished and daemon.has_finished(_HEALTHY.run):
            self._finished = True
            self._out.print(f"\n{_HEALTHY.run} has finished. No message is sent.\n", style="green")

    def _write_log(self, logs: Path, job: DemoJob) -> Iterator[None]:
        """From its start, one step at a time."""
        with (logs / f"{job.run}.log").open("w", encoding="utf-8") as file:
            seed = next(self._seeds)
            for lines in by_step(job.trainer, job.steps, seed, job.failure, job.onset, job.until):
                print(*lines, sep="\n", file=file, flush=True)
                yield

    def _drive_ranks(self, logs: Path, job: DemoJob) -> Iterator[None]:
        self._ranks.close()
        log = logs / f"{job.run}.log"
        processes = self._ranks.enter_context(ranks(log, _RANKS, hang_at=job.steps + 1))
        for (line,) in by_step(job.trainer, job.steps, next(self._seeds)):
            for stdin in filter(None, (process.stdin for process in processes)):
                stdin.write(f"{line}\n".encode())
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
        if alert["status"] == "firing" and alert["labels"]["run"] == _HANGING.run:
            self._stalled.set()

    def _sum_up(self) -> bool:
        quiet = all(alert["run"] != _HEALTHY.run for alert in self._firing)
        outcome = f"healthy, and no alert; {'finished' if self._finished else 'END MISSED'}"
        self._out.print(f"\n  {_HEALTHY.run:24}{outcome if quiet else 'FALSE ALARM'}")
        first_steps = {(each["run"], each["kind"]): each["step"] for each in reversed(self._firing)}
        caught = [first_steps.get(expected) for expected in _EXPECTED.items()]
        for (run, kind), step in zip(_EXPECTED.items(), caught, strict=True):
            outcome = f"reported at step {step}" if step else "MISSED"
            self._out.print(f"  {run:24}{kind} {outcome}")
        self._out.print("\nTo keep the status page up: runvitals demo --keep-running")
        self._out.print("Now try your own logs: runvitals scan PATH, or runvitals watch PATH")
        return quiet and self._finished and all(caught)
