"""Run healthy jobs on their trainers' default settings, under `watch` and under `run`.

None may get a message, however long the daemon goes on after its end.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.live.arguments import parse_arguments
from tests.support.daemon import COMMAND, Watch
from tests.support.receivers import Webhook

JOBS = ("trainer", "lightning", "keras", "ppo")
STALL_SECONDS = 20
#: Until a run's pace is known, it may be silent for three times the stall time.
WAIT_SECONDS = 3 * STALL_SECONDS + 10
LONGEST_SECONDS = 1800
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "KERAS_BACKEND": "torch"}


def train(python: Path, name: str, folder: Path, *before: object) -> None:
    folder.mkdir(parents=True)
    script = Path(__file__).parent / "jobs" / f"default_{name}.py"
    with (folder / "train.log").open("wb") as log:
        subprocess.run(
            [*map(str, before), python, script],
            cwd=folder,
            env=os.environ | ENVIRONMENT,
            stdout=log,
            stderr=log,
            timeout=LONGEST_SECONDS,
            check=True,
        )


def messages(receiver: Webhook) -> list[dict]:
    return [alert for request in receiver.accepted for alert in request.json["alerts"]]


def under_run(python: Path, name: str, root: Path) -> tuple[str, list[dict]]:
    """The summary that `run` printed, and what it sent."""
    folder = root / "run" / name
    with Webhook() as receiver:
        flags = ("--rules", root / "rules.yaml", "--webhook", receiver.url, "--listen", "off")
        train(python, name, folder, COMMAND, "run", *flags, "--state-dir", folder / ".state", "--")
        said = (folder / "train.log").read_text().rpartition(f"runvitals: default_{name}: ")[2]
        return said.partition("\n")[0], messages(receiver)


def show(way: str, name: str, outcome: str, sent: list[dict], finished: bool) -> bool:
    passed = finished and not sent
    print(f"{'ok  ' if passed else 'FAIL'} {name} under {way}: {outcome}; {len(sent)} messages")
    for alert in sent:
        print(f"       {alert['labels']['kind']}: {alert['annotations']['summary']}")
    return passed


def measure(python: Path, names: list[str], root: Path) -> bool:
    (root / "watch").mkdir(parents=True)
    (root / "rules.yaml").write_text(f"detectors: {{stall: {{min_seconds: {STALL_SECONDS}}}}}\n")
    passed = []
    with Webhook() as receiver, ThreadPoolExecutor(2) as pool:
        flags = ("--rules", "rules.yaml", "--webhook", receiver.url)
        with Watch(COMMAND, root, "watch", *flags, interval=None) as daemon:
            daemon.start()
            list(pool.map(lambda name: train(python, name, root / "watch" / name), names))
            ended = time.monotonic()
            started = list(pool.map(lambda name: under_run(python, name, root), names))
            time.sleep(max(ended + WAIT_SECONDS - time.monotonic(), 0))
            runs = daemon.runs().values()
            daemon.stop()
        for name in names:
            own = [run for run in runs if f"watch/{name}/" in (run["path"] or "")]
            known = {run["run"] for run in own}
            sent = [alert for alert in messages(receiver) if alert["labels"]["run"] in known]
            outcome = " and ".join(f"{run['status']}, step {run['last_step']}" for run in own)
            is_over = len(own) == 1 and own[0]["status"] in ("finished", "ended")
            passed.append(show("watch", name, outcome, sent, is_over))
    for name, (outcome, sent) in zip(names, started, strict=True):
        passed.append(show("run", name, outcome, sent, outcome.startswith("finished, step")))
    return all(passed) and not messages(receiver)


def main() -> int:
    args = parse_arguments(__doc__, JOBS)
    with tempfile.TemporaryDirectory() as scratch:
        root = (args.keep or Path(scratch)).absolute()
        return int(not measure(args.python.absolute(), args.jobs or list(JOBS), root))


if __name__ == "__main__":
    sys.exit(main())
