"""`runvitals train`: fit the forecaster to simulated curves and to your own logs."""

from __future__ import annotations

import functools
import importlib.util
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import monitor
from monitor.core.formatting import complain
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.forecast.train.examples import Run
    from monitor.forecast.weights import Weights

STEPS, FINE_TUNING_STEPS = 12000, 1000


def train(
    logs: Annotated[
        list[str] | None,
        typer.Argument(help="Logs to train on. With none, it uses simulated curves."),
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the model.")] = Path(
        "forecaster.npz"
    ),
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Start from the shipped model.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A config file, for parsing the logs.")
    ] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="auto uses CUDA if it is available.")
    ] = "auto",
    steps: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Training steps.",
            show_default=f"{STEPS}, or {FINE_TUNING_STEPS} to fine-tune",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")] = 0,
    validation: Annotated[
        float, typer.Option(help="The fraction of runs to hold out for validation.")
    ] = 0.2,
) -> None:
    """Train the forecaster, or fine-tune it on your own runs."""
    if importlib.util.find_spec("torch") is None:
        raise UserError(
            "training needs torch: pip install 'runvitals[train]', or pipx inject runvitals torch"
        )
    if not 0 <= validation < 1:
        raise UserError(f"--validation must be at least 0 and less than 1, not {validation}")
    if fine_tune and not logs:
        raise UserError("--fine-tune needs logs to learn from")
    if os.path.exists(output) and not os.path.isfile(output):
        raise UserError(f"cannot write the model {output}: name a file")

    from rich.console import Console
    from rich.progress import Progress

    from monitor.core.output_file import OutputFile
    from monitor.forecast import weights

    target = OutputFile(output, "model", weights.is_model)
    target.check(logs or ())

    from monitor.forecast.train import training  # It imports torch, which takes seconds.

    where = training.find_device(device)
    start = weights.load(weights.SHIPPED) if fine_tune else None
    runs = _read(logs, config) if logs else []
    plan = training.TrainingConfig(
        steps or (FINE_TUNING_STEPS if fine_tune else STEPS), seed, validation
    )
    with Progress(console=Console(stderr=True)) as bars:
        task_of = functools.cache(bars.add_task)

        def show(stage: str, done: int, total: int) -> None:
            bars.update(task_of(stage), completed=done, total=total)

        model = training.train(runs, plan, where, start, show)
    target.check()
    weights.save(model, output)
    print(_outcome(model, output))


def _read(logs: list[str], config: Path | None) -> list[Run]:
    from monitor.forecast.train import examples

    report = monitor.scan(logs, config=config, series=True)
    for error in report.errors:
        complain(error)
    runs = [
        examples.usable(
            {name: [value for _, value in it.points or ()] for name, it in run.signals.items()}
        )
        for run in report.runs
    ]
    usable = [run for run in runs if run]
    enough = f"signal with {examples.SHORTEST_CURVE} or more values that vary"
    if not usable:
        raise UserError(f"nothing to learn from: the logs hold no {enough}")
    if left_out := len(runs) - len(usable):
        complain(f"left out {left_out} of {len(runs)} runs: no {enough}")
    return usable


def _outcome(model: Weights, output: Path) -> str:
    card = model.card
    held_out = card["validation_runs"]
    lines = [
        f"Trained {model.parameters:,} parameters for {card['steps']:,} steps on {card['device']}.",
        f"Runs: {card['training_runs']} to learn from, {held_out} held out.",
        f"Loss on {'held-out runs' if held_out else 'fresh simulated curves'}: "
        f"{card['first_loss']:.4f} before, {card['loss']:.4f} after. "
        f"The 80% band covers {card['coverage']:.0%}.",
    ]
    if not card["kept_step"]:
        lines.append("Training did not help on the held-out runs, so the model is as it began.")
    path = json.dumps(str(output.absolute()))
    return "\n".join([*lines, "To use it, add to your config:", f"  forecaster: {{model: {path}}}"])
