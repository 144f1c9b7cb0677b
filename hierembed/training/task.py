"""The LightningModule that trains any next-place network."""

import math
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torchmetrics import MeanMetric

from hierembed.config.parts import Part, maker_of
from hierembed.data.batches import Batch
from hierembed.models.head import Scores
from hierembed.models.hierplus.head import ShortlistTreeHead
from hierembed.models.hierplus.row_adagrad import RowTable
from hierembed.models.network import Network
from hierembed.models.paper.head import PaperHead
from hierembed.training.callbacks.average_slices import AverageSlices
from hierembed.training.callbacks.keep_best import KeepBest
from hierembed.training.callbacks.smooth_weights import SmoothWeights
from hierembed.training.callbacks.speed import Stopwatch
from hierembed.training.record import Record, is_logged_step
from hierembed.training.score_means import LOGGED_KS, ScoreMeans

_LIGHTNINGS_OWN = {"interval": "epoch", "frequency": 1, "monitor": "val_loss"}  # keys of a scheduler's config


class NextPlaceTask(LightningModule):
    """Trains `network` to predict each next place.

    It logs `train_loss_step` and `learning_rate` every `log_every_n_steps`; `train_loss`, `val_loss`, `val_acc_at_1`
    and `val_acc_at_5` at each validation; and `test_loss`, `test_acc_at_1` and `test_acc_at_5` when testing.

    Args:
        network: The encoder and head.
        optimizer: The config of a PyTorch optimiser.
        scheduler: The config of a learning-rate scheduler, or `None`. It may also hold Lightning's `interval`,
            `frequency` and `monitor`.
        seed: Decides the dropout.
    """

    def __init__(self, network: Network, optimizer: Part, scheduler: Part | None, seed: int) -> None:
        super().__init__()
        self.save_hyperparameters({"optimizer": optimizer, "scheduler": scheduler, "seed": seed}, logger=False)
        self.hparams["method"] = network.method.model_dump()
        self.network = network
        self.train_loss = MeanMetric(nan_strategy="disable")  # looking for NaN would mean waiting for the GPU
        self.shared_scores, self.own_scores = ScoreMeans(across_processes=True), ScoreMeans(across_processes=False)
        self.tested: list[tuple[Tensor, Scores]] = []
        self.record = Record(curves=[], epochs=0, best_epoch=None, timed_targets=0, timed_s=0.0)
        self._rate_used = math.nan  # by the last step; the scheduler has moved on by the time of validation

    def configure_optimizers(self) -> OptimizerLRScheduler:
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        optimizer = maker_of(self.hparams["optimizer"], "optimizer")(weights)
        if not (config := self.hparams["scheduler"]):
            return optimizer  # type: ignore[no-any-return]
        scheduler = maker_of({name: each for name, each in config.items() if name not in _LIGHTNINGS_OWN}, "scheduler")
        timing: Any = {name: config.get(name, default) for name, default in _LIGHTNINGS_OWN.items()}
        return {"optimizer": optimizer, "lr_scheduler": timing | {"scheduler": scheduler(optimizer)}}

    def configure_callbacks(self) -> list[Callback]:
        """The callbacks that are part of the method, whatever others the config names."""
        head, method = self.network.head, self.network.method
        averaging = [AverageSlices(head, method.average_every)] if isinstance(head, PaperHead) else []
        smoothing = [SmoothWeights()] if isinstance(head, ShortlistTreeHead) else []
        return [Stopwatch(), *averaging, KeepBest(method.patience), *smoothing]

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Lightning's own clipping refuses fused Adam under mixed precision."""
        clip = nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else nn.utils.clip_grad_norm_
        if limit := self.network.method.clip_norm if gradient_clip_val is None else gradient_clip_val:
            clip([weight for group in optimizer.param_groups for weight in group["params"]], limit)

    def on_train_epoch_start(self) -> None:
        """An epoch's dropout depends on its number alone, so a resumed run repeats it."""
        self.train_loss.reset()
        seeds = np.random.SeedSequence([self.hparams["seed"], self.current_epoch, self.global_rank])
        torch.manual_seed(seeds.generate_state(1)[0])

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.network.loss(batch)
        self.train_loss.update(loss.detach(), batch["counted"] * len(batch["targets"]))
        if is_logged_step(self.trainer):  # logging costs a fifth of a step
            self.log_dict({"train_loss_step": loss.detach(), "learning_rate": self._learning_rate}, batch_size=1)
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        """The table of `hierplus` has an optimiser of its own."""
        for table in self.network.head.modules():
            if isinstance(table, RowTable):
                table.update(self.network.method.place_learning_rate, self.trainer.world_size)
        self._rate_used = self._learning_rate

    def validation_step(self, batch: Batch) -> None:
        self._scores.update(self.network.score(batch, deepest=max(LOGGED_KS)), batch)

    def on_validation_epoch_end(self) -> None:
        point = self._scores.take("val")
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            point = {"train_loss": self.train_loss.compute().item(), **point, "learning_rate": self._rate_used}
            finite = {name: value if math.isfinite(value) else None for name, value in point.items()}
            self.record["curves"].append({"epoch": self.current_epoch, **finite})
            self.train_loss.reset()
        self.log_dict(point, prog_bar=True)

    def test_step(self, batch: Batch) -> None:
        """Also keeps every target's scores in `tested`, for the run's metrics."""
        scores = self.network.score(batch)
        self.tested.append((batch["numbers"], scores))
        self._scores.update(scores, batch)

    def on_test_epoch_end(self) -> None:
        self.log_dict(self._scores.take("test"))

    def get_extra_state(self) -> Record:
        return self.record

    def set_extra_state(self, state: Record) -> None:
        self.record = state

    @property
    def _learning_rate(self) -> float:
        return float(self.trainer.optimizers[0].param_groups[0]["lr"])

    @property
    def _scores(self) -> ScoreMeans:
        """Testing happens in the first process alone, which must not wait for the others."""
        return self.shared_scores if self.trainer.world_size > 1 else self.own_scores
