"""Run real training jobs under the daemon, each once healthy and once broken.

The jobs need the packages in requirements.txt: give `--python` an interpreter that has them.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.live.arguments import parse_arguments
from tests.support.daemon import COMMAND, Watch
from tests.support.receivers import Webhook

#: The one setting that is not the default, so that a freeze need not last ten minutes.
RULES = "detectors: {stall: {min_seconds: 20}}\n"
LONGEST_SECONDS = 1800


class Job(NamedTuple):
    breaks_at: int  #: The step, as the job's log counts them.
    expected: tuple[set[str], ...]  #: An alert of one kind from each set must arrive.


JOBS = {
    "fp16": Job(301, ({"overflow_streak"},)),
    "ppo": Job(512 * 60, ({"kl_blowup", "reward_collapse"},)),
    "grpo": Job(80, ({"kl_blowup", "reward_collapse"},)),
    "trainer": Job(120, ({"throughput_drop"}, {"stall"})),
}


def train(python: Path, name: str, broken: bool, folder: Path) -> tuple[dict, list[dict]]:
    """The run as the daemon reports it, and the alerts that its webhook was sent."""
    folder.mkdir(parents=True)
    (folder / "rules.yaml").write_text(RULES)
    script = Path(__file__).parent / "jobs" / f"{name}.py"
    with (
        Webhook() as receiver,
        Watch(
            COMMAND,
            folder,
            "train.log",
            *("--rules", "rules.yaml", "--webhook", receiver.url),
            interval=None,
        ) as daemon,
    ):
        daemon.start()
        with (folder / "train.log").open("wb") as log:
            subprocess.run(
                [python, "-u", script, *["--broken"] * broken],
                cwd=folder,
                env=os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"},
                stdout=log,
                stderr=log,
                timeout=LONGEST_SECONDS,
                check=not broken,
            )
        # The daemon reads to the end and sends what it owes before it exits.
        daemon.wait(lambda: daemon.metric("runvitals_tail_lag_bytes") == 0)
        (run,) = daemon.runs().values()
        daemon.stop()
        alerts = [alert for request in receiver.accepted for alert in request.json["alerts"]]
    return run, [alert for alert in alerts if alert["status"] == "firing"]


def passes(job: Job, broken: bool, run: dict, alerts: list[dict]) -> bool:
    if not broken:
        return run["records"] > 0 and run["status"] != "crashed" and not alerts
    kinds = {alert["labels"]["kind"] for alert in alerts}
    early = any(int(alert["annotations"]["step"]) < job.breaks_at for alert in alerts)
    return not early and all(kinds & wanted for wanted in job.expected)


def main() -> int:
    args = parse_arguments(__doc__, JOBS)
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.jobs or JOBS:
            for broken in (False, True):
                title = f"{name}-{'broken' if broken else 'healthy'}"
                folder = (args.keep or Path(scratch)).absolute() / title
                run, alerts = train(args.python.absolute(), name, broken, folder)
                passed = passes(JOBS[name], broken, run, alerts)
                failed |= not passed
                read = f"{run['records']} steps as {run['format']}: {', '.join(run['signals'])}"
                print(f"{'ok  ' if passed else 'FAIL'} {title}: {run['status']}, {read}")
                for alert in alerts:
                    notes = alert["annotations"]
                    print(f"       {alert['labels']['kind']} at {notes['step']}:", notes["summary"])
                sys.stdout.flush()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
