"""A table with one line for each run, as `status` and `scan` print it."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from monitor.cli.run_text import curve, steps
from monitor.cli.terminal import STYLES, Terminal
from monitor.core.formatting import clock, duration, number, printable, some
from monitor.core.signals import SIGNALS
from monitor.serve.health import RunHealth

_SPARK = 10
_HEADINGS = ["run", "state", "step", "ends", "signal", ""]


def print_table(
    out: Terminal, rows: Sequence[RunHealth], kinds: bool = False
) -> Iterator[RunHealth]:
    """Gives each row once its line is printed, so that more can be said below that.

    With `kinds`, the line of a run that has alerts ends with those, in place of its curve.
    """
    table = list(map(_cells, rows))
    widths = [max(map(cell_len, column)) for column in zip(_HEADINGS, *table, strict=True)]
    widths[0] = min(widths[0], max(out.width - sum(widths[1:]) - 10, 12))
    if rows:
        _print_cells(out, _HEADINGS, widths, "dim")
    for row, cells in zip(rows, table, strict=True):
        if kinds and row.alerts:
            cells[-1] = some(list(dict.fromkeys(each.kind for each in row.alerts)), 2)
        _print_cells(out, cells, widths, STYLES.get(row.level, ""))
        yield row


def _cells(row: RunHealth) -> list[str]:
    """The main signal is the one that is in trouble, else the reward, else the loss."""
    run = row.run
    wanted = [*(each.signal for each in row.open), "reward", "loss", *SIGNALS]
    name = next((name for name in wanted if name in run.signals), None)
    left = "-" if run.seconds_left is None else f"in {duration(run.seconds_left)}"
    return [
        printable(run.run),
        row.state,
        "-" if run.last_step is None else steps(run, "/"),
        clock(run.ended_at) if run.ended_at else left,
        f"{name} {number(run.signals[name].last)}" if name else "-",
        curve(run.signals[name], _SPARK) if name else "",
    ]


def _print_cells(out: Terminal, cells: list[str], widths: list[int], style: str) -> None:
    """A name is never cut, as other commands need it. On a terminal, a long one stands alone."""
    name, *others = cells
    if cell_len(name) <= widths[0]:
        name = set_cell_size(name, widths[0])
    elif out.is_terminal:
        out.verbatim(name, style)
        name = " " * widths[0]
    padded = (f"{c:{side}{w}}" for c, side, w in zip(others, "<>><<", widths[1:], strict=True))
    out.verbatim("  ".join([name, *padded]).rstrip(), style)
