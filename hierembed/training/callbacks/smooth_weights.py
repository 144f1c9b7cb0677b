"""Validate, and so keep, a running average of the weights."""

from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

_SPAN_STEPS = 200  # about how many steps the average covers,
_EARLY_SPAN = 0.25  # or this share of the steps so far, if that is fewer


class SmoothWeights(Callback):
    """Averages only the optimiser's weights: Lightning's own callback would copy the table of places each step.

    It goes after `KeepBest`, which must see the average before the raw weights return.
    """

    def __init__(self) -> None:
        self._others: list[Tensor] = []  # the average; during validation, the raw weights

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        weights = trainer.optimizers[0].param_groups[0]["params"]
        self._others = [each.to(pl_module.device) for each in self._others] or [each.clone() for each in weights]
        span = min(_SPAN_STEPS, 1 + _EARLY_SPAN * trainer.global_step)
        get_ema_multi_avg_fn(1 - 1 / span)(self._others, weights, None)

    def _swap(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit":
            return
        with torch.inference_mode(False), torch.no_grad():
            for weight, other in zip(trainer.optimizers[0].param_groups[0]["params"], self._others, strict=False):
                held = weight.clone()
                weight.copy_(other)
                other.copy_(held)

    on_validation_start = on_validation_end = _swap

    def state_dict(self) -> dict[str, Any]:
        return {"average": self._others}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._others = state_dict["average"]
