"""What the installed daemon costs: idle, under 1,000 live runs, and over a million steps."""

from collections.abc import Iterator

from benchmarks.daemon import endurance, fleet, idle
from benchmarks.daemon.rig import Row

PARTS = {"idle": idle.rows, "fleet": fleet.rows, "endurance": endurance.rows}


def rows() -> Iterator[Row]:
    """Each is (measure, target, measured, met)."""
    for part in PARTS.values():
        yield from part()
