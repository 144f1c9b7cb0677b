"""The LightningModule that trains any of the networks."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from hierembed.data.batches import Batch
from hierembed.evaluation.metrics import NextPlaceLoss
from hierembed.io.errors import InputError
from hierembed.models.network import Network
from hierembed.places.vocabulary import UNKNOWN


class NextPlaceTask(LightningModule):
    """`record` travels with the weights, into checkpoints and back from the processes of a parallel run."""

    def __init__(self, network: Network, seed: int) -> None:
        super().__init__()
        self.network, self.seed = network, seed
        self.train_loss, self.val_loss = NextPlaceLoss(across_processes=True), NextPlaceLoss(across_processes=True)
        self.record: dict[str, Any] = {
            "curves": [],
            "epochs": 0,
            "best_epoch": None,
            "timed_targets": 0,
            "timed_s": 0.0,
        }

    def get_extra_state(self) -> dict[str, Any]:
        return self.record

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.record = state

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return self.network.optimiser(alone_on_cpu=self.device.type == "cpu" and self.trainer.world_size == 1)

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Lightning's own clipping refuses fused Adam under mixed precision. Adagrad bounds its own steps."""
        clip = nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else nn.utils.clip_grad_norm_
        if limit := self.network.method.clip_norm if gradient_clip_val is None else gradient_clip_val:
            clip(optimizer.param_groups[0]["params"], limit)

    def on_train_epoch_start(self) -> None:
        """An epoch's dropout and learning rate depend on its number alone, so a resumed run repeats them."""
        method, epoch = self.network.method, self.current_epoch
        self.train_loss.reset()
        torch.manual_seed(np.random.SeedSequence([self.seed, epoch, self.global_rank]).generate_state(1)[0])
        self.trainer.optimizers[0].param_groups[0]["lr"] = method.learning_rate * method.learning_rate_decay**epoch

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.network.loss(batch)
        self.train_loss.update(-loss.detach(), batch["counted"].expand_as(batch["targets"]))
        return loss

    def validation_step(self, batch: Batch) -> None:
        self.val_loss.update(self.network(batch), (batch["targets"] != UNKNOWN) & batch["counted"])

    def on_validation_epoch_end(self) -> None:
        if not self.trainer.sanity_checking:
            losses = {"train_loss": self.train_loss.compute().item(), "val_loss": self.val_loss.compute().item()}
            if not np.isfinite(losses["train_loss"]):
                raise InputError("training diverged; lower method.learning_rate")
            self.record["curves"].append({"epoch": self.current_epoch, **losses})
            self.log_dict(losses, prog_bar=True)
        self.train_loss.reset()
        self.val_loss.reset()
