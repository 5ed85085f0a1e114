"""The network in torch, and the loss that it is trained on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from monitor.forecast.features import INPUTS, LEADS, LEVELS, OUTPUTS, Floats
from monitor.forecast.weights import Layers, Weights

WIDTHS = (128, 96, 96)
#: The next 16 points are what the product uses; later ones count for less.
_LEAD_WEIGHTS = [1.0 if lead <= 16 else 0.25 for lead in LEADS]
#: A new run holds more surprises than those learnt from, so intervals are aimed this much wider.
_CAUTION = 1.06
_LOWER, _UPPER = LEVELS.index(0.1), LEVELS.index(0.9)


class ValidationScore(NamedTuple):
    loss: float
    coverage: float  #: Of the 80% interval.


class Network(nn.Module):
    """ReLU layers. The last layer also sees the inputs, since much of a forecast is linear."""

    levels: Tensor
    lead_weights: Tensor

    def __init__(self, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([INPUTS, *widths]))
        self.last = nn.Linear(widths[-1] + INPUTS, OUTPUTS)
        scores = torch.special.ndtri(torch.tensor(LEVELS)) * _CAUTION
        self.register_buffer("levels", torch.special.ndtr(scores))
        self.register_buffer("lead_weights", torch.tensor(_LEAD_WEIGHTS))
        with torch.no_grad():  # Start from "normal noise around the centre".
            self.last.weight.zero_()
            self.last.bias.copy_(scores.asinh().repeat(len(LEADS)))

    def forward(self, inputs: Tensor) -> Tensor:
        state = inputs
        for layer in self.hidden:
            state = layer(state).relu()
        flat: Tensor = self.last(torch.cat([state, inputs], dim=1))
        return flat.view(-1, len(LEADS), len(LEVELS))

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """The pinball loss to train on. Narrow intervals count for more, as relative errors do."""
        outputs = self(inputs).float()
        widths = (outputs[:, :, _UPPER] - outputs[:, :, _LOWER]).detach().relu()
        return self._pinball(outputs, targets, self.lead_weights * (widths + 0.1) ** -0.7)

    def assess(self, inputs: Tensor, targets: Tensor) -> ValidationScore:
        with torch.no_grad():
            outputs = self(inputs)
        inside = (outputs[:, :, _LOWER] <= targets) & (targets <= outputs[:, :, _UPPER])
        return ValidationScore(
            float(self._pinball(outputs, targets, self.lead_weights)),
            float(inside.sum() / targets.isfinite().sum().clamp(min=1)),
        )

    def _pinball(self, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """The weighted mean over the targets that are known."""
        weights = weights * targets.isfinite()
        weights = weights / (len(LEVELS) * weights.sum().clamp(min=1e-6))
        errors = targets.nan_to_num()[:, :, None] - outputs
        slopes = (self.levels - (errors < 0).float()) * weights[:, :, None]
        return (errors * slopes).sum()

    def layers(self) -> Layers:
        """A copy of the weights, in NumPy."""

        def array(tensor: Tensor) -> Floats:
            return tensor.detach().cpu().numpy().astype(float, order="C")

        return tuple((array(layer.weight.T), array(layer.bias)) for layer in self._linear())

    @classmethod
    def of(cls, weights: Weights) -> "Network":
        network = cls([len(bias) for _, bias in weights.layers[:-1]])
        with torch.no_grad():
            for layer, (matrix, bias) in zip(network._linear(), weights.layers, strict=True):
                layer.weight.copy_(torch.tensor(matrix.T))
                layer.bias.copy_(torch.tensor(bias))
        return network

    def _linear(self) -> list[nn.Linear]:
        return [module for module in self.modules() if isinstance(module, nn.Linear)]
