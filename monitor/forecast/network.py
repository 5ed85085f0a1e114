"""The network in torch, and the loss that it is trained on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from monitor.forecast.features import INPUTS, LEADS, LEVELS, OUTPUTS
from monitor.forecast.weights import Weights

WIDTHS = (128, 96, 96)
#: The next 16 points are what the product uses; later ones count for less.
_LEAD_WEIGHTS = [1.0 if lead <= 16 else 0.25 for lead in LEADS]


class Network(nn.Module):
    """ReLU layers. The last layer also sees the inputs, since much of a forecast is linear."""

    levels: Tensor
    lead_weights: Tensor

    def __init__(self, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([INPUTS, *widths]))
        self.last = nn.Linear(widths[-1] + INPUTS, OUTPUTS)
        self.register_buffer("levels", torch.tensor(LEVELS))
        self.register_buffer("lead_weights", torch.tensor(_LEAD_WEIGHTS))
        with torch.no_grad():  # Start from "normal noise around the centre".
            self.last.weight.zero_()
            self.last.bias.copy_(torch.special.ndtri(self.levels).asinh().repeat(len(LEADS)))

    def forward(self, inputs: Tensor) -> Tensor:
        state = inputs
        for layer in self.hidden:
            state = layer(state).relu()
        flat: Tensor = self.last(torch.cat([state, inputs], dim=1))
        return flat.view(-1, len(LEADS), len(LEVELS))

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """The mean pinball loss over the targets that are known."""
        counts = targets.isfinite() * self.lead_weights
        errors = targets.nan_to_num()[:, :, None] - self(inputs).float()
        pinball = errors * self.levels + (-errors).relu()
        mean: Tensor = (pinball.mean(dim=2) * counts).sum() / counts.sum().clamp(min=1)
        return mean

    def export(self, card: dict[str, Any]) -> Weights:
        def array(tensor: Tensor) -> Any:
            return tensor.detach().cpu().double().contiguous().numpy()

        return Weights(tuple((array(it.weight.T), array(it.bias)) for it in self._layers()), card)

    @classmethod
    def of(cls, weights: Weights) -> "Network":
        network = cls([len(bias) for _, bias in weights.layers[:-1]])
        with torch.no_grad():
            for layer, (matrix, bias) in zip(network._layers(), weights.layers, strict=True):
                layer.weight.copy_(torch.tensor(matrix.T))
                layer.bias.copy_(torch.tensor(bias))
        return network

    def _layers(self) -> list[nn.Linear]:
        return [module for module in self.modules() if isinstance(module, nn.Linear)]
