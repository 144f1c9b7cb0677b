"""The paper's way of sharing: every few steps, all places of a region get the mean of their slices for it."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from hierembed.models.paper.head import PaperHead


class AverageSlices(Callback):
    """Average the regions' slices every few steps, and before validating or saving.

    Averaging twice would change the last bits, so it happens once a step at most: then saving and resuming change
    nothing in the result.

    Args:
        head: The paper's head.
        every: The number of steps between averagings.
    """

    def __init__(self, head: PaperHead, every: int) -> None:
        self.head, self.every = head, every
        self._done_at = -1

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        if trainer.global_step % self.every == 0:
            self._average(trainer)

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        self._done_at = checkpoint["global_step"]

    def _average(self, trainer: Trainer, *_: Any) -> None:
        if self._done_at != trainer.global_step:
            self._done_at = trainer.global_step
            self.head.average_slices()

    # A checkpoint's tensors are the live ones, so averaging in its hook still reaches the file.
    on_train_start = on_validation_start = on_train_epoch_end = on_save_checkpoint = _average  # type: ignore[assignment]
