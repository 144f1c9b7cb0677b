"""The running loss and accuracies of a validation or a test."""

import torch
from torch import Tensor
from torchmetrics import Metric

from hierembed.data.batches import Batch
from hierembed.models.head import Scores

LOGGED_KS = (1, 5)
_NAMES = ("loss", *(f"acc_at_{k}" for k in LOGGED_KS))


class ScoreMeans(Metric):
    """The mean loss and accuracies so far. A target unseen in training is left out of the loss.

    Args:
        across_processes: Whether to pool all processes' targets. They must then all call `take`.
    """

    sums: Tensor
    counts: Tensor

    def __init__(self, across_processes: bool) -> None:
        super().__init__(sync_on_compute=across_processes)
        for name in ("sums", "counts"):
            self.add_state(name, torch.zeros(len(_NAMES)), dist_reduce_fx="sum")

    def update(self, scores: Scores, batch: Batch) -> None:
        known, hits = batch["known"], [scores.ranks <= k for k in LOGGED_KS]
        self.sums += torch.stack([-scores.log_chances.where(known, 0), *hits]).sum(1) * batch["counted"]
        self.counts += torch.stack([known, *(torch.ones_like(known) for _ in hits)]).sum(1) * batch["counted"]

    def compute(self) -> Tensor:
        return self.sums / self.counts

    def take(self, split: str) -> dict[str, float]:
        """Hand over the means so far, and start anew.

        Args:
            split: `val` or `test`.

        Returns:
            The means, under names such as `val_loss`.
        """
        means = self.compute().tolist()
        self.reset()
        return {f"{split}_{name}": mean for name, mean in zip(_NAMES, means, strict=True)}
