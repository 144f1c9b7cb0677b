"""How fast training goes, and how busy the GPU is."""

import time
from contextlib import suppress
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from hierembed.training.record import is_logged_step, record_of

_WARM_UP_STEPS = 2


class GpuLoad(Callback):
    """On a GPU, log `gpu_utilization` (percent of the time busy) and `gpu_memory_gb` with every logged step."""

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        device = pl_module.device
        if device.type == "cuda" and is_logged_step(trainer):
            load = {"gpu_memory_gb": torch.cuda.max_memory_allocated(device) / 1e9}
            with suppress(Exception):  # the driver's library raises its own kinds, and some GPUs report no load
                load["gpu_utilization"] = float(torch.cuda.utilization(device))
            pl_module.log_dict(load, rank_zero_only=True)


class Stopwatch(Callback):
    """Time training steps, with the making of their batches, after the first few. Waits for a GPU twice an epoch."""

    def __init__(self) -> None:
        self._steps = 0
        self._targets: Tensor | int = 0
        self._since: float | None = None

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._steps += 1
        if self._since is not None:
            self._targets += batch["counted"] * len(batch["targets"])
        elif self._steps >= _WARM_UP_STEPS:
            self._since = _now(pl_module)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._steps >= _WARM_UP_STEPS:
            self._since = _now(pl_module)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        record_of(pl_module)["epochs"] = trainer.current_epoch + 1
        self.on_validation_start(trainer, pl_module)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._since is not None:
            record = record_of(pl_module)
            record["timed_s"] += _now(pl_module) - self._since
            targets = torch.as_tensor(self._targets, device=pl_module.device)
            record["timed_targets"] += int(trainer.strategy.reduce(targets, reduce_op="sum"))
            self._since, self._targets = None, 0


def _now(module: LightningModule) -> float:
    if module.device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()
