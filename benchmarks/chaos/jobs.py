"""Jobs that are run again and rolled back. `scan` cannot judge those, so they count for it."""

import random
import time
from collections import Counter, defaultdict
from pathlib import Path

from tests.support.daemon import Watch
from tests.support.eventful_job import EventfulJob, disagreements, heard, kind_of
from tests.support.receivers import Webhook


class Jobs:
    """Two have one file each, and two are joined from a log and a table."""

    def __init__(self, folder: Path, rng: random.Random, hook: Webhook) -> None:
        self._rng, self._hook = rng, hook
        self.by_run = {f"j{n}/train": EventfulJob(folder / f"j{n}", n % 2, True) for n in range(4)}
        self.events: Counter[str] = Counter()
        self._story: list[str] = []
        self._requests = 0  # So many have been looked at, for the ids of each run's alerts.
        self._ids: dict[str, set[str]] = defaultdict(set)
        for job in self.by_run.values():
            job.train(100)

    def go_on(self) -> None:
        """One thing happens to one job, once its failures are known: a rewrite would erase them."""
        rng = self._rng
        run, job = rng.choice(list(self.by_run.items()))
        if self._is_unheard(run):
            return
        event = rng.choice(["train", "train", "NaN", "death", "rerun", "rollback", "copy"])
        if event == "NaN" and job.may_go_nan:
            job.go_nan()
        elif event == "death":
            job.die()
        elif event == "rerun":
            job.rerun()
        elif event == "rollback" and (steps := job.checkpoints()):
            job.roll_back(rng.choice(steps))
        elif event == "copy":
            job.copy_over(rng.random(), lambda: time.sleep(0.1))
        else:
            event = "train"
            job.train(rng.randrange(60, 200))
        self.events[event] += 1
        self._story.append(f"{run}: {event}, now at step {job.step}")

    def take_story(self) -> str:
        """What has happened since the last call."""
        story, self._story = self._story, []
        return "; ".join(story)

    def are_unheard(self) -> bool:
        """Whether a failure of any has yet to reach the receiver."""
        return any(map(self._is_unheard, self.by_run))

    def _is_unheard(self, run: str) -> bool:
        for request in self._hook.accepted[self._requests :]:
            self._requests += 1
            for alert in request.json["alerts"]:
                if kind_of(alert) != "loop":
                    self._ids[alert["labels"]["run"]].add(alert["fingerprint"])
        return len(self._ids[run]) < self.by_run[run].failures.total()

    def faults(self, daemon: Watch) -> list[str]:
        runs, faults = daemon.runs(), []
        for run, job in self.by_run.items():
            alerts = [each for each in runs[run]["incidents"] if each["severity"] != "info"]
            believed = [each["id"] for each in alerts if not each["end_reason"]]
            found = disagreements(job, heard(self._hook, run), believed, uncounted=["loop"])
            faults += [f"{run}: {it}" for it in found]
        return faults
