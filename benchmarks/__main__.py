"""Measure speed and cost against their targets, and fail on a miss."""

import argparse
import sys
from pathlib import Path

from benchmarks import history, run_overhead, speed
from benchmarks.daemon import endurance, fleet, idle, processes
from benchmarks.speed import growth

PARTS = {
    "speed": lambda: speed.rows(args.data),
    "growth": growth.rows,
    "idle": idle.rows,
    "fleet": fleet.rows,
    "history": history.rows,
    "run": run_overhead.rows,
    "processes": processes.rows,
    "endurance": endurance.rows,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds corpus/")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
args = parser.parse_args()
if unknown := set(args.parts) - PARTS.keys():
    parser.error(f"no such part: {', '.join(sorted(unknown))}")
print("| Measure | Target | Measured | Met |\n| --- | --- | --- | --- |")
all_met = True
for name in args.parts or PARTS:
    for measure, target, measured, met in PARTS[name]():
        print(f"| {measure} | {target} | {measured} | {'yes' if met else 'NO'} |", flush=True)
        all_met &= met
sys.exit(not all_met)
