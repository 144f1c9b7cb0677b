"""Stopping, and ending with the best weights."""

import math
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from hierembed.training.record import record_of

_LEAST_GAIN = 1e-3  # in the validation loss; less than this does not renew the patience


class KeepBest(Callback):
    """End with the weights of the least validation loss. Stop once that loss stalls or is not finite.

    Args:
        patience: How many epochs may pass with no gain. `None` never stops for that.
    """

    def __init__(self, patience: int | None) -> None:
        self.patience = patience
        self._loss, self._gained_in, self._has_stalled = math.inf, 0, False
        self._weights: dict[str, Tensor] = {}

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        record, epoch = record_of(pl_module), trainer.current_epoch
        loss = record["curves"][-1]["val_loss"]
        if loss is not None and loss < self._loss:
            self._gained_in = epoch if loss < self._loss - _LEAST_GAIN else self._gained_in
            self._loss, record["best_epoch"] = loss, epoch
            weights = pl_module.get_submodule("network").state_dict()
            self._weights = {name: weight.to("cpu", copy=True) for name, weight in weights.items()}
        patience = math.inf if self.patience is None else max(self.patience, 1)
        self._has_stalled = loss is None or epoch - self._gained_in >= patience
        trainer.should_stop |= self._has_stalled

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop |= self._has_stalled  # a run that was killed after its last epoch trains no further

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._weights:
            pl_module.get_submodule("network").load_state_dict(self._weights)

    def state_dict(self) -> dict[str, Any]:
        return {"best": (self._loss, self._gained_in, self._has_stalled, self._weights)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._loss, self._gained_in, self._has_stalled, self._weights = state_dict["best"]


class StopAtStep(Callback):
    """Stands in for the Trainer's `max_steps`.

    Lightning's own limit skips the last validation, so the last weights would never be kept, and it makes a resumed
    run begin inside the epoch that had finished.

    Args:
        steps: The number of steps after which to validate and stop.
    """

    def __init__(self, steps: int) -> None:
        self.steps, self._is_reached = steps, steps == 0

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        self._is_reached = trainer.global_step >= self.steps
        trainer.should_stop |= self._is_reached

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop |= self._is_reached

    def state_dict(self) -> dict[str, Any]:
        return {"is_reached": self._is_reached}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._is_reached = state_dict["is_reached"]
