"""One seeded trial, and what it is held against: `scan` of the same logs, whole."""

import itertools
import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.chaos.clock import SteppedClock
from benchmarks.chaos.forked import ForkedWatch
from benchmarks.chaos.jobs import Jobs
from benchmarks.chaos.writer import STYLES, Writer
from tests.support.daemon import COMMAND, Watch
from tests.support.receivers import Webhook

FAULTS = ("hang", "reset", 429, 500)
#: Writes between two kills, and the first of them that pass with the daemon down.
_WRITES, _DOWN = 12, 3
#: The longest that a kill waits for a request to come to the receiver.
_REQUEST_SECONDS = 3
_COMPARED = ("kind", "severity", "step", "record", "line", "end_reason", "end_step")
#: What only the clock raises is off, so that a slow machine gives the same incidents.
_DETECTORS = {
    "stall": {"enabled": False},
    "blind": {"enabled": False},
    "crash": {"wait_seconds": 1e6},
}


@dataclass
class Outcome:
    kills: int = 0
    rotations: int = 0
    rereads: int = 0
    clock_steps: int = 0
    job_events: dict[str, int] = field(default_factory=dict)
    records: int = 0
    alerts: int = 0
    requests: int = 0  #: That came to the receiver before the last kill.
    kills_at_request: int = 0  #: Kills that came as soon as the receiver had one.
    refusals: int = 0  #: Requests that the receiver failed.
    repeats: int = 0  #: Requests that carried the `webhook-id` of an earlier one.
    faults: list[str] = field(default_factory=list)  #: Empty, if nothing was lost or doubled.


def trial(logs: dict[str, bytes], kills: int, seed: int, folder: Path, logrotate: str) -> Outcome:
    rng, outcome = random.Random(seed), Outcome(kills)
    for place in ("live", "whole"):
        (folder / place).mkdir()
    styles = itertools.cycle(STYLES)
    writers = []
    for name, text in logs.items():
        (folder / f"whole/{name}.log").write_bytes(text)
        writers.append(Writer(folder / f"live/{name}.log", text, next(styles), logrotate))
    with (
        Webhook() as hook,
        ForkedWatch(COMMAND, folder, "live/*.log", "jobs", "--config", "config.yaml") as daemon,
    ):
        jobs, clock = Jobs(folder / "jobs", rng, hook), SteppedClock(folder / "clock")
        hook.script(*FAULTS)
        scripted = len(FAULTS)
        receiver = {"type": "webhook", "url": hook.url, "merge_symptoms": False}
        config = {"rules": "rules.yaml", "receivers": [receiver | {"timeout_seconds": 0.5}]}
        (folder / "config.yaml").write_text(json.dumps(config))
        (folder / "rules.yaml").write_text(json.dumps({"detectors": _DETECTORS}))
        scan = [COMMAND, "scan", "whole", "--json", "--rules", "rules.yaml"]
        scanned = subprocess.run(scan, cwd=folder, env=daemon.env, capture_output=True).stdout
        expected = {run["run"]: run for run in json.loads(scanned)["runs"]}
        assert expected.keys() == logs.keys()

        paths = [str(clock.folder), *filter(None, [daemon.env.get("PYTHONPATH")])]
        daemon.env["PYTHONPATH"] = os.pathsep.join(paths)
        # A log that the daemon has never seen would be history to it, which is not all sent.
        daemon.start().wait(lambda: _stored(daemon) == len(logs) + len(jobs.by_run))
        daemon.stop(signal.SIGKILL)
        for life in range(1, kills):
            faults = rng.choices(FAULTS, k=rng.choice([0, 0, 1, 2]))
            if len(hook.requests) - len(hook.accepted) >= scripted:  # The last ones are used up.
                hook.script(*faults)
                scripted += len(faults)
            if rng.random() < 0.15 or life == kills // 2:
                _drop_snapshots(daemon)
                outcome.rereads += 1
            for write in range(_WRITES):
                if write == _DOWN:
                    daemon.forks = rng.random() < 0.95
                    daemon.spawn() if rng.random() < 0.1 else daemon.start()
                for writer in writers:
                    writer.write((life - 1 + (write + rng.random()) / _WRITES) / (kills - 1))
                if rng.random() < 0.5:
                    rng.choice(writers).rotate()
                    outcome.rotations += 1
                if rng.random() < 0.05:
                    clock.set(rng.uniform(-900, 900))
                    outcome.clock_steps += 1
                jobs.go_on()
                if write >= _DOWN:
                    time.sleep(rng.expovariate(20))
            # A daemon that is always killed before it has caught up would have nothing to lose.
            at_request = False
            for _ in range(rng.choice([0, 1, 2, 5])):
                if jobs.are_unheard() and not (at_request := _await_request(hook)):
                    break
            outcome.kills_at_request += at_request
            daemon.stop(signal.SIGKILL)
            outcome.faults += [line for line in daemon.output.splitlines() if "Traceback" in line]
            with (folder / "story.txt").open("a") as story:
                print(f"life {life}: {jobs.take_story()}\n{daemon.output}", file=story)
        outcome.requests = len(hook.requests)
        for writer in writers:
            writer.write(1)
            writer.close()
        daemon.start()
        counts = {name: run["records"] for name, run in expected.items()}

        def shown() -> dict:
            return {name: run for name, run in daemon.runs().items() if name not in jobs.by_run}

        try:
            daemon.wait(lambda: {n: run["records"] for n, run in shown().items()} == counts)
            daemon.wait(lambda: not _differences(expected, shown()) + _unsent(shown(), hook))
            daemon.wait(lambda: not jobs.faults(daemon))
        except AssertionError:
            outcome.faults.append("the daemon did not catch up")
        outcome.faults += _differences(expected, shown()) + jobs.faults(daemon)
        last_shown = shown()
        daemon.stop()
    outcome.faults += _unsent(last_shown, hook) + _doubled(hook) + hook.violations
    outcome.records = sum(counts.values())
    outcome.alerts = sum(len(_alerts(run)) for run in expected.values())
    outcome.alerts += sum(job.failures.total() for job in jobs.by_run.values())
    outcome.job_events = dict(jobs.events)
    outcome.refusals = len(hook.requests) - len(hook.accepted)
    outcome.repeats = len(hook.requests) - len({r.headers["webhook-id"] for r in hook.requests})
    return outcome


