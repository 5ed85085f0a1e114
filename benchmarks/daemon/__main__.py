"""`python -m benchmarks.daemon [PART...]` prints a row for each target, and fails on a miss."""

import sys

from benchmarks.daemon import PARTS

if unknown := set(sys.argv[1:]) - PARTS.keys():
    sys.exit(f"no such part: {', '.join(unknown)}; there are {', '.join(PARTS)}")
all_met = True
for name in sys.argv[1:] or PARTS:
    for measure, target, measured, met in PARTS[name]():
        print(f"| {measure} | {target} | {measured} | {'met' if met else 'MISSED'} |", flush=True)
        all_met &= met
sys.exit(not all_met)
