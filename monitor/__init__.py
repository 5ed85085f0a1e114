"""runvitals watches machine-learning training runs through their logs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monitor.core.version import __version__

if TYPE_CHECKING:
    from collections.abc import Iterable
    from os import PathLike

    from monitor.reports.report import Report

__all__ = ["__version__", "scan"]


def scan(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    config: str | PathLike[str] | None = None,
    rules: str | PathLike[str] | None = None,
    series: bool = False,
) -> Report:
    """Read finished logs (files, folders or globs) and report their signals and incidents.

    An input that cannot be read is listed in `Report.errors`; the others are still reported.
    """
    # Imported here so that `import monitor.forecast` and `--version` stay light.
    from monitor.scanner import scan_paths
    from monitor.serve.notebook import NotebookReport

    plotted = scan_paths(paths, config=config, rules=rules, series=series, charts=True)
    return NotebookReport.of(plotted, keep_points=series)
