"""Fits the network to simulated curves and to real runs."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from monitor.core.version import __version__
from monitor.errors import UserError
from monitor.forecast.train import examples
from monitor.forecast.train.examples import Run
from monitor.forecast.train.network import Network
from monitor.forecast.train.optimizer import Muon
from monitor.forecast.weights import Weights

#: Called with the stage, how much of it is done, and its size.
Progress = Callable[[str, int, int], None]
Data = tuple[Tensor, Tensor]

_REAL_SHARE, _REAL_SHARE_TUNING = 0.25, 0.5  # Of each batch; the rest is simulated.
_MATRIX_RATE, _OTHER_RATE, _DECAY = 0.01, 0.003, 0.05
_TUNING_RATE = 0.1  # Of those rates.
_PASSES = 6  # Over the prepared examples, as far as there is room for them.
_MOST_EXAMPLES, _VALIDATION_EXAMPLES, _PIECE = 2_000_000, 8192, 8192
_CHECKS = 10


class Device(NamedTuple):
    """Where to train, and how."""

    kind: str = "cpu"
    name: str = "CPU"
    batch: int = 512
    precision: torch.dtype = torch.float32


def find_device(wanted: str) -> Device:
    """The device for `cpu`, `cuda` or `auto`."""
    if wanted != "cpu" and _has_usable_gpu():
        native_bfloat16 = torch.cuda.get_device_capability()[0] >= 8
        precision = torch.bfloat16 if native_bfloat16 else torch.float16
        return Device("cuda", torch.cuda.get_device_name(), 8192, precision)
    if wanted == "cuda":
        why = "sees no CUDA device" if torch.version.cuda else "was built without CUDA"
        raise UserError(f"--device cuda: torch {torch.__version__} {why}; try --device cpu")
    return Device()


def _has_usable_gpu() -> bool:
    """Raises `UserError` if there is one that fails. Of an old driver, torch only warns."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                torch.ones(2, device="cuda").sum().item()  # An old GPU fails at its first kernel.
                return True
            causes = [str(each.message) for each in warned if "driver" in str(each.message)]
        except RuntimeError as error:
            causes = [str(error)]
    if not causes:
        return False
    cause = causes[0].strip().partition("\n")[0].partition(" Please")[0].rstrip(".")
    raise UserError(
        f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, cannot use this GPU:"
        f" {cause}. Install a build of torch that suits the GPU and its driver, or try --device cpu"
    )


@dataclass(frozen=True)
class TrainingConfig:
    steps: int
    seed: int = 0
    validation: float = 0.2  #: The share of runs that is held out.


def train(
    runs: Sequence[Run],
    plan: TrainingConfig,
    device: Device,
    start: Weights | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Weights:
    """Train a new network, or fine-tune `start`. Its card says how it went.

    With held-out runs, the result is the network that did best on them, which may be the first.
    Without, it is the last, and fresh simulated curves stand in for them.
    """
    torch.manual_seed(plan.seed)
    torch.set_num_threads(1)  # Layers this small gain nothing from more, and a seed then repeats.
    rng = np.random.default_rng(plan.seed)
    seen, held_out = examples.split(runs, plan.validation, rng)
    share = (_REAL_SHARE_TUNING if start else _REAL_SHARE) if seen else 0.0
    count = min(max(plan.steps // _PASSES, 1) * device.batch, _MOST_EXAMPLES)

    def prepare(stage: str, curves: examples.Curves, total: int) -> Data:
        pieces = []
        for done in range(0, total, _PIECE):
            pieces.append(examples.sample(curves, min(_PIECE, total - done), rng))
            progress(stage, min(done + _PIECE, total), total)
        inputs, targets = (torch.from_numpy(np.vstack(each)) for each in zip(*pieces, strict=True))
        return inputs.to(device.kind), targets.to(device.kind)

    real = round(share * device.batch)
    made_up = prepare("Simulating curves", examples.made_up(rng), round(count * (1 - share)))
    sources = [(made_up, device.batch - real)]
    if seen:
        varied = examples.drawn(seen, rng, vary=True)
        sources.append((prepare("Sampling runs", varied, round(count * share)), real))
    curves = examples.drawn(held_out, rng, vary=False) if held_out else examples.made_up(rng)
    validation = prepare("Preparing validation", curves, _VALIDATION_EXAMPLES)

    network = (Network.of(start) if start else Network()).to(device.kind)
    learn = _learner(network, device, plan.steps, _TUNING_RATE if start else 1.0)
    first = best = network.assess(*validation)
    layers, kept_step = network.layers(), 0
    for step in range(1, plan.steps + 1):
        learn(step, _batch(sources))
        progress("Training", step, plan.steps)
        if step % max(plan.steps // _CHECKS, 1) == 0 or step == plan.steps:
            score = network.assess(*validation)
            if score.loss < best.loss or not held_out:
                best, layers, kept_step = score, network.layers(), step
    card = asdict(plan) | {
        "runvitals": __version__,
        "torch": str(torch.__version__),
        "device": device.name,
        "batch": device.batch,
        "fine_tuned": start is not None,
        "training_runs": len(seen),
        "validation_runs": len(held_out),
        "kept_step": kept_step,
        "first_loss": first.loss,
        "loss": best.loss,
        "coverage": best.coverage,
    }
    return Weights(layers, card)


def _batch(sources: list[tuple[Data, int]]) -> Data:
    """Random rows of each source, drawn on the device that holds it."""
    inputs, targets = [], []
    for (all_inputs, all_targets), size in sources:
        rows = torch.randint(len(all_inputs), (size,), device=all_inputs.device)
        inputs.append(all_inputs.index_select(0, rows))
        targets.append(all_targets.index_select(0, rows))
    return torch.cat(inputs), torch.cat(targets)


def _learner(
    network: Network, device: Device, steps: int, rate: float
) -> Callable[[int, Data], None]:
    """A function that takes one training step. Its rate warms up, then falls to zero."""
    matrices = [value for value in network.hidden.parameters() if value.ndim == 2]
    others = [value for value in network.parameters() if all(value is not m for m in matrices)]
    optimizers = {
        Muon(matrices, _MATRIX_RATE, _DECAY): _MATRIX_RATE,
        torch.optim.AdamW(others, _OTHER_RATE, weight_decay=_DECAY, fused=True): _OTHER_RATE,
    }
    scaler = torch.amp.GradScaler(device.kind, enabled=device.precision == torch.float16)

    def learn(step: int, batch: Data) -> None:
        with torch.autocast(device.kind, device.precision, device.precision != torch.float32):
            loss = network.loss(*batch)
        network.zero_grad()
        torch.autograd.backward(scaler.scale(loss))
        for optimizer, peak in optimizers.items():
            optimizer.param_groups[0]["lr"] = rate * peak * min(step / 50, 1 - (step - 1) / steps)
            scaler.step(optimizer)
        scaler.update()

    return learn
