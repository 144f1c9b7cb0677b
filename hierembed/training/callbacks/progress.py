"""Progress on stderr: one bar on a terminal, and a line now and then in a log."""

import multiprocessing
import sys
import time
from typing import Any

import click
from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from hierembed.training.record import record_of

_QUIET_S = 20


class Progress(Callback):
    """Show the epoch, the step and the last validation loss. It never waits for a GPU.

    Args:
        title: What the run is called.
    """

    def __init__(self, title: str) -> None:
        self._title = title
        self._has_terminal = sys.stderr.isatty() and multiprocessing.parent_process() is None  # not beside other runs
        self._bar: tqdm[Any] | None = None
        self._due_s = 0.0

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and self._has_terminal:
            self._close()
            self._bar = tqdm(
                desc=self._status(trainer),
                total=trainer.num_training_batches,
                bar_format="{desc} {bar} {percentage:3.0f}% {remaining}",
                leave=False,
            )

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._bar is not None:
            self._bar.update()
        elif trainer.is_global_zero and time.monotonic() >= self._due_s:
            click.echo(f"{self._status(trainer)}, step {batch_idx + 1:,} of {trainer.num_training_batches:,}", err=True)
            self._due_s = time.monotonic() + _QUIET_S

    def _close(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    on_train_end = on_exception = _close  # type: ignore[assignment]

    def _status(self, trainer: Trainer) -> str:
        curves = record_of(trainer.lightning_module)["curves"]
        most = f"/{trainer.max_epochs}" if (trainer.max_epochs or 0) > 0 else ""
        loss = f", val loss {curves[-1]['val_loss']:.3f}" if curves and curves[-1]["val_loss"] is not None else ""
        return f"{self._title}: epoch {trainer.current_epoch + 1}{most}{loss}"
