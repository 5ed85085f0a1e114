"""A Lightning Trainer on its default settings, for three epochs."""

import lightning
import torch
from common import Throttle


class Regression(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)
        self.throttle = Throttle(0.05)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        self.throttle.wait()
        loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters())


inputs = torch.randn(3200, 8)
data = torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True))
lightning.Trainer(max_epochs=3).fit(Regression(), torch.utils.data.DataLoader(data, batch_size=32))
