"""The command line of the live benchmarks."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path


def parse_arguments(description: str | None, jobs: Collection[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(jobs)}")
    parser.add_argument("--python", type=Path, default=Path(sys.executable))
    parser.add_argument("--keep", type=Path, help="a new folder to leave the logs in")
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(jobs):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    return args
