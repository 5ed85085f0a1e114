"""Names the files that are not read, in a bounded number of lines."""

from collections.abc import Mapping

from monitor.core.formatting import some
from monitor.core.grouping import grouped

#: So many files are named for each reason, and the rest are counted.
_NAMED = 20


def each_named(reasons: Mapping[str, str]) -> list[str]:
    """A line for each file."""
    lines = []
    for why, files in _by_reason(reasons).items():
        lines += [f"{file}: {why}" for file in files[:_NAMED]]
        if len(files) > _NAMED:
            lines.append(f"{some(files[_NAMED:], 1)}: {why}")
    return lines


def summarised(reasons: Mapping[str, str], named: int = 3) -> list[str]:
    """A line for each reason."""
    return [f"{some(files, named)}: {why}" for why, files in _by_reason(reasons).items()]


def _by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """Text files come first, since one of those is likeliest to be missed."""
    files = sorted(reasons, key=lambda f: (not f.endswith((".log", ".txt", ".csv", ".jsonl")), f))
    return grouped(files, reasons.__getitem__)