def _await_request(hook: Webhook) -> bool:
    count, deadline = len(hook.requests), time.monotonic() + _REQUEST_SECONDS
    while len(hook.requests) == count and time.monotonic() < deadline:
        time.sleep(0.002)
    return len(hook.requests) > count


def _stored(daemon: Watch) -> int:
    with closing(sqlite3.connect(daemon.state / "state.db", timeout=60)) as db:
        return db.execute("SELECT count(*) FROM runs").fetchone()[0]


def _drop_snapshots(daemon: Watch) -> None:
    """As an upgrade does, so that every log is read again."""
    with closing(sqlite3.connect(daemon.state / "state.db", timeout=60)) as db, db:
        db.execute("UPDATE runs SET snapshot = NULL")


def _alerts(run: dict) -> list[dict]:
    return [incident for incident in run["incidents"] if incident["severity"] != "info"]


def _essence(run: dict) -> dict:
    incidents = [[incident[key] for key in _COMPARED] for incident in run["incidents"]]
    signals = {name: [each["count"], each["last"]] for name, each in run["signals"].items()}
    counts = {key: run[key] for key in ("records", "attempts", "overflows")}
    return counts | {"signals": signals, "incidents": incidents}


def _differences(expected: dict, got: dict) -> list[str]:
    if expected.keys() != got.keys():
        return [f"the runs are {list(got)}"]
    return [
        f"{name}: {key}: scan has {value}, and the daemon {other}"
        for name, run in expected.items()
        for key, value in _essence(run).items()
        if (other := _essence(got[name])[key]) != value
    ]


def _unsent(expected: dict, hook: Webhook) -> list[str]:
    """Each alert must have fired, and the last word on it must be how it stands."""
    heard = defaultdict(list)
    for alert in hook.alerts():
        if alert["labels"]["run"] in expected:
            heard[alert["fingerprint"]].append(alert["status"])
    faults = []
    for name, run in expected.items():
        for incident in _alerts(run):
            statuses = heard.pop(incident["id"], [])
            last = "resolved" if incident["end_reason"] else "firing"
            if statuses[:1] + statuses[-1:] != ["firing", last]:
                faults.append(f"{name}: {incident['kind']}: the receiver heard {statuses}")
    return faults + [f"{key} was sent, and no run has such an incident" for key in heard]


def _doubled(hook: Webhook) -> list[str]:
    ids = defaultdict(set)
    for request in hook.requests:
        for alert in request.json["alerts"]:
            news = (alert["status"], alert["labels"]["severity"], alert["annotations"]["summary"])
            ids[alert["fingerprint"], *news].add(request.headers["webhook-id"])
    return [f"{news} came under {len(under)} ids" for news, under in ids.items() if len(under) > 1]
