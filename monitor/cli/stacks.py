"""`runvitals stacks`."""

import json
from typing import Annotated

import typer

from monitor.cli.options import AsJson, AskedStateDir, AskedUrl
from monitor.core.formatting import complain, printable


def stacks(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The name of a live run.")],
    as_json: AsJson = False,
    state_dir: AskedStateDir = None,
    url: AskedUrl = None,
) -> None:
    """Show where a live run's processes are, grouped by rank, and the state of its GPUs."""
    from pydantic import TypeAdapter

    from monitor.cli.finding import connect
    from monitor.core.inspection import Inspection

    data = connect(state_dir, url, lambda daemon: daemon.get("runs", name=run)).send(
        "POST", "stacks", {"run": run}
    )
    found = TypeAdapter(Inspection).validate_python(data)
    lines = [found.place]
    for group in found.stacks:
        lines += ["", group.heading, *(f"    {frame}" for frame in group.frames)]
    lines += ["", *found.gpus]
    print(json.dumps(data) if as_json else "\n".join(map(printable, lines)).strip())
    unseen = "no Python process of this run is seen: it has ended, or is on another machine"
    for problem in found.problems or [unseen] * (not found.stacks):
        complain(problem)
    raise typer.Exit(not found.stacks)
